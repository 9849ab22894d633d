from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings


@command(
    "mine",
    "annotator dataset MiningSettings since max_lines max_fix_lines fix_pattern skip_path seed CallSettings redo",
    click.Argument(["path"], type=click.Path(path_type=Path)),
    role="annotator",
)
def mine(settings: "Settings", path: Path) -> "Summary":
    """Build a dataset from the bugs fixed in a git history.

    The dataset takes the name of the repository's folder, unless --dataset gives another. Mining a further
    repository into a dataset adds to it.
    With --since, only commits from that day on become tasks.
    """
    from mcr.flows.running import run_flow

    return run_flow("mine", settings.replace(mine=(str(path),))).stages["mine"]
