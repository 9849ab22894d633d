from typing import TYPE_CHECKING

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings


@command("select", "language SelectSettings ca_bundle")
def select(settings: "Settings") -> "Summary":
    """Search GitHub for a language's qualifying repositories."""
    from mcr.sources.github.access import GitHubSourceSettings
    from mcr.sources.github.selecting import select_repositories

    return select_repositories(GitHubSourceSettings.of(settings), keep_criteria=False)
