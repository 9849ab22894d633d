"""Oracles beside the answer key. They share its tasks and stored findings; each has measures of its own.

A new one is a module with `evaluate` and `standing`, an entry in ORACLES, and its name in the `oracle` setting.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

from mcr.errors import McrError, unknown

if TYPE_CHECKING:
    from mcr.calls.session import Calls
    from mcr.evaluation.oracles.standings import OracleStanding
    from mcr.settings import Settings
    from mcr.summary import Summary

ORACLES = {"addressed": "addressed.stage", "tests": "executable.stage"}


class Oracle(Protocol):
    def evaluate(self, settings: "Settings", calls: "Calls") -> "Summary":
        """Score the stored reviews, doing only the work that is not stored yet."""

    def standing(self, settings: "Settings") -> "OracleStanding | None":
        """From stored results alone; None where there are none."""


def load_oracle(name: str) -> Oracle:
    if name not in ORACLES:
        raise McrError(unknown("oracle", name, ORACLES))
    return cast(Oracle, import_module(f"{__name__}.{ORACLES[name]}"))


def run_oracle(settings: "Settings", calls: "Calls") -> "Summary":
    """The answer key, `human`, is not run here: it has stages of its own, judge and score."""
    return load_oracle(settings.oracle).evaluate(settings, calls)
