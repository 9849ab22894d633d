"""Revising each task from each set of findings, and running the kept tests on the result."""

from collections.abc import Iterator
from itertools import product

from mcr.calls.session import Calls
from mcr.evaluation.checkouts import CodeUnavailable
from mcr.evaluation.oracles.executable.bench import Workshop
from mcr.evaluation.oracles.executable.commands import commands_for
from mcr.evaluation.oracles.executable.fixers import Order, revise
from mcr.evaluation.oracles.executable.model_fixer import STAGE
from mcr.evaluation.oracles.executable.plan import Plan
from mcr.evaluation.oracles.executable.records import Outcome, Revision, Suite, outcome_key, revision_key
from mcr.evaluation.oracles.executable.sandbox import Broken
from mcr.evaluation.oracles.executable.trials import Field
from mcr.evaluation.results import Case
from mcr.records.reviews import Finding


def findings_by_key(plan: Plan, entrants: Field, case: Case) -> dict[str, tuple[Finding, ...]]:
    given = (trial.findings for trial in entrants.trials(case))
    return {revision_key(plan.fixer.identity, case, findings): findings for findings in given if findings is not None}


def finished_revision(plan: Plan, key: str) -> Revision | None:
    revision = plan.store.revisions.get(key)
    return revision if revision and revision.error is None else None


def make_revisions(plan: Plan, entrants: Field, calls: Calls) -> None:
    def orders() -> Iterator[Order]:
        for case, _ in _tested_tasks(plan):
            for key, findings in findings_by_key(plan, entrants, case).items():
                if not finished_revision(plan, key):
                    yield Order(key, plan.fixer, plan.code, case.row.task(), findings)

    for key, revision in calls.map(revise, orders, label=STAGE):
        plan.store.revisions.put(key, revision)


def run_suites(plan: Plan, entrants: Field, workshop: Workshop) -> None:
    async def run_suite(item: tuple[Case, Suite]) -> None:
        case, suite = item
        commands = commands_for(case.row, plan.settings)
        assert commands
        revisions = filter(None, (finished_revision(plan, key) for key in findings_by_key(plan, entrants, case)))
        with workshop.bench(case.row.task(), commands) as bench:
            for revision, test in product(revisions, suite.tests):
                outcome = plan.store.outcomes.get(key := outcome_key(case, suite, test, revision))
                if not outcome or outcome.status == "broken":
                    try:
                        outcome = await bench.run_on(revision, test)
                    except (Broken, CodeUnavailable) as error:
                        outcome = Outcome(status="broken", output=str(error))
                    plan.store.outcomes.put(key, outcome)

    workshop.for_each(run_suite, _tested_tasks(plan), "run tests")


def _tested_tasks(plan: Plan) -> Iterator[tuple[Case, Suite]]:
    for row in plan.dataset.rows(plan.settings.selection):
        if (suite := plan.store.suite(row.task_id)) and suite.tests:
            yield Case(row), suite
