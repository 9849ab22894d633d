"""The tests oracle: a finding counts when code revised from it passes a test that the reviewed code failed."""
