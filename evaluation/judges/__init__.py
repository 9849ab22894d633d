"""Judges decide which findings and defects are the same problem."""
