from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.flows.cli.commands.evaluating import ONLY_HISTORY, under_history
from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.records.tasks import History
    from mcr.settings import Settings


@command("score", "dataset Selection reviewer oracle judge ScoreSettings", ONLY_HISTORY, role="reviewer")
def score(settings: "Settings", only_history: "History | None") -> "Summary":
    """Score the stored reviews, with intervals. Calls no model."""
    from mcr.evaluation import oracles
    from mcr.evaluation.scoring.settings import ScoringSettings

    return oracles.score(settings.oracle, ScoringSettings.of(under_history(settings, only_history)))


@command(
    "compare",
    "dataset Selection oracle judge rule beta without_own count_taste",
    click.Argument(["a"]),
    click.Argument(["b"]),
    click.Option(
        ["--fail-if-worse"],
        is_flag=False,
        flag_value="",
        multiple=True,
        metavar="[MEASURE[=MARGIN]]",
        help="Exit 1 if B is worse than A beyond noise, or by more than a margin such as caught=0.02 or "
        "cost_per_pr=20%. Alone, it guards the measure that ranks. Repeatable.",
    ),
)
def compare(settings: "Settings", a: str, b: str, fail_if_worse: tuple[str, ...]) -> "Summary":
    """Tell whether reviewer B differs from A beyond noise.

    A is the reference and B the candidate. NAME@v1 is an earlier version of a reviewer, and NAME@2 is a reviewer on
    version 2 of the dataset.
    """
    from mcr.evaluation.oracles import outcomes_of
    from mcr.evaluation.scoring import comparison
    from mcr.evaluation.scoring.settings import ScoringSettings

    read = partial(outcomes_of, settings.oracle)
    return comparison.compare(read, ScoringSettings.of(settings), a, b, fail_if_worse=fail_if_worse)


@command(
    "report",
    "dataset Selection reviewer oracle judge ScoreSettings ReportSettings",
    click.Option(
        ["--output"],
        type=click.Path(dir_okay=False, path_type=Path),
        help="Write the page to this file, with other formats beside it. [default: report.html in the workspace]",
    ),
    ONLY_HISTORY,
    role="reviewer",
)
def report(settings: "Settings", output: Path | None, only_history: "History | None") -> "Summary":
    """Write the scores and their details as one HTML page."""
    from mcr.evaluation.report import stage

    return stage.report(stage.PageSettings.of(under_history(settings, only_history)), output)
