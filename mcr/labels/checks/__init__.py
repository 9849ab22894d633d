"""What `mcr check` looks for in a dataset."""
