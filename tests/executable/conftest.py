import pytest

from mcr.errors import McrError
from mcr.programs.sandbox import choose_sandbox
from mcr.settings import Settings
from tests.executable.shop import Shop


@pytest.fixture(scope="session")
def bubblewrap():
    try:
        choose_sandbox(Settings())
    except McrError as error:
        pytest.skip(str(error))


@pytest.fixture
def shop(bubblewrap, tmp_path, workspace):
    return Shop(tmp_path / "shop", workspace)
