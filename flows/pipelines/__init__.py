"""The order of the stages. A flow runs each as a Prefect task; with no server, they are called directly."""
