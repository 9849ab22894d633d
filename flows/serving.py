"""`mcr serve`: Prefect's UI, with the flows as deployments on their schedules."""

import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from mcr.changes.languages import LANGUAGES
from mcr.display.summary import Summary
from mcr.errors import McrError
from mcr.flows.running import check_server, configure_prefect, explained_refusals, flow_parameters, served_url
from mcr.settings import Settings
from mcr.settings.serving import EVALUATE
from mcr.storage.files import write_text

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

LOOPBACK = "127.0.0.1"
_SECONDS_TO_START = 180

log = logging.getLogger(__name__)


class ServeSummary(Summary):
    deployments: tuple[str, ...]
    work_pool: str | None

    def markdown(self) -> str:
        if self.work_pool:
            return f"Registered. Start a worker with `prefect worker start --pool {self.work_pool}`."
        return "Stopped. The schedules are paused until the next `mcr serve`."


def deployments(settings: Settings) -> list["RunnerDeployment"]:
    """A build for each language, and an evaluation. Each run reads mcr.toml afresh, so only flags are passed on."""
    from prefect.client.schemas.schedules import CronSchedule
    from prefect.deployments.runner import RunnerDeployment
    from prefect.types.entrypoint import EntrypointType
    from pydantic import ValidationError

    from mcr.flows.definitions import build, evaluate

    made = []
    for key in (*LANGUAGES, EVALUATE):
        flow = evaluate if key == EVALUATE else build
        parameters = flow_parameters(settings, tuple(flow.parameters.properties))
        cron = settings.schedules.get(key)
        try:
            schedules = [CronSchedule(cron=cron, timezone=settings.timezone)] if cron else []
        except ValidationError as error:
            raise McrError(f"mcr.toml: schedules.{key}: {error.errors()[0]['msg']}") from None
        made.append(
            RunnerDeployment.from_flow(
                flow,
                name=key if key == EVALUATE else f"build-{key}",
                schedules=schedules,
                parameters=parameters if key == EVALUATE else parameters | {"language": [key]},
                concurrency_limit=1,
                paused=False,  # an earlier `mcr serve` paused it on stopping
                work_pool_name=settings.work_pool,
                job_variables={"working_dir": str(Path.cwd())} if settings.work_pool else None,
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
        )
    return made


def serve(settings: Settings) -> ServeSummary:
    configure_prefect(settings)
    own_server = not os.environ.get("PREFECT_API_URL")
    if own_server and settings.work_pool:
        raise McrError("--work-pool needs the server that has the pool; set PREFECT_API_URL")
    if own_server:
        os.environ["PREFECT_API_URL"] = f"http://{LOOPBACK}:{settings.port}/api"
    import prefect

    served = deployments(settings)
    _warn_of_missing_roles(settings)
    with _server(settings) if own_server else nullcontext(), explained_refusals():
        check_server()
        crons = {each.name: settings.schedules.get(each.name.removeprefix("build-"), "on request") for each in served}
        log.info("Deployments: %s.", ", ".join(f"{name} ({cron})" for name, cron in crons.items()))
        if settings.work_pool:
            for deployment in served:
                deployment.apply()
        else:
            log.info("The Prefect UI is at %s. Ctrl-C stops.", os.environ["PREFECT_API_URL"].removesuffix("/api"))
            prefect.serve(*served, print_starting_message=False)
    return ServeSummary(deployments=tuple(crons), work_pool=settings.work_pool)


def _warn_of_missing_roles(settings: Settings) -> None:
    for key in settings.schedules:
        role = "reviewer" if key == EVALUATE else "annotator"
        if not getattr(settings, role):
            log.warning("The schedule %r has no %s; set `%s` in mcr.toml before it fires.", key, role, role)


@contextmanager
def _server(settings: Settings) -> Iterator[None]:
    home = settings.workspace.prefect
    if url := served_url(settings):
        raise McrError(f"{settings.dir} is already served, at {url.removesuffix('/api')}")
    if _listening(settings.port):
        raise McrError(f"port {settings.port} is in use; choose another with --port")
    start = [sys.executable, "-m", "prefect", "server", "start", "--host", LOOPBACK, "--port", str(settings.port)]
    origins = f"http://{LOOPBACK}:{settings.port},http://localhost:{settings.port}"
    (home / "serving").unlink(missing_ok=True)
    with FileLock(home / "serving.lock"), (home / "server.log").open("w") as output:
        # By default any web page may call the API, and so could start a paid run.
        env = {"PREFECT_SERVER_CORS_ALLOWED_ORIGINS": origins} | dict(os.environ)
        server = subprocess.Popen(start, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env)
        try:
            with settings.workspace.lock("Prefect start"):
                deadline = time.monotonic() + _SECONDS_TO_START
                while not _listening(settings.port):
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise McrError(f"Prefect's server did not start; see {output.name}")
                    time.sleep(0.2)
                write_text(home / "serving", os.environ["PREFECT_API_URL"])
            yield
        finally:
            server.terminate()
            server.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
