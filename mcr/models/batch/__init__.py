"""Requests that go out in files: to a provider's Batch API, or to the user."""
