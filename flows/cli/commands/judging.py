from typing import TYPE_CHECKING

import click

from mcr.flows.cli.commands.evaluating import ONLY_HISTORY, under_history
from mcr.flows.cli.frame import command
from mcr.flows.cli.groups import calibrate

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.models.session import Calls
    from mcr.records.tasks import History
    from mcr.settings import Settings


@command(
    "judge",
    "dataset Selection reviewer judge rule local_repo clone clone_url redo CallSettings",
    click.Option(["--model-dir"], metavar="DIR", help="Read these responses first, as --reviewer file:DIR does."),
    ONLY_HISTORY,
    role="judge",
)
def judge(settings: "Settings", model_dir: str | None, only_history: "History | None") -> "Summary":
    """Match the stored reviews' findings to the answer key."""
    from mcr.evaluation.judges.choice import JudgingSettings
    from mcr.evaluation.judges.stage import judge_reviews
    from mcr.flows.pipelines.calling import with_calls

    def stage(settings: "Settings", calls: "Calls") -> "Summary":
        if model_dir:
            from mcr.flows.pipelines.evaluating import review

            review(settings.replace(reviewer=(f"file:{model_dir}",), history=only_history or "people"), calls)
            settings = settings.replace(reviewer=(*settings.reviewer, f"file:{model_dir}"))
        return judge_reviews(JudgingSettings.of(under_history(settings, only_history)), calls)

    return with_calls(settings, stage)


@command(
    "judge",
    "dataset Selection reviewer judge redo CallSettings",
    click.Option(["--against"], metavar="NAME", help="Measure against this stored judge, or against `audit`."),
    click.Option(
        ["--gaming/--no-gaming"],
        default=None,
        help="Also score baselines that try to fool the judge. It is on where it is free or there are no labels.",
    ),
    role="judge",
    group=calibrate,
)
def calibrate_judge(settings: "Settings", against: str | None, gaming: bool | None) -> "Summary":
    """Give a judge's kappa, precision and recall against labels, and test whether it can be gamed."""
    from mcr.evaluation.judges.choice import JudgingSettings
    from mcr.evaluation.oracles.human.gaming import calibrate_judge
    from mcr.flows.pipelines.calling import with_calls

    def stage(settings: "Settings", calls: "Calls") -> "Summary":
        return calibrate_judge(JudgingSettings.of(settings), calls, against, gaming)

    return with_calls(settings, stage)
