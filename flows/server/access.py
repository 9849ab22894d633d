"""How a command finds and signs in to the workspace's server. This imports no Prefect, which takes seconds."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout
from pydantic import Field

from mcr.records.base import Record
from mcr.storage.files import read_json, write_json, write_text
from mcr.storage.workspace import Workspace

SIGN_IN_PATH = "/sign-in"


class ServerAccess(Record):
    url: str
    password: str = Field(default_factory=lambda: f"mcr:{secrets.token_urlsafe(24)}", repr=False)

    @property
    def variables(self) -> dict[str, str]:
        """The settings that Prefect's client needs."""
        return {
            "PREFECT_API_URL": f"{self.url}/api",
            "PREFECT_API_AUTH_STRING": self.password,
            "PREFECT_UI_URL": f"{self.url}/v2",
            "PREFECT_CLIENT_MAX_RETRIES": "1",  # Once this server has stopped, waiting for it only holds up the work.
        }

    @property
    def sign_in_link(self) -> str:
        """The password goes in the fragment, which a browser sends to no server."""
        return f"{self.url}{SIGN_IN_PATH}#{quote(self.password, safe=':')}"


def is_held(lock: Path) -> bool:
    """The system frees a lock when its process ends, however it ends."""
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def running_server(workspace: Workspace) -> ServerAccess | None:
    access_file = _access_file(workspace)
    if access_file.exists() and is_held(access_file.with_suffix(".lock")):
        return read_json(access_file, ServerAccess)
    return None


def sign_in_file(workspace: Workspace) -> Path:
    return _access_file(workspace).with_name("open.html")


@contextmanager
def announced(workspace: Workspace, access: ServerAccess) -> Iterator[None]:
    """Tell this user's other commands, and their browser, how to reach the server."""
    access_file, page = _access_file(workspace), sign_in_file(workspace)
    access_file.parent.mkdir(parents=True, exist_ok=True)
    access_file.parent.chmod(0o700)
    write_text(access_file.with_name(".gitignore"), "*\n")
    write_json(access_file, access)
    write_text(page, f'<meta http-equiv="refresh" content="0; url={escape(access.sign_in_link)}">\n')
    for secret in (access_file, page):
        secret.chmod(0o600)
    with FileLock(access_file.with_suffix(".lock")):
        try:
            yield
        finally:
            access_file.unlink(missing_ok=True)
            page.unlink(missing_ok=True)


def _access_file(workspace: Workspace) -> Path:
    return workspace.prefect.resolve() / "private" / "server.json"
