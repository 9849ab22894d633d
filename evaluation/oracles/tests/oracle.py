"""The tests oracle, as the registry finds it. Every report asks it, so it imports little until it has run."""

from typing import TYPE_CHECKING, Any

from mcr.display.summary import Summary
from mcr.evaluation.oracles import Oracle
from mcr.evaluation.oracles.tests.settings import TestsSettings, fixers_table
from mcr.evaluation.scoring.outcome_table import OutcomeTable
from mcr.evaluation.scoring.settings import ScoringSettings

if TYPE_CHECKING:
    from mcr.models.session import Calls


def _outcomes(settings: ScoringSettings) -> OutcomeTable | None:
    if not any(fixers_table(settings.workspace).values()):
        return None
    from mcr.evaluation.oracles.tests.stage import stored_outcomes

    return stored_outcomes(settings)


def _decide(settings: TestsSettings, calls: "Calls") -> Summary:
    from mcr.evaluation.oracles.tests.stage import evaluate

    return evaluate(settings, calls)


def _check(settings: TestsSettings) -> bool:
    from mcr.evaluation.oracles.tests.plan import Plan

    return Plan.of(settings).has_earlier_prompt


def _declared() -> dict[str, Any]:
    from mcr.evaluation.oracles.tests.scores import DECLARED

    return DECLARED


ORACLE = Oracle(_outcomes, _decide, _check, TestsSettings, needs_runs=False, declared=_declared)
