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
    click.Argument(["paths"], nargs=-1, type=click.Path(path_type=Path)),
    role="annotator",
)
def mine(settings: "Settings", paths: tuple[Path, ...]) -> "Summary":
    """Build a dataset from the bugs fixed in git histories.

    With no PATHS, it mines those in the setting `mine`. The dataset takes the name of the repository's folder, or
    `mined` for several, unless --dataset gives another. Mining a further repository into a dataset adds to it.
    With --since, only commits from that day on become tasks.
    """
    from mcr.flows.running import run_flow

    return run_flow("mine", settings.replace(mine=tuple(map(str, paths)) or settings.mine)).stages["mine"]
