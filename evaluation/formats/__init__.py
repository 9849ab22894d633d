"""Other benchmarks' files. A new format is one more module, and its entry in `importing.READERS`."""
