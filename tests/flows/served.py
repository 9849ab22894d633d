import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from base64 import b64encode
from contextlib import suppress

from mcr.flows.server.access import running_server
from mcr.storage.workspace import Workspace


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(attempt, seconds=180):
    """The first true result."""
    deadline = time.monotonic() + seconds
    while not (result := attempt()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return result


class Served:
    """A real `mcr serve` of the default workspace in `folder`."""

    def __init__(self, folder, env):
        self.folder, self.env, self.port = folder, env, free_port()
        self.workspace, self.log = Workspace(folder / "mcr-work"), folder / "serve.log"

    def start(self):
        def is_ready():
            assert self.process.poll() is None, self.log.read_text()
            self.access = running_server(self.workspace)
            return self.access and self.api("/deployments/filter", {"deployments": {"name": {"any_": ["mine"]}}})

        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "mcr", "serve", f"--port={self.port}"],
                env=os.environ | self.env,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        eventually(is_ready)

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(90)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    @property
    def signed_in(self):
        return {"Authorization": f"Basic {b64encode(self.access.password.encode()).decode()}"}

    def api(self, path, body=None, headers=None):
        headers = {"Content-Type": "application/json"} | (self.signed_in if headers is None else headers)
        data = None if body is None else json.dumps(body).encode()
        with urllib.request.urlopen(urllib.request.Request(f"{self.access.url}/api{path}", data, headers)) as answer:
            return json.load(answer)

    def deployment(self, name):
        [found] = self.api("/deployments/filter", {"deployments": {"name": {"any_": [name]}}})
        return found

    def submit(self, deployment, request=None, **parameters):
        path = f"/deployments/{self.deployment(deployment)['id']}/create_flow_run"
        return self.api(path, {"parameters": parameters} | (request or {}))["id"]

    def ended(self, run_id):
        def read():
            run = self.api(f"/flow_runs/{run_id}")
            return run["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and run

        return eventually(read)

    def stages(self, run_id, last):
        """Each task's state by its name. Prefect stores tasks in the background, so this waits for the last."""

        def read():
            tasks = self.api("/task_runs/filter", {"flow_runs": {"id": {"any_": [run_id]}}})
            states = {task["name"]: task["state"] for task in tasks}
            return last in states and all(task["end_time"] for task in tasks) and states

        return eventually(read, 60)

    def logs(self, run_id):
        return "\n".join(
            row["message"] for row in self.api("/logs/filter", {"logs": {"flow_run_id": {"any_": [run_id]}}})
        )

    def artifacts(self, run_id):
        found = self.api("/artifacts/filter", {"artifacts": {"flow_run_id": {"any_": [run_id]}}})
        return {artifact["key"]: artifact for artifact in found}
