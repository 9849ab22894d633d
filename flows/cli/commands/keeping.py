from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.flows.cli.commands.formats import ANONYMISE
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


@command("release", "dataset reviewer judge ScoreSettings", click.Argument(["name"]), ANONYMISE)
def release(settings: "Settings", name: str, anonymise: bool) -> "Summary":
    """Freeze a dataset version with its runs, judge, figures and report in one file."""
    from mcr.evaluation.releases.stage import ReleaseSettings, make_release

    return make_release(ReleaseSettings.of(settings), name, anonymise=anonymise)


@command(
    "verify",
    "",
    click.Argument(["release"], nargs=-1),
    click.Option(
        ["--output"],
        type=click.Path(file_okay=False, path_type=Path),
        help="Write the release's report.html and scores.json into this folder.",
    ),
)
def verify(settings: "Settings", release: tuple[str, ...], output: Path | None) -> "Summary":
    """Work out a release's figures again from its reviews and verdicts. Needs no API key, and calls nothing.

    RELEASE is a name or a file. By default every release of the workspace is verified.
    """
    from mcr.evaluation.releases import stage

    return stage.verify(settings, release, output)


@command(
    "remove",
    "",
    click.Argument(["what"], nargs=-1, required=True),
    click.Option(
        ["--batch-files"],
        multiple=True,
        type=click.Path(exists=True, path_type=Path),
        help="Also take it out of these request or answer files outside the workspace. Repeatable.",
    ),
    click.Option(["--yes"], is_flag=True, help="Remove it. Without this, only say what would go."),
)
def remove(settings: "Settings", what: tuple[str, ...], batch_files: tuple[Path, ...], yes: bool) -> "Summary":
    """Take a pull request or a repository out of the workspace for good, and keep it out.

    WHAT is OWNER/NAME#NUMBER, OWNER/NAME, or the URL of either.
    """
    from mcr.evaluation.removal import stage

    return stage.remove(stage.RemovalSettings.of(settings), what, batch_files, confirmed=yes)
