"""Running a flow from the command line. Prefect reads its settings on import, so it is imported late."""

import os
import re
import shlex
import signal
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mcr.display.summary import WORK_MISSING
from mcr.errors import McrError
from mcr.flows.pipelines.dispatch import PIPELINES, run_directly
from mcr.flows.pipelines.summary import PipelineSummary
from mcr.flows.server.access import running_server
from mcr.flows.tracking.parameters import flow_parameters
from mcr.settings import Settings
from mcr.storage.workspace import Workspace

_PREFECT_DEFAULTS = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "PYTHONSAFEPATH": "1",  # Prefect starts each run with `python -m`, which would import from the current folder.
}


class ServerLost(McrError):
    exit_status = WORK_MISSING


def run_flow(name: str, settings: Settings) -> PipelineSummary:
    """Runs the pipeline as a Prefect flow where a server is there to show it, and otherwise directly."""
    # Stopping as on Ctrl-C stores the replies that are already paid for.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server = None if settings.dry_run else _server_variables(settings.workspace)
    if server is None:
        return run_directly(name, settings)
    PIPELINES[name].check(settings)
    configure_prefect(settings.workspace, server)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # Prefect's tracebacks stay in the UI.
    from mcr.flows import definitions

    if "PREFECT_CLIENT_MAX_RETRIES" in server:
        _give_up_on_events_quickly()
    flow = getattr(definitions, name)
    try:
        with connected():
            summary: PipelineSummary = flow(**flow_parameters(settings, flow.parameters.properties))
    except definitions.Incomplete as incomplete:
        summary = incomplete.summary
    return summary


def _give_up_on_events_quickly() -> None:
    """If `mcr serve` has stopped, Prefect would hold up the command's exit by seven seconds for each unsent event."""
    from prefect.events.clients import PrefectEventsClient
    from prefect.events.worker import EventsWorker

    EventsWorker.set_client_override(PrefectEventsClient, reconnection_attempts=2)


def _server_variables(workspace: Workspace) -> dict[str, str] | None:
    """What to add to the environment to reach the user's server, or else the workspace's. None if there is neither."""
    if os.environ.get("PREFECT_API_URL"):
        return {}
    if access := running_server(workspace):
        return access.variables
    if os.environ.get("PREFECT_HOME"):  # A profile there may name a server.
        configure_prefect(workspace, {})
        from prefect.settings import PREFECT_API_URL, load_current_profile

        if url := load_current_profile().settings.get(PREFECT_API_URL):
            return {"PREFECT_API_URL": str(url)}
    return None


def configure_prefect(workspace: Workspace, variables: dict[str, str]) -> None:
    """Prefect's files are kept in the workspace, unless the user names a server or a home of their own."""
    home = workspace.prefect.resolve()
    for name, value in _PREFECT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if not (os.environ.get("PREFECT_API_URL") or os.environ.get("PREFECT_HOME")):
        _refuse_found_settings(home)
        home.mkdir(parents=True, exist_ok=True)
        os.environ["PREFECT_HOME"] = str(home)
        if re.search("[%?]", str(home)):  # Prefect puts the path in a URL as it is.
            from sqlalchemy import URL

            database = URL.create("sqlite+aiosqlite", database=str(home / "prefect.db")).render_as_string()
            os.environ.setdefault("PREFECT_SERVER_DATABASE_CONNECTION_URL", database)
    os.environ.update(variables)


def _refuse_found_settings(home: Path) -> None:
    """Prefect obeys these files, which can make it run code. Any of them may have come with a checkout."""
    for path in (
        Path(".env"),
        Path("pyproject.toml"),
        Path("prefect.toml"),
        home / "profiles.toml",
        home / "logging.yml",
    ):
        if path.is_file() and _sets_prefect(path):
            raise McrError(
                f"{path} holds Prefect settings, which can run code. If you trust it, set "
                f"PREFECT_HOME={shlex.quote(str(home))}; otherwise work from another folder, or remove it"
            )


def _sets_prefect(path: Path) -> bool:
    if path.name == "pyproject.toml":
        with suppress(ValueError):
            return "prefect" in tomllib.loads(path.read_text(encoding="utf-8")).get("tool", {})
    return path.name not in (".env", "pyproject.toml") or b"PREFECT_" in path.read_bytes().upper()


@contextmanager
def connected() -> Iterator[None]:
    """Check that the server answers, and put its later refusals in plain words: the check needs no sign-in."""
    from httpx import TransportError
    from prefect import get_client
    from prefect.deployments.runner import DeploymentApplyError
    from prefect.exceptions import PrefectHTTPStatusError

    with get_client(sync_client=True) as client:
        if fault := client.api_healthcheck():
            raise McrError(f"the Prefect server does not answer ({type(fault).__name__}); check PREFECT_API_URL")
    try:
        yield
    except (PrefectHTTPStatusError, DeploymentApplyError) as error:
        raise McrError(f"the Prefect server refused: {str(error).partition(' - For more')[0]}") from None
    except TransportError:
        raise ServerLost("the Prefect server went away. Finished work is kept; run the same command again.") from None
