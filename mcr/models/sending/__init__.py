"""Requests that go out one by one, with their pace and their retries."""
