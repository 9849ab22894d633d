from contextlib import ExitStack

import pytest

from tests.model_server import ModelServer


@pytest.fixture
def model_server(monkeypatch):
    """`model_server(reply)` starts a server, and points the environment at it."""
    with ExitStack() as servers:

        def start(reply, kind=ModelServer, **options):
            server = servers.enter_context(kind(reply, **options))
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            return server

        yield start
