"""Reading a change: its diff, what it adds to an earlier one, and its language."""
