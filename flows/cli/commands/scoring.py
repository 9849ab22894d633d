from typing import TYPE_CHECKING

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.settings import Settings
    from mcr.summary import Summary


@command("score", "dataset Selection reviewer judge ScoreSettings", role="reviewer")
def score(settings: "Settings") -> "Summary":
    """Score the stored reviews, with intervals. Calls no model."""
    from mcr.evaluation.scoring import stage

    return stage.score(settings)
