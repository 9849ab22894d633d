"""A task's code, as it stood at its push."""
