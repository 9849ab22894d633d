"""Checking and correcting answer keys."""
