"""The addressed oracle, as the registry finds it. Every report asks it, so it imports little until it has run."""

from typing import TYPE_CHECKING, Any

from mcr.display.summary import Summary
from mcr.evaluation.oracles import Oracle
from mcr.evaluation.oracles.addressed.settings import AddressedSettings, judges_table
from mcr.evaluation.scoring.outcome_table import OutcomeTable
from mcr.evaluation.scoring.settings import ScoringSettings

if TYPE_CHECKING:
    from mcr.models.session import Calls


def _outcomes(settings: ScoringSettings) -> OutcomeTable | None:
    if not any(judges_table(settings).values()):
        return None
    from mcr.evaluation.oracles.addressed.stage import stored_outcomes

    return stored_outcomes(settings)


def _decide(settings: AddressedSettings, calls: "Calls") -> Summary:
    from mcr.evaluation.oracles.addressed.stage import evaluate

    return evaluate(settings, calls)


def _check(settings: AddressedSettings) -> bool:
    from mcr.evaluation.oracles.addressed.stage import has_earlier_prompt

    return has_earlier_prompt(settings)


def _declared() -> dict[str, Any]:
    from mcr.evaluation.oracles.addressed.scores import DECLARED

    return DECLARED


ORACLE = Oracle(_outcomes, _decide, _check, AddressedSettings, needs_runs=False, declared=_declared)
