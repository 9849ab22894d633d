"""The one way in which every role calls a model."""
