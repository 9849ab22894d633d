"""The `offline` annotator: rules and a small classifier in place of a language model."""
