"""The Prefect flows. A stage is one task, with its model calls concurrent inside it.

Their parameters are the fields of the UI's form, which takes its descriptions from the docstrings.
"""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date
from typing import Annotated, Any, cast
from uuid import UUID

import prefect.settings
from coolname.data import config as slug_words
from prefect import Flow, get_client, runtime
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.futures import PrefectFuture
from prefect.settings import get_current_settings, temporary_settings
from prefect.utilities.callables import get_call_parameters
from pydantic import Field
from yarl import URL

from mcr.errors import McrError
from mcr.flows.pipelines.calling import open_calls
from mcr.flows.pipelines.dispatch import PIPELINES, run_directly
from mcr.flows.pipelines.summary import PipelineSummary
from mcr.flows.server.access import running_server
from mcr.flows.tracking import crashes
from mcr.flows.tracking.outcomes import outcome_of, paid
from mcr.flows.tracking.parameters import CREDENTIAL_ADVICE, holds_credential, settings_from, with_commands_concealed
from mcr.flows.tracking.stages import EXPECTED_ERRORS, StageTasks, failed, finished, logs_in_the_ui
from mcr.settings import Settings
from mcr.storage.masking import masked_command

Dollars = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(gt=0)]
Options = str | dict[str, Any] | None  # The form can offer a field only for text.

log = logging.getLogger(__name__)


