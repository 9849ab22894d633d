"""`mcr serve`: Prefect's UI, with the flows as deployments on their schedules."""

import json
import logging
import os
import signal
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mcr.changes.languages import LANGUAGES, MCR_BENCH_LANGUAGES
from mcr.display.summary import Summary
from mcr.errors import McrError
from mcr.flows.running import configure_prefect, connected
from mcr.flows.server import hosting
from mcr.flows.server.access import ServerAccess, announced, running_server, sign_in_file
from mcr.flows.tracking.parameters import CREDENTIAL_ADVICE, flow_parameters, shape_form
from mcr.settings import Settings
from mcr.settings.serving import OTHER_DEPLOYMENTS, ServeSettings

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

_SECONDS_BETWEEN_POLLS = 3
_SERVE_FLAGS = {*ServeSettings.model_fields, "from", "repo", "annotator", "reviewer", "judge"}
_NEEDED = {"build": ("annotator",), "evaluate": ("reviewer",), "mine": ("mine", "annotator")}

log = logging.getLogger(__name__)


class ServeSummary(Summary):
    deployments: tuple[str, ...]
    work_pool: str | None

    def markdown(self) -> str:
        if self.work_pool:
            return f"Registered. Start a worker with `prefect worker start --pool {self.work_pool}`."
        return "Stopped. The schedules are paused until the next `mcr serve`."


def deployments(settings: Settings) -> list["RunnerDeployment"]:
    """A build for each language in use, and the other flows. Each run reads mcr.toml afresh, so it gets only flags."""
    from prefect.client.schemas.schedules import CronSchedule
    from prefect.deployments.runner import RunnerDeployment
    from prefect.types.entrypoint import EntrypointType
    from pydantic import ValidationError

    from mcr.flows import definitions

    made = []
    wanted = {*MCR_BENCH_LANGUAGES, *settings.language, *settings.schedules}
    for name in (*(code for code in LANGUAGES if code in wanted), *OTHER_DEPLOYMENTS):
        flow = getattr(definitions, _flow_name(name))
        parameters = _parameters(settings, name, tuple(flow.parameters.properties))
        cron = settings.schedules.get(name)
        try:
            schedules = [CronSchedule(cron=cron, timezone=settings.timezone)] if cron else []
        except ValidationError as error:
            raise McrError(f"mcr.toml: schedules.{name}: {error.errors()[0]['msg']}") from None
        made.append(
            RunnerDeployment.from_flow(
                flow,
                name=name if name in OTHER_DEPLOYMENTS else f"build-{name}",
                schedules=schedules,
                parameters=parameters,
                concurrency_limit=1,
                paused=False,  # An earlier `mcr serve` paused it on stopping.
                work_pool_name=settings.work_pool,
                job_variables={"working_dir": str(Path.cwd())} if settings.work_pool else None,
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
        )
        shape_form(made[-1]._parameter_openapi_schema)
    return made


def _flow_name(deployment: str) -> str:
    return deployment if deployment in OTHER_DEPLOYMENTS else "build"


def _parameters(settings: Settings, deployment: str, fields: tuple[str, ...]) -> dict[str, Any]:
    """The flags of `mcr serve` that this flow has a field for. The rest are meant for the server or another flow."""
    parameters = flow_parameters(settings, fields)
    options = parameters.pop("options", {})
    kept = {name: value for name, value in options.items() if name not in _SERVE_FLAGS}
    if kept:
        parameters["options"] = "\n".join(
            f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in kept.items()
        )
    return parameters if deployment in OTHER_DEPLOYMENTS else parameters | {"language": [deployment]}


def serve(settings: Settings) -> ServeSummary:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        if os.environ.get("PREFECT_API_URL"):
            configure_prefect(settings.workspace, {})
            served = deployments(settings)
            way_in = f"The runs are shown by {os.environ['PREFECT_API_URL'].rpartition('@')[2]}."
        else:
            served, way_in = _start_server(settings, stack)
        import prefect

        from mcr.flows.tracking.crashes import crash_killed_runs, regularly

        _warn_of_missing_settings(settings)
        stack.enter_context(connected())
        crons = {each.name: settings.schedules.get(each.name.removeprefix("build-"), "on request") for each in served}
        log.info("Deployments: %s.", ", ".join(f"{name} ({cron})" for name, cron in crons.items()))
        if settings.work_pool:
            for deployment in served:
                deployment.apply()
        else:
            stack.enter_context(regularly(partial(crash_killed_runs, settings.workspace)))
            log.info("%s\nCtrl-C stops.", way_in)
            prefect.serve(*served, print_starting_message=False, query_seconds=_SECONDS_BETWEEN_POLLS)
    return ServeSummary(deployments=tuple(crons), work_pool=settings.work_pool)


def _start_server(settings: Settings, stack: ExitStack) -> tuple[list["RunnerDeployment"], str]:
    """Gives the deployments, which are checked before the slow start, and the text that tells how to open the UI."""
    workspace = settings.workspace
    if settings.work_pool:
        raise McrError("--work-pool needs the server that has the pool; set PREFECT_API_URL")
    with workspace.lock("Prefect start"):
        if running := running_server(workspace):
            raise McrError(f"{settings.dir} is already served, at {running.url}; open {sign_in_file(workspace)}")
        listener = stack.enter_context(hosting.listen(settings.port))
        access = ServerAccess(url=f"http://{hosting.LOOPBACK}:{settings.port}")
        if password := os.environ.get("PREFECT_SERVER_API_AUTH_STRING"):
            access = access.replace(password=password)
        configure_prefect(workspace, hosting.server_variables(access))
        hosting.check_database(Path(os.environ["PREFECT_HOME"]).expanduser() / "prefect.db")
        served = deployments(settings)
        stack.enter_context(hosting.hosted(listener, workspace.prefect / "server.log", CREDENTIAL_ADVICE))
        from mcr.flows.tracking.crashes import crash_unfinished_runs

        crash_unfinished_runs()
        stack.enter_context(announced(workspace, access))
    # Output that is not a terminal ends up in a log, where the password must not be.
    link = access.sign_in_link if sys.stderr.isatty() else sign_in_file(workspace).as_uri()
    return served, f"The Prefect UI is at {access.url}. This link opens it and signs you in:\n\n  {link}\n"


def _warn_of_missing_settings(settings: Settings) -> None:
    for name in settings.schedules:
        for needed in _NEEDED[_flow_name(name)]:
            if not getattr(settings, needed):
                log.warning("The schedule %r needs `%s`; set it in mcr.toml before it fires.", name, needed)
