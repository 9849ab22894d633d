"""Which pull requests make a benchmark."""
