"""Revising each task from each set of findings, and running the kept tests on the result."""

from collections.abc import Iterator
from itertools import product

from mcr.evaluation.checkouts.source import CodeUnavailable
from mcr.evaluation.oracles.reviews import change_requests
from mcr.evaluation.oracles.tests.defects import reviews_with_controls
from mcr.evaluation.oracles.tests.fixers import RevisionJob, revise
from mcr.evaluation.oracles.tests.model_fixer import STAGE
from mcr.evaluation.oracles.tests.plan import Plan
from mcr.evaluation.oracles.tests.records import Execution, Suite, outcome_address, revision_address
from mcr.evaluation.oracles.tests.runner import Runner, for_each_task
from mcr.evaluation.runs.results import Case
from mcr.models.session import Calls
from mcr.programs.sandbox import SandboxBroken
from mcr.records.reviews import Finding
from mcr.records.tasks import DatasetRow


def findings_by_address(plan: Plan, case: Case) -> dict[str, list[Finding]]:
    """Returns what the fixer is to be given, by the address of the revision."""
    reviews = (review for _, _, review in reviews_with_controls(plan.stored, case) if review.status != "unscored")
    return {
        revision_address(plan.fixer_version, case, findings): findings for findings in map(change_requests, reviews)
    }


def missing_revisions(plan: Plan) -> Iterator[RevisionJob]:
    for row, _ in _tested_tasks(plan):
        for address, findings in findings_by_address(plan, Case(row)).items():
            plan.store.subjects.note(row.pr, address)
            if not plan.store.finished_revision(address):
                yield RevisionJob(address, plan.fixer, plan.code, row.task(), findings)


def make_revisions(plan: Plan, calls: Calls) -> None:
    for address, revision in calls.map(revise, missing_revisions(plan), label=STAGE):
        plan.store.revisions.put(address, revision)


def run_suites(plan: Plan, calls: Calls) -> None:
    async def run_suite(runner: Runner, suite: Suite) -> None:
        case = Case(runner.row)
        revisions = filter(None, map(plan.store.finished_revision, findings_by_address(plan, case)))
        for revision, test in product(revisions, suite.tests):
            outcome = plan.store.outcomes.get(address := outcome_address(case, suite, test, revision))
            plan.store.subjects.note(case.row.pr, address)
            if not outcome or outcome.status == "broken":
                try:
                    outcome = await runner.run_on(revision, test)
                except (SandboxBroken, CodeUnavailable) as error:
                    outcome = Execution(status="broken", output=str(error))
                plan.store.outcomes.put(address, outcome)

    for_each_task(plan, calls, run_suite, _tested_tasks(plan), "run tests")


def _tested_tasks(plan: Plan) -> Iterator[tuple[DatasetRow, Suite]]:
    suites = plan.store.suites(plan.settings.selection)
    return ((row, suite) for row, suite in suites if suite.tests and not plan.stored.leaks(row))
