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
    """Let an mcr.toml choose servers, API keys and commands.

    Read the file first. The approval lasts until the file changes or moves.
    Without PATH, it takes the current folder's mcr.toml or else the workspace's. With --dir, the workspace's is first.
    """
    from mcr.settings.loading import FILE_NAME, approve_file

    places = [settings.dir, Path()] if "dir" in settings.model_fields_set else [Path(), settings.dir]
    found = next((place for place in places if (place / FILE_NAME).exists()), places[0])
    return approve_file(path or settings.config or found, revoke=revoke)
