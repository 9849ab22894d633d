"""What to tell a user whose stored reviews or verdicts were made with the prompt of an earlier release."""

import logging

from mcr.errors import McrError
from mcr.models.spend import Spend

log = logging.getLogger(__name__)


class EarlierPrompt(McrError):
    """Answers to two prompts must not be mixed in one run, and nothing is paid for again unless the user asks."""

    def __init__(self, names: str, needed: int, redo: Spend, also: str = "") -> None:
        calls, cost = redo.remaining.calls, redo.remaining.cost
        price = "cost unknown: give the model's price in mcr.toml" if cost is None else f"about ${cost:,.4f}"
        super().__init__(
            f"{names} ran with the prompt of an earlier mcr, and {needed} more answers are needed. What is stored "
            "stays valid, and `mcr score` shows it. To go on, add --redo, which asks everything again with today's "
            f"prompt and keeps the earlier run under its own name. That takes {calls} model calls ({price}){also}."
        )


def warn_of_idle_redo(name: str) -> None:
    """This is no error, since the command that began a redo must also be able to finish it."""
    log.warning("%s already uses today's prompt, so --redo asks it nothing again.", name)
