"""Selecting repositories and crawling their pull requests."""
