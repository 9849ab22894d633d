"""What reviewers and judges answered, and how it is stored."""
