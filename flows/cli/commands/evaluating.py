from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.records.tasks import History
    from mcr.settings import Settings

_REVIEW = "dataset Selection ReviewSettings PromptSettings CommandSettings redo CallSettings"
EVALUATE_FLAGS = f"{_REVIEW} JudgeSettings OracleSettings annotator bots ScoreSettings RaceSettings ReportSettings"
_MODEL_DIR = click.Option(
    ["--model-dir"], metavar="DIR", help="Read responses from this folder, as --reviewer file:DIR does."
)
# This is not the `history` setting, which mcr.toml may hold for reviewing and which should then hide no stored run.
ONLY_HISTORY = click.Option(
    ["--history", "only_history"],
    type=click.Choice(["people", "own", "none"], case_sensitive=False),
    help="Cover only the runs with this history.",
)


def under_history(settings: "Settings", history: "History | None") -> "Settings":
    from mcr.evaluation.reviewers import run_name
    from mcr.evaluation.runs.results import Results

    if not history:
        return settings
    names = Results.open(settings).names_under(history, [run_name(spec) for spec in settings.reviewer])
    return settings.replace(reviewer=tuple(names))


def _with_responses(settings: "Settings", folder: str | None) -> "Settings":
    return settings.replace(reviewer=(*settings.reviewer, f"file:{folder}")) if folder else settings


@command("evaluate", EVALUATE_FLAGS, _MODEL_DIR, role="reviewer")
def evaluate(settings: "Settings", model_dir: str | None) -> "Summary":
    """Run reviewers on a dataset, and score them.

    It runs prompts, review, judge, score and report. Running it again pays only for what is missing.
    """
    from mcr.flows.running import run_flow

    return run_flow("evaluate", _with_responses(settings, model_dir))


@command(
    "prompts",
    "dataset Selection history PromptSettings",
    click.Option(["--mcrbench-dir"], type=Path, help="Import this folder of official files first, and use it."),
)
def prompts(settings: "Settings", mcrbench_dir: Path | None) -> "Summary":
    """Write each round's prompt."""
    from mcr.evaluation.reviewers.task_prompt import PromptsStageSettings, write_prompts

    if mcrbench_dir:
        from mcr.evaluation.formats.importing import import_dataset
        from mcr.settings.workspace import DatasetSettings

        import_dataset(DatasetSettings.of(settings), "mcr-bench", mcrbench_dir)
        settings = settings.replace(dataset=settings.dataset or "mcr-bench")
    return write_prompts(PromptsStageSettings.of(settings))


@command("review", _REVIEW, _MODEL_DIR, role="reviewer")
def review(settings: "Settings", model_dir: str | None) -> "Summary":
    """Run reviewers on the tasks."""
    from mcr.flows.pipelines import evaluating
    from mcr.flows.pipelines.calling import with_calls

    return with_calls(_with_responses(settings, model_dir), evaluating.review)