class Incomplete(Exception):
    """Marks the run as failed in Prefect, although all that could be done was done and is in `summary`."""

    def __init__(self, summary: PipelineSummary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        stages = self.summary.stages.items()
        causes = (
            f"{name.capitalize()}: {outcome_of(name, stage).failure}" for name, stage in stages if stage.exit_status
        )
        return f"{next(causes)} Finished work is kept, and the next run goes on from there."


class _ServerlessFlow(Flow[..., PipelineSummary]):
    """Where no server is named, Prefect would start a temporary one, which is slow and asks nobody who is calling."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        engine_options = {name: kwargs.pop(name) for name in ("return_state", "wait_for") if name in kwargs}
        parameters = with_commands_concealed(get_call_parameters(self.fn, args, kwargs))
        variables = {}
        if not (get_current_settings().api.url or FlowRunContext.get()):
            if access := running_server(settings_from(parameters).workspace):
                variables = access.variables
            else:
                return self._without_engine(parameters, **engine_options)
        with temporary_settings({getattr(prefect.settings, name): value for name, value in variables.items()}):
            return super().__call__(**parameters, **engine_options)

    def _without_engine(self, parameters: dict[str, Any], return_state: bool = False, wait_for: Any = None) -> Any:
        try:
            for upstream in wait_for or ():
                if isinstance(upstream, PrefectFuture | State):
                    upstream.result()
            summary = self.fn(**parameters)
        except Exception as error:
            if not return_state:
                raise
            return failed(error)
        return finished("", None, summary) if return_state else summary


def _flow(function: Callable[..., PipelineSummary]) -> _ServerlessFlow:
    return _ServerlessFlow(function, name=f"mcr-{function.__name__}", flow_run_name=_run_name, persist_result=False)


def _is_slug_word(word: str, kind: str = "") -> bool:
    lists = cast(dict[str, dict[str, Any]], slug_words)
    return any(word in words.get("words", ()) for name, words in lists.items() if name.startswith(kind))


def _run_name() -> str:
    """What the run covers, unless someone typed a name. Prefect's own names are an adjective and an animal."""
    name, given = runtime.flow_run.name or "", runtime.flow_run.parameters
    adjective, _, animal = name.partition("-")
    if not (_is_slug_word(adjective) and _is_slug_word(animal, kind="animal")):
        return name
    verb = (runtime.flow_run.flow_name or "").removeprefix("mcr-").capitalize()
    fields = ("reviewer",) if verb == "Evaluate" else ("path", "repo", "language")
    covered = [each for field in fields for each in map(masked_command, given.get(field) or ())]
    if verb == "Build" and not covered:
        covered = ["saved pull requests" if given.get("saved_pulls") else "all repositories"]
    return f"{verb} {', '.join(covered)}".strip()[:120]


@_flow
def build(
    workspace: str = "mcr-work",
    language: list[str] | None = None,
    repo: list[str] | None = None,
    annotator: str | None = None,
    options: Options = None,
    saved_pulls: str | None = None,
    since: date | None = None,
    max_prs: Count | None = None,
    max_cost: Dollars | None = None,
    concurrency: Count | None = None,
) -> PipelineSummary:
    """Build or refresh the dataset: select, crawl, filter, annotate.

    Args:
        workspace: The folder that holds the dataset and all stored calls.
        language: Only these languages, such as python.
        repo: These repositories, as OWNER/NAME, in place of a search.
        annotator: Who labels defects: a model, as PROVIDER/NAME, or offline.
        options: Any other settings, written as in mcr.toml, such as max_lines = 600.
        saved_pulls: A folder of saved pull requests, read in place of GitHub.
        since: Only pull requests merged on or after this day.
        max_prs: For each repository, only this many of the newest pull requests.
        max_cost: The most that this run may pay, in US dollars.
        concurrency: The most calls in flight at once.
    """
    return _run("build", locals())


@_flow
def evaluate(
    workspace: str = "mcr-work",
    reviewer: list[str] | None = None,
    judge: list[str] | None = None,
    dataset: str | None = None,
    language: list[str] | None = None,
    options: Options = None,
    limit: Count | None = None,
    max_cost: Dollars | None = None,
    concurrency: Count | None = None,
) -> PipelineSummary:
    """Score reviewers: prompts, review, judge, score, report.

    Args:
        workspace: The folder that holds the dataset and all stored calls.
        reviewer: A model, as PROVIDER/NAME, baseline:parrot, or a name from mcr.toml.
        judge: Who matches findings to defects: a model, as PROVIDER/NAME, or offline.
        dataset: NAME or NAME@VERSION, where the workspace holds several.
        language: Only these languages, such as python.
        options: Any other settings, written as in mcr.toml, such as repeats = 2.
        limit: Only a sample of this many pull requests.
        max_cost: The most that this run may pay, in US dollars.
        concurrency: The most calls in flight at once.
    """
    return _run("evaluate", locals())


@_flow
def mine(
    workspace: str = "mcr-work",
    path: list[str] | None = None,
    dataset: str | None = None,
    annotator: str | None = None,
    options: Options = None,
    since: date | None = None,
    max_cost: Dollars | None = None,
    concurrency: Count | None = None,
) -> PipelineSummary:
    """Build or refresh a dataset from the bugs fixed in a git history.

    Args:
        workspace: The folder that holds the dataset and all stored calls.
        path: The folder of the git repository.
        dataset: The dataset's name. By default, that of the repository's folder.
        annotator: Who decides which fixes show a bug: a model, as PROVIDER/NAME, or offline.
        options: Any other settings, written as in mcr.toml, such as controls = 1.
        since: Only commits from this day on become tasks.
        max_cost: The most that this run may pay, in US dollars.
        concurrency: The most calls in flight at once.
    """
    return _run("mine", locals())


def _run(name: str, parameters: dict[str, Any]) -> PipelineSummary:
    """In a flow run this gives its final state, from which Prefect hands the caller the summary or the error."""
    return cast(PipelineSummary, _summary_or_state(name, parameters))


def _summary_or_state(name: str, parameters: dict[str, Any]) -> PipelineSummary | State[Any]:
    context = FlowRunContext.get()
    if not (context and context.flow_run):
        summary = run_directly(name, settings_from(parameters))
        if summary.exit_status:
            raise Incomplete(summary)
        return summary
    try:
        with logs_in_the_ui():
            if ui_url := get_current_settings().ui_url:
                ui_url = str(URL(ui_url).with_user(None)).rstrip("/")
                log.info("This run in the Prefect UI: %s/runs/flow-run/%s", ui_url, context.flow_run.id)
            _refuse_credentials(context.flow_run.id, parameters)
            return _run_as_tasks(name, settings_from(parameters), context.flow_run.id)
    except EXPECTED_ERRORS as error:
        return failed(error)


def _refuse_credentials(run_id: UUID, parameters: dict[str, Any]) -> None:
    """The form refuses these, but a call from Python skips its checks, and so can a switch on the form."""
    refused = [name for name, value in parameters.items() if holds_credential(value)]
    safe = with_commands_concealed(parameters) | dict.fromkeys(refused)
    if changed := {name: value for name, value in safe.items() if value != parameters[name]}:
        with get_client(sync_client=True) as client:
            client.update_flow_run(run_id, parameters=client.read_flow_run(run_id).parameters | changed)
    if refused:
        raise McrError(f"{refused[0]}: {CREDENTIAL_ADVICE}")


def _server_watch(settings: Settings) -> Callable[[], bool]:
    """Tells whether the run's server has stopped. That can be known only of the workspace's own."""
    access = running_server(settings.workspace)
    is_ours = access is not None and access.variables["PREFECT_API_URL"] == get_current_settings().api.url
    return lambda: is_ours and not running_server(settings.workspace)


def _run_as_tasks(name: str, settings: Settings, run_id: UUID) -> State[Any]:
    with ExitStack() as stack:
        stack.enter_context(crashes.alive(settings.workspace, run_id))
        if runtime.deployment.id and running_server(settings.workspace):
            stack.enter_context(crashes.stopping_with_parent())
        calls = stack.enter_context(open_calls(settings))
        tasks = StageTasks(calls.spend, settings.language if name == "build" else (), _server_watch(settings))
        summary = PIPELINES[name].run(settings, calls, tasks.run)
    if summary.exit_status:
        return failed(Incomplete(summary))
    outcomes = tasks.outcomes
    warnings = (f"{stage.capitalize()}: {outcome.warning}" for stage, outcome in outcomes.items() if outcome.warning)
    shown = [outcomes["filter"].message] if "filter" in outcomes else []
    shown.append((outcomes.get(summary.main) or outcome_of(summary.main, summary.stages[summary.main])).message)
    if summary.main == "score":  # The other main stages give their own spend.
        shown.append(paid(calls.spend().paid))
    return finished(" ".join(shown).strip(), " ".join(warnings), summary)
