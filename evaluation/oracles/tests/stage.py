"""`mcr evaluate --oracle tests`: write tests, revise the code from findings, run the tests."""

from collections import Counter
from pathlib import Path

from mcr.datasets.versions import open_dataset
from mcr.evaluation.oracles.reviews import StoredReviews
from mcr.evaluation.oracles.tests import model_fixer, writer
from mcr.evaluation.oracles.tests.defects import CONTROLS
from mcr.evaluation.oracles.tests.plan import Plan
from mcr.evaluation.oracles.tests.records import Store
from mcr.evaluation.oracles.tests.revising import make_revisions, missing_revisions, run_suites
from mcr.evaluation.oracles.tests.scores import BY_KIND, UNION, outcomes, review_results
from mcr.evaluation.oracles.tests.settings import TestsSettings
from mcr.evaluation.oracles.tests.suites import SuiteMaker
from mcr.evaluation.oracles.tests.summary import DefectFunnel, TestsRun, TestsSummary
from mcr.evaluation.oracles.tests.supplied import SuppliedTest
from mcr.evaluation.runs.redo import EarlierPrompt
from mcr.evaluation.scoring.outcome_table import OutcomeTable
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.models.session import Calls
from mcr.records.base import FORMAT_VERSION
from mcr.storage.files import record_writer, write_records


def evaluate(settings: TestsSettings, calls: Calls) -> TestsSummary:
    return carry_out(Plan.of(settings), calls)


def carry_out(plan: Plan, calls: Calls) -> TestsSummary:
    settings, stored, fixer = plan.settings, plan.stored, plan.fixer_version
    with settings.workspace.lock("tests-oracle"):
        _refuse_to_mix_prompts(plan, calls)
        plan.store.save_fixer(fixer)
        SuiteMaker(plan).make(calls)
        _refuse_to_mix_prompts(plan, calls)  # New tests can need new revisions.
        make_revisions(plan, calls)
        run_suites(plan, calls)
        ranking = Ranking(outcomes(stored, settings.selection, fixer, plan.store))
        fates = (defect for _, suite in plan.store.suites(settings.selection) for defect in suite.fates)
        return TestsSummary.of(
            ranking,
            fixer=fixer,
            writer=plan.writer.name if plan.writer else None,
            sandbox=plan.sandbox.kind,
            funnel=DefectFunnel.of(suite for _, suite in plan.store.suites(settings.selection)),
            runs=[_run(ranking, sample) for sample in ranking.samples],
            controls=[_run(ranking, sample) for sample in ranking.references if sample.name in CONTROLS],
            union=next(one.share(ranking.table.headline) for one in ranking.references if one.name == UNION),
            problems=dict(Counter(defect.detail for defect in fates if defect.detail).most_common(20)),
            folder=str(_write_out(plan)),
            spend=calls.spend(writer.STAGE, model_fixer.STAGE),
        )


def _refuse_to_mix_prompts(plan: Plan, calls: Calls) -> None:
    if plan.has_earlier_prompt and (needed := sum(1 for _ in missing_revisions(plan))):
        redo = calls.quote(lambda copy, counting: evaluate(plan.settings.replace(dir=copy, redo=True), counting))
        starts = "" if plan.fixer_version.model else ", and a run of the fixer for each review"
        raise EarlierPrompt(f"The fixer {plan.fixer_version.name}", needed, redo, starts)


def _run(ranking: Ranking, sample: Sample) -> TestsRun:
    return TestsRun.of(
        ranking, sample, by_kind={kind: ranking.own[sample.name].share(BY_KIND[kind]) for kind in BY_KIND}
    )


def stored_outcomes(settings: ScoringSettings) -> OutcomeTable | None:
    """The outcomes are those of the fixer that last ran on this dataset."""
    dataset = open_dataset(settings.workspace, settings.dataset)
    store = Store(settings.workspace, dataset)
    fixer = store.fixer()
    return outcomes(StoredReviews(settings, dataset), settings.selection, fixer, store) if fixer else None


def _write_out(plan: Plan) -> Path:
    """Writes the tests out for people to read, since a test that nobody reads may check what nobody asked for."""
    folder = plan.settings.dir / "oracles" / "tests" / plan.dataset.name
    with record_writer(folder / "tests.jsonl") as tests, record_writer(folder / "defects.jsonl") as fates:
        for row, suite in plan.store.suites():
            tests.write_all(SuppliedTest(task_id=row.task_id, **dict(test)) for test in suite.tests)
            start = {"format_version": FORMAT_VERSION, "task_id": row.task_id}
            fates.write_all(start | fate.model_dump(exclude={"tests"}) for fate in suite.fates)
    everyone = StoredReviews(plan.settings.replace(reviewer=()), plan.dataset)
    write_records(folder / "results.jsonl", review_results(everyone, plan.fixer_version, plan.store))
    return folder
