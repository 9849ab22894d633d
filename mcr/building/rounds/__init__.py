"""From a pull request's timeline to its rounds, each as it stood when its head was pushed."""
