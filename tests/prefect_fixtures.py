import os
import socket
import subprocess
import sys
import time
import urllib.request

import pytest


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(attempt, seconds=180):
    """The first true result. A connection that is refused counts as false."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := attempt():
                return result
        except OSError:
            pass
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """The environment for reporting to one real Prefect server, which saves each test a start."""
    port, home = free_port(), tmp_path_factory.mktemp("prefect")
    env = {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api", "PREFECT_HOME": str(home)}
    start = [sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    quiet = {"PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false"}
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(start, env=os.environ | env | quiet, stdout=log, stderr=log)
        try:
            eventually(lambda: urllib.request.urlopen(f"{env['PREFECT_API_URL']}/health").status == 200)
            yield env
        finally:
            server.terminate()
            server.wait()
