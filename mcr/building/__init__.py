"""From pull requests to a dataset: rounds, filters and annotation."""
