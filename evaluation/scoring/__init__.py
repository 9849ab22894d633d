"""Scores from stored reviews and verdicts. Nothing here calls a model."""
