from typing import TYPE_CHECKING

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings


@command("status", "dataset")
def status(settings: "Settings") -> "Summary":
    """Say what the workspace holds and has cost, and what to run next.

    It changes nothing and calls nothing, so it is safe while another command runs.
    """
    from mcr.flows.status import stage

    return stage.status(settings)
