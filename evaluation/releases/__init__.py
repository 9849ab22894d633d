"""Releases: a dataset version with its runs and figures, frozen in one file."""
