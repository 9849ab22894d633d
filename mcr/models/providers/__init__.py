"""One module for each provider, behind the interface in `interface`. The registry finds them by name."""
