"""Running a flow from the command line. Prefect reads its settings on import, so it is imported late."""

import os
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from filelock import FileLock, Timeout

from mcr.errors import McrError
from mcr.flows import pipelines
from mcr.flows.dask import open_calls
from mcr.settings import Settings
from mcr.settings.loading import load_settings

_PREFECT_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
}


def configure_prefect(settings: Settings) -> None:
    """Runs are kept in the workspace, unless the user names a server or a home of their own."""
    home = settings.workspace.prefect.resolve()
    home.mkdir(parents=True, exist_ok=True)
    for name, value in _PREFECT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if not (os.environ.get("PREFECT_API_URL") or os.environ.get("PREFECT_HOME")):
        os.environ["PREFECT_HOME"] = str(home)
        if re.search("[%?]", str(home)):  # Prefect puts the path in a URL as it is
            from sqlalchemy import URL

            database = URL.create("sqlite+aiosqlite", database=str(home / "prefect.db")).render_as_string()
            os.environ.setdefault("PREFECT_SERVER_DATABASE_CONNECTION_URL", database)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a server of ours is stopped too


def flow_parameters(settings: Settings, named: tuple[str, ...]) -> dict[str, Any]:
    """Only the flags. A run reads mcr.toml and the environment itself, so nothing in them reaches Prefect."""
    without_flags = load_settings(dir=settings.dir, config=settings.config)
    flags = {name for name, value in settings if value != getattr(without_flags, name) or (name == "config" and value)}
    flags |= settings.model_fields_set - without_flags.model_fields_set  # a stage may ask whether one was given
    options = {name.rstrip("_"): value for name, value in settings.model_dump(mode="json", include=flags).items()}
    for name, value in options.items():
        if re.search(r"://[^/\s]+:[^/\s]*@|://[^/\s]{20,}@", str(value)):
            flag = f"--{name.replace('_', '-')}"
            raise McrError(f"{flag} holds a password or token, which Prefect would store; set MCR_{name.upper()}")
    parameters = {name: options.pop(name) for name in named if name in options}
    return {"workspace": str(settings.dir.resolve()), **parameters, "options": options}


def served_url(settings: Settings) -> str | None:
    """The API of the `mcr serve` that is running for this workspace, if one is."""
    address = settings.workspace.prefect / "serving"
    if not address.exists():
        return None
    try:
        with FileLock(address.with_suffix(".lock"), timeout=0):
            return None
    except Timeout:
        return address.read_text(encoding="utf-8")


def check_server() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise McrError(f"the Prefect server does not answer ({type(error).__name__}); check PREFECT_API_URL")


@contextmanager
def explained_refusals() -> Iterator[None]:
    """The health check needs no sign-in, so a server can pass it and still refuse the work."""
    from prefect.deployments.runner import DeploymentApplyError
    from prefect.exceptions import PrefectHTTPStatusError

    try:
        yield
    except (PrefectHTTPStatusError, DeploymentApplyError) as error:
        raise McrError(f"the server in PREFECT_API_URL refused: {str(error).partition(' - For more')[0]}") from None


def run_flow(name: Literal["build", "evaluate"], settings: Settings) -> pipelines.PipelineSummary:
    """As a Prefect flow where a server is there to show it, and otherwise directly."""
    url = os.environ.get("PREFECT_API_URL") or served_url(settings)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if settings.dry_run or not url:
        with open_calls(settings) as calls:
            return (pipelines.build if name == "build" else pipelines.evaluate)(settings, calls)
    (pipelines.check_build if name == "build" else pipelines.check_evaluate)(settings)
    configure_prefect(settings)
    os.environ["PREFECT_API_URL"] = url
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # its tracebacks stay in the UI
    check_server()
    from mcr.flows import definitions

    flow = definitions.build if name == "build" else definitions.evaluate
    try:
        with explained_refusals():
            summary: pipelines.PipelineSummary = flow(**flow_parameters(settings, tuple(flow.parameters.properties)))
    except definitions.Incomplete as incomplete:
        summary = incomplete.summary
    return summary
