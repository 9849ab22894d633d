"""Oracles decide what became of each finding. They share the tasks and stored reviews, and one engine scores them.

A new one is an `Oracle`, named in the registry or by an entry point of the group `mcr.oracles`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mcr import registry
from mcr.display.commands import suggested
from mcr.display.summary import Summary
from mcr.errors import McrError
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.settings.base import Section

if TYPE_CHECKING:
    from mcr.evaluation.scoring.outcome_table import OutcomeTable
    from mcr.models.session import Calls


@dataclass(frozen=True)
class Oracle:
    # This builds the table from stored results alone, so it calls no model and runs no code. It gives None where
    # nothing is stored.
    outcomes: Callable[[ScoringSettings], "OutcomeTable | None"]
    # This does the paid or slow work that `outcomes` needs, and skips what is stored already.
    decide: Callable[[Any, "Calls"], Summary] | None = None
    # Refuses what is sure to fail, before any review is paid for. It gives True where its stored work has an earlier
    # prompt: `decide` is then rehearsed on made-up reviews, so that it can raise `EarlierPrompt` in time.
    check: Callable[[Any], object] = lambda settings: None
    settings: type[Section] = ScoringSettings  # `decide` and `check` are given these settings.
    stage: str | None = None  # This names `decide` in a run's summary. The default is the oracle's name.
    needs_runs: bool = True  # This is False where the oracle has work to do before any reviewer has run.
    # This gives a fuller account than the engine's leaderboard.
    score: Callable[[ScoringSettings], Summary] | None = None
    # This gives the fields of its outcome table that no result changes, such as `measures`. A release needs them.
    declared: Callable[[], Mapping[str, Any]] | None = None


def load_oracle(name: str) -> Oracle:
    if not isinstance(oracle := registry.load("oracle", name), Oracle):
        raise McrError(f"the entry point of the oracle {name} must lead to a `mcr.evaluation.oracles.Oracle`")
    return oracle


def outcomes_of(name: str, settings: ScoringSettings) -> "OutcomeTable":
    if (table := load_oracle(name).outcomes(settings)) is None:
        evaluate = suggested("evaluate", oracle=name)
        raise McrError(f"the {name} oracle has no results here yet; run {evaluate} first")
    return table


def score(name: str, settings: ScoringSettings) -> Summary:
    from mcr.evaluation.scoring.leaderboard import Leaderboard
    from mcr.evaluation.scoring.ranking import Ranking

    own = load_oracle(name).score
    return own(settings) if own else Leaderboard.of(Ranking(outcomes_of(name, settings)))
