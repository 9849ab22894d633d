import pytest


@pytest.fixture
def score(mcr):
    return lambda *flags, status=0: mcr("score", "--json", *flags, status=status).json
