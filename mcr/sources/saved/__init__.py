"""Pull requests that were saved as files."""
