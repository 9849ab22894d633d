"""`mcr evaluate --oracle tests`: write tests, revise the code from findings, run the tests."""

from collections import Counter
from pathlib import Path

from mcr.datasets.versions import open_dataset
from mcr.display.summary import Summary
from mcr.evaluation.oracles.rates import ranked
from mcr.evaluation.oracles.reviews import StoredReviews
from mcr.evaluation.oracles.standings import OracleStanding, StandingRow
from mcr.evaluation.oracles.tests import model_fixer, writer
from mcr.evaluation.oracles.tests.defects import CONTROLS
from mcr.evaluation.oracles.tests.plan import Plan
from mcr.evaluation.oracles.tests.records import Store
from mcr.evaluation.oracles.tests.revising import make_revisions, run_suites
from mcr.evaluation.oracles.tests.scores import Scores, review_results
from mcr.evaluation.oracles.tests.suites import SuiteMaker
from mcr.evaluation.oracles.tests.summary import MEASURES, Funnel, TestsSummary
from mcr.evaluation.oracles.tests.supplied import SuppliedTest
from mcr.models.session import Calls
from mcr.records.base import FORMAT_VERSION
from mcr.settings import Settings
from mcr.storage.files import record_writer, write_records


def evaluate(settings: Settings, calls: Calls) -> Summary:
    return carry_out(Plan.of(settings), calls)


def carry_out(plan: Plan, calls: Calls) -> TestsSummary:
    settings, stored, fixer = plan.settings, plan.stored, plan.fixer.identity
    with settings.workspace.lock("tests-oracle"):
        plan.store.save_fixer(fixer)
        SuiteMaker(plan).make(calls)
        make_revisions(plan, calls)
        run_suites(plan, calls)
        scores = Scores(review_results(stored, settings.selection, fixer, plan.store), stored.controls, settings.seed)
        fates = (defect for _, suite in plan.store.suites(settings.selection) for defect in suite.fates)
        return TestsSummary(
            dataset=plan.dataset.label,
            dataset_hash=plan.dataset.manifest.hash,
            fixer=fixer,
            writer=plan.writer.name if plan.writer else None,
            sandbox=plan.sandbox.kind,
            funnel=Funnel.of(suite for _, suite in plan.store.suites(settings.selection)),
            runs=ranked(map(scores.of, stored.reviewers)),
            controls=map(scores.of, CONTROLS),
            union=scores.union,
            problems=dict(Counter(defect.detail for defect in fates if defect.detail).most_common(20)),
            folder=str(_write_out(plan)),
            spend=calls.spend(writer.STAGE, model_fixer.STAGE),
        )


def standing(settings: Settings) -> OracleStanding | None:
    dataset = open_dataset(settings.workspace, settings.dataset)
    store = Store(settings.workspace, dataset)
    if not (fixer := store.fixer()):
        return None
    stored = StoredReviews(settings, dataset)
    scores = Scores(review_results(stored, settings.selection, fixer, store), stored.controls, settings.seed)
    rows = tuple(
        StandingRow.of(name, share, is_control=name in {*stored.controls, *CONTROLS})
        for name in (*stored.reviewers, *CONTROLS)
        if (share := scores.of(name).on_shared_tasks) and share.of
    )
    return OracleStanding(oracle="tests", measures=f"{MEASURES} The agent is {fixer.name}.", rows=rows)


def _write_out(plan: Plan) -> Path:
    """For people to read: a grader that nobody reads may check what nobody asked for."""
    folder = plan.settings.dir / "oracles" / "tests" / plan.dataset.name
    with record_writer(folder / "tests.jsonl") as tests, record_writer(folder / "defects.jsonl") as fates:
        for row, suite in plan.store.suites():
            tests.write_all(SuppliedTest(task_id=row.task_id, **dict(test)) for test in suite.tests)
            start = {"format_version": FORMAT_VERSION, "task_id": row.task_id}
            fates.write_all(start | fate.model_dump(exclude={"tests"}) for fate in suite.fates)
    everyone = StoredReviews(plan.settings.replace(reviewer=()), plan.dataset)
    write_records(folder / "results.jsonl", review_results(everyone, None, plan.fixer.identity, plan.store))
    return folder
