"""Reviewers, judges, oracles, scores and reports."""
