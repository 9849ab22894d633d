from typing import TYPE_CHECKING

import click

from mcr.errors import McrError
from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings


@command(
    "runs",
    "dataset",
    click.Argument(["action"], type=click.Choice(["list", "rename", "remove"], case_sensitive=False), default="list"),
    click.Argument(["names"], nargs=-1),
    click.Option(["--yes"], is_flag=True, help="Remove them. Without this, only say what would go."),
)
def runs(settings: "Settings", action: str, names: tuple[str, ...], yes: bool) -> "Summary":
    """List, rename or remove the stored runs. Calls no model.

    Write `mcr runs`, `mcr runs rename OLD NEW` or `mcr runs remove NAME...`.
    """
    from mcr.evaluation.reviewers import run_name
    from mcr.evaluation.runs import managing
    from mcr.settings.workspace import DatasetSettings

    own = DatasetSettings.of(settings)
    if action == "remove" and names:
        return managing.remove_runs(own, [run_name(name) for name in names], confirmed=yes)
    if action == "rename" and len(names) == 2 and not yes:
        return managing.rename_run(own, run_name(names[0]), names[1])
    if action == "list" and not (names or yes):
        return managing.list_runs(own)
    raise McrError("write `mcr runs`, `mcr runs rename OLD NEW` or `mcr runs remove NAME`; only the last takes --yes")
