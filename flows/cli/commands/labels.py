"""Commands that look after a dataset's answer key."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.settings import Settings
    from mcr.summary import Summary


@command("check", "dataset language", click.Argument(["path"], required=False, type=click.Path(path_type=Path)))
def check(settings: "Settings", path: Path | None) -> "Summary":
    """Validate a dataset, or the rows in the file or folder PATH. Exits 1 on an error."""
    from mcr.checks.stage import check_dataset

    return check_dataset(settings, path)
