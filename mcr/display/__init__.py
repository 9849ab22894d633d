"""What a stage shows: its progress and its summary."""
