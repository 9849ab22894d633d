"""Bugs from the history of a git repository: find the fixes, and blame the lines that they changed."""
