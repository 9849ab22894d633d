"""What people and the pool changed in an answer key, kept apart from what the annotator wrote."""
