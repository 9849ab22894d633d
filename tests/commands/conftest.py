import os
import sys
from pathlib import Path

import pytest

from tests.commands.repositories import make_history


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Shared, so not to be changed."""
    return make_history(tmp_path_factory.mktemp("origin") / "acme" / "shop")


@pytest.fixture(autouse=True)
def our_programs_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
