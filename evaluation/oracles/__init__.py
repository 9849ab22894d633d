"""Oracles beside the answer key. They share its tasks and stored findings; each has measures of its own.

A new one is a module with `evaluate` and `standing`, an entry in ORACLES, and its name in the `oracle` setting.
"""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from mcr.errors import McrError, unknown

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.evaluation.oracles.standings import OracleStanding
    from mcr.models.session import Calls
    from mcr.settings import Settings


class Listed(NamedTuple):
    module: str
    table: str  # of the judges or fixers that it has run with; while that is empty, a report need not import it


ORACLES = {
    "addressed": Listed("addressed.stage", "addressed_judges"),
    "tests": Listed("tests.stage", "oracle_test_fixers"),
}


class Oracle(Protocol):
    def evaluate(self, settings: "Settings", calls: "Calls") -> "Summary":
        """Score the stored reviews, doing only the work that is not stored yet."""

    def standing(self, settings: "Settings") -> "OracleStanding | None":
        """From stored results alone; None where there are none."""


def load_oracle(name: str) -> Oracle:
    if name not in ORACLES:
        raise McrError(unknown("oracle", name, ORACLES))
    return cast(Oracle, import_module(f"{__name__}.{ORACLES[name].module}"))


def run_oracle(settings: "Settings", calls: "Calls") -> "Summary":
    """The answer key, `human`, is not run here: it has stages of its own, judge and score."""
    return load_oracle(settings.oracle).evaluate(settings, calls)
