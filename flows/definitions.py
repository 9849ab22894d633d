"""The two Prefect flows. A stage is one task, with its model calls concurrent inside it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import flow, get_run_logger, runtime, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.logging.handlers import APILogHandler

from mcr.display.summary import Summary
from mcr.flows import pipelines
from mcr.flows.dask import open_calls
from mcr.flows.pipelines import PipelineSummary, StageRunner
from mcr.models.session import Calls
from mcr.settings import Settings
from mcr.settings.loading import load_settings

_ARTIFACT_KEYS = {"filter": "funnel", "annotate": "dataset", "score": "scores"}


class Incomplete(Exception):
    """Marks the run as failed in Prefect, although all that could be done was done and is in `summary`."""

    def __init__(self, summary: PipelineSummary) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        stages = ", ".join(name for name, stage in self.summary.stages.items() if stage.exit_status)
        return f"Work is missing, or a check failed, in: {stages}. Their artifacts say why; another run resumes."


def _build_name() -> str:
    given = runtime.flow_run.parameters
    saved = "saved pull requests" if "from" in (given.get("options") or {}) else "all repositories"
    return f"Build {', '.join([*(given.get('repo') or ()), *(given.get('language') or ())]) or saved}"[:120]


def _evaluate_name() -> str:
    return f"Evaluate {', '.join(runtime.flow_run.parameters.get('reviewer') or ())}".strip()[:120]


@flow(name="mcr-build", flow_run_name=_build_name, persist_result=False)
def build(
    workspace: str = "mcr-work",
    language: list[str] | None = None,
    repo: list[str] | None = None,
    annotator: str | None = None,
    options: dict[str, Any] | None = None,
) -> PipelineSummary:
    """Build or refresh the dataset: select, crawl, filter, annotate.

    Args:
        workspace: The folder that holds the dataset and all stored calls.
        language: Only these languages, such as python.
        repo: These repositories, as OWNER/NAME, in place of a search.
        annotator: Who labels defects: openai/NAME or offline.
        options: Any other settings, by their names in mcr.toml.
    """
    given = {"dir": workspace, "language": language, "repo": repo, "annotator": annotator}
    return _run(pipelines.build, given, options)


@flow(name="mcr-evaluate", flow_run_name=_evaluate_name, persist_result=False)
def evaluate(
    workspace: str = "mcr-work",
    reviewer: list[str] | None = None,
    judge: list[str] | None = None,
    dataset: str | None = None,
    language: list[str] | None = None,
    options: dict[str, Any] | None = None,
) -> PipelineSummary:
    """Score reviewers: prompts, review, judge, score, report.

    Args:
        workspace: The folder that holds the dataset and all stored calls.
        reviewer: Such as openai/NAME, baseline:parrot, or names from mcr.toml.
        judge: Who matches findings to defects: openai/NAME or offline.
        dataset: NAME or NAME@VERSION, where the workspace holds several.
        language: Only these languages, such as python.
        options: Any other settings, by their names in mcr.toml.
    """
    given = {"dir": workspace, "reviewer": reviewer, "judge": judge, "dataset": dataset, "language": language}
    return _run(pipelines.evaluate, given, options)


def _run(
    pipeline: Callable[[Settings, Calls, StageRunner], PipelineSummary],
    given: dict[str, Any],
    options: dict[str, Any] | None,
) -> PipelineSummary:
    settings = load_settings(**(options or {}) | {name: value for name, value in given.items() if value})
    with _logs_in_the_ui(), _stages_as_tasks() as run, open_calls(settings) as calls:
        summary = pipeline(settings, calls, run)
    if summary.exit_status:
        raise Incomplete(summary)
    return summary


@contextmanager
def _stages_as_tasks() -> Iterator[StageRunner]:
    def as_task(name: str, stage: Callable[[], Summary]) -> Summary:
        @task(name=name, task_run_name=name.capitalize(), cache_policy=NO_CACHE, persist_result=False)
        def run() -> Summary:
            summary = stage()
            create_markdown_artifact(summary.markdown(), key=_ARTIFACT_KEYS.get(name, name))
            if summary.exit_status:
                get_run_logger().warning("%s", summary.markdown())
            return summary

        return run()

    yield as_task


@contextmanager
def _logs_in_the_ui() -> Iterator[None]:
    logger, handler = logging.getLogger("mcr"), APILogHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
