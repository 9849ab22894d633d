"""The page: plain modules, with no build step and nothing fetched from elsewhere."""
