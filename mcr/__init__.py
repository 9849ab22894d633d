"""Turn pull requests into a multi-round code review benchmark, and score AI reviewers on it."""

__version__ = "0.1.0"
