from typing import TYPE_CHECKING

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.settings import Settings
    from mcr.summary import Summary


@command("select", "language SelectSettings")
def select(settings: "Settings") -> "Summary":
    """Search GitHub for a language's qualifying repositories."""
    from mcr.github.selecting import select_repositories

    return select_repositories(settings, keep_criteria=False)
