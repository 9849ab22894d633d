"""Other benchmarks' files. A new format is one more module, and a line in the registry."""
