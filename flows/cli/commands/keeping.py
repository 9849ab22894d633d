from typing import TYPE_CHECKING

import click

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings


@command("changes", "dataset", click.Argument(["before"], required=False), click.Argument(["after"], required=False))
def changes(settings: "Settings", before: str | None, after: str | None) -> "Summary":
    """List the pull requests and labels that differ between two versions of a dataset.

    BEFORE and AFTER are numbers or NAME@VERSION. By default they are the last two versions.
    """
    from mcr.datasets.differences import compare_versions
    from mcr.settings.workspace import DatasetSettings

    return compare_versions(DatasetSettings.of(settings), before, after)
