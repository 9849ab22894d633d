from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings


@command(
    "approve",
    "",
    click.Argument(["path"], required=False, type=click.Path(path_type=Path)),
    click.Option(["--revoke"], is_flag=True, help="Take the approval back."),
    reads_files=False,
)
def approve(settings: "Settings", path: Path | None, revoke: bool) -> "Summary":
    """Let an mcr.toml choose servers, keys and commands.

    Read the file first. The approval lasts until the file changes or moves.
    PATH is by default the current folder's mcr.toml, or the workspace's if you give --dir.
    """
    from mcr.settings.loading import approve_file

    usual = settings.dir if "dir" in settings.model_fields_set else Path()
    return approve_file(path or settings.config or usual, revoke=revoke)
