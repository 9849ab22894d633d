"""Each stage as one Prefect task, with its progress, its artifact and a state that tells the truth."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

import httpx
from prefect import get_run_logger, runtime, task
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.logging.handlers import APILogHandler
from prefect.states import Completed, Failed

from mcr.display.commands import with_flags
from mcr.display.progress import watching
from mcr.display.summary import Summary, paragraphs
from mcr.errors import McrError
from mcr.flows.tracking.outcomes import StageOutcome, for_panel, outcome_of, paid, shortened
from mcr.flows.tracking.parameters import in_form_words
from mcr.models.spend import Spend

WITH_WARNINGS = "CompletedWithWarnings"
EXPECTED_ERRORS = (McrError, OSError)  # Their messages say enough, so the UI shows no traceback.

_ARTIFACT_NAMES = {"filter": "funnel", "annotate": "dataset", "score": "scores"}
_SECONDS_BEFORE_PROGRESS = 2
_SECONDS_BETWEEN_PROGRESS = 10


def _located(text: str) -> str:
    """A command in a message must lead to the run's workspace."""
    return with_flags(text, dir=runtime.flow_run.parameters.get("workspace"))


def _as_message(text: str) -> str:
    return shortened(_located(in_form_words(text)))


def failed(error: Exception) -> State[Any]:
    return Failed(message=_as_message(str(error)), data=error)


def finished(message: str, warning: str | None, result: Summary | None = None) -> State[Any]:
    if warning:
        return Completed(name=WITH_WARNINGS, message=f"Warning: {_as_message(warning)}", data=result)
    return Completed(message=_as_message(message), data=result)


class StageTasks:
    """Runs the stages of one flow run, and keeps their outcomes for its final state."""

    def __init__(
        self, spend: Callable[[], Spend], languages: tuple[str, ...], server_has_stopped: Callable[[], bool]
    ) -> None:
        self._spend, self._languages = spend, languages
        self._server_has_stopped, self._is_unseen = server_has_stopped, False
        self.outcomes: dict[str, StageOutcome] = {}

    def run(self, name: str, stage: Callable[[], Summary]) -> Summary:
        self._is_unseen = self._is_unseen or self._server_has_stopped()
        if self._is_unseen:  # Each report to a server that is gone would hold up the work for seconds.
            return stage()
        # The result is kept from Prefect, which would raise an error for a failed stage.
        results: list[Summary | Exception] = []

        @task(name=name, task_run_name=name.capitalize(), cache_policy=NO_CACHE, persist_result=False)
        def run_stage() -> State[Any]:
            try:
                with _LiveProgress(name, self._spend).shown():
                    summary = stage()
            except EXPECTED_ERRORS as error:
                results.append(error)
                get_run_logger().error("%s failed: %s", name.capitalize(), in_form_words(str(error)))
                return failed(error)
            state = self._record(name, summary)
            results.append(summary)
            return state

        task_log = logging.getLogger("prefect.task_runs")
        task_log.addFilter(_is_not_a_state)
        try:
            state = run_stage(return_state=True)
        finally:
            task_log.removeFilter(_is_not_a_state)
        if not results:
            state.result()  # This raises any unexpected error.
        if isinstance(results[0], Exception):
            raise results[0]
        return results[0]

    def _record(self, name: str, summary: Summary) -> State[Any]:
        outcome, markdown, languages = outcome_of(name, summary), summary.markdown(), ", ".join(self._languages)
        if name == "annotate" and languages:  # Its counts are those of the whole dataset.
            if self.outcomes["filter"].warning and not outcome.failure:
                markdown = f"No pull request in {languages} was kept, so none was labelled."
                outcome = StageOutcome(markdown, markdown, None)
            else:
                scope = f"This run built {languages}. The whole dataset, in all languages:"
                outcome, markdown = outcome._replace(message=f"{scope} {outcome.message}"), paragraphs(scope, markdown)
        self.outcomes[name] = outcome
        level = logging.ERROR if outcome.failure else logging.WARNING if outcome.warning else logging.INFO
        get_run_logger().log(level, "%s: %s", name.capitalize(), outcome.message)
        with suppress(httpx.HTTPError):  # The work goes on without its server.
            create_markdown_artifact(for_panel(_located(markdown)), key=_ARTIFACT_NAMES.get(name, name))
        return failed(McrError(outcome.failure)) if outcome.failure else finished(outcome.message, outcome.warning)


def _is_not_a_state(record: logging.LogRecord) -> bool:
    """Prefect logs a task's last state as a Python repr. Each stage logs the same in plain words."""
    return not record.getMessage().startswith(("Finished in state", "Task run failed with state"))


class _LiveProgress:
    """A line in the log, and a bar among the artifacts, for a stage that proves long."""

    def __init__(self, stage: str, spend: Callable[[], Spend]) -> None:
        self._stage, self._spend = stage, spend
        self._due = time.monotonic() + _SECONDS_BEFORE_PROGRESS
        self._bar_id: UUID | None = None

    @contextmanager
    def shown(self) -> Iterator[None]:
        get_run_logger().info("%s started.", self._stage.capitalize())
        with watching(self._update):
            yield
        if self._bar_id:
            self._draw(100, f"{self._stage}: ended")

    def _update(self, label: str, done: int, total: int | None) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _SECONDS_BETWEEN_PROGRESS
        line = f"{label}: {done} of {total}." if total else f"{label}: {done} so far."
        line = f"{line} {paid(self._spend().paid)}".strip()
        get_run_logger().info("%s", line)
        if total:
            self._draw(100 * min(done / total, 1), line)

    def _draw(self, percent: float, description: str) -> None:
        with suppress(httpx.HTTPError):
            if self._bar_id:
                update_progress_artifact(self._bar_id, percent, description)
            else:
                self._bar_id = create_progress_artifact(percent, f"{self._stage}-progress", description)  # type: ignore[assignment]


@contextmanager
def logs_in_the_ui() -> Iterator[None]:
    logger, handler = logging.getLogger("mcr"), APILogHandler()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(level or logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
