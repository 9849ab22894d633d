from typing import TYPE_CHECKING

import click

from mcr.flows.cli.commands.building import BUILD_FLAGS
from mcr.flows.cli.commands.evaluating import EVALUATE_FLAGS
from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings

_MODEL = click.Option(
    ["--model", "models"],
    multiple=True,
    metavar="NAME",
    help="Try this model: as the annotator if you name pull requests to read, and otherwise as a reviewer.",
)


@command("doctor", f"{BUILD_FLAGS} {EVALUATE_FLAGS}", _MODEL)
def doctor(settings: "Settings", models: tuple[str, ...]) -> "Summary":
    """Check the API keys, models and tools that a job needs.

    Give it the flags that you would give to build or evaluate.
    """
    from mcr.flows import doctor as checks

    has_source = settings.from_ or settings.repo or settings.repo_file
    if len(models) == 1 and (has_source or models == ("offline",)):
        return checks.doctor(settings.replace(annotator=models[0]))
    return checks.doctor(settings.replace(reviewer=(*settings.reviewer, *models)))
