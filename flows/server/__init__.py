"""The Prefect server that `mcr serve` runs for one workspace."""
