"""`mcr evaluate --oracle tests`: write tests, revise the code from findings, run the tests."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mcr.calls.session import Calls
from mcr.datasets.versions import open_dataset
from mcr.evaluation.oracles.executable import model_fixer, writer
from mcr.evaluation.oracles.executable.bench import Workshop
from mcr.evaluation.oracles.executable.estimate import expect_calls
from mcr.evaluation.oracles.executable.plan import Plan
from mcr.evaluation.oracles.executable.records import Store, Suite
from mcr.evaluation.oracles.executable.revising import make_revisions, run_suites
from mcr.evaluation.oracles.executable.scores import Scores, trial_results
from mcr.evaluation.oracles.executable.suites import SuiteMaker
from mcr.evaluation.oracles.executable.summary import MEASURES, Funnel, TestsSummary
from mcr.evaluation.oracles.executable.supplied import SuppliedTest
from mcr.evaluation.oracles.executable.trials import CONTROLS, Field
from mcr.evaluation.oracles.standings import OracleStanding, StandingRow
from mcr.evaluation.results import Results
from mcr.evaluation.reviewers import run_name
from mcr.files import record_writer, write_records
from mcr.records.base import FORMAT_VERSION
from mcr.settings import Settings
from mcr.settings.selection import Selection


def evaluate(settings: Settings, calls: Calls) -> TestsSummary:
    plan = Plan.of(settings)
    results, names = Results(settings.workspace, plan.dataset), set(map(run_name, settings.reviewer))
    if settings.dry_run:
        stored = [run for run in results.runs() if not names or run.name in names]
        expect_calls(plan, Field(results, stored), len(names or stored), calls)
        return _bare_summary(plan, calls)
    entrants = Field(results, results.runs(map(run_name, settings.reviewer)))
    workshop = Workshop(settings, plan.code, plan.sandbox)
    with settings.workspace.lock("tests-oracle"):
        plan.store.save_fixer(plan.fixer.identity)
        SuiteMaker(plan, workshop).make(calls)
        make_revisions(plan, entrants, calls)
        run_suites(plan, entrants, workshop)
        folder = _write_out(plan, Field(results, results.runs()))
        return _scored(plan, entrants, _bare_summary(plan, calls).replace(folder=str(folder)))


def standing(settings: Settings) -> OracleStanding | None:
    dataset = open_dataset(settings.workspace, settings.dataset)
    store, results = Store(settings.workspace, dataset.manifest.hash), Results(settings.workspace, dataset)
    if not (fixer := store.fixer()):
        return None
    names = set(map(run_name, settings.reviewer))
    entrants = Field(results, [run for run in results.runs() if not names or run.name in names])
    scores = Scores(trial_results(dataset.rows(settings.selection), entrants, fixer, store), settings.seed)
    rates = {name: scores.of(name).common for name in (*(run.name for run in entrants.runs), *CONTROLS)}
    rows = tuple(
        StandingRow(
            reviewer=name,
            rate=rate.pass_rate,
            interval=rate.pass_rate_interval,
            count=rate.tests,
            is_control=name in CONTROLS,
        )
        for name, rate in rates.items()
        if rate.tests
    )
    return OracleStanding(oracle="tests", measures=f"{MEASURES} The agent is {fixer.name}.", rows=rows)


def _bare_summary(plan: Plan, calls: Calls) -> TestsSummary:
    return TestsSummary(
        dataset=plan.dataset.label,
        dataset_hash=plan.dataset.manifest.hash,
        fixer=plan.fixer.identity,
        writer=plan.writer.name if plan.writer else None,
        sandbox=plan.sandbox.kind,
        spend=calls.spend(writer.STAGE, model_fixer.STAGE),
    )


def _scored(plan: Plan, entrants: Field, summary: TestsSummary) -> TestsSummary:
    selection = plan.settings.selection
    results = trial_results(plan.dataset.rows(selection), entrants, plan.fixer.identity, plan.store)
    scores = Scores(results, plan.settings.seed)
    runs = [scores.of(run.name) for run in entrants.runs]
    fates = (fate for _, suite in _suites(plan, selection) for fate in suite.fates)
    problems = Counter(defect.detail for defect in fates if defect.detail)
    return summary.replace(
        funnel=Funnel.of(suite for _, suite in _suites(plan, selection)),
        runs=tuple(sorted(runs, key=lambda run: -(run.common.pass_rate or 0))),
        controls=tuple(map(scores.of, CONTROLS)),
        union=scores.union(run.name for run in entrants.runs if not run.reads_key),
        problems=dict((problems + scores.unscored_reasons).most_common(20)),
    )


def _suites(plan: Plan, selection: Selection | None = None) -> Iterator[tuple[str, Suite]]:
    return ((row.task_id, suite) for row in plan.dataset.rows(selection) if (suite := plan.store.suite(row.task_id)))


def _write_out(plan: Plan, everyone: Field) -> Path:
    """For people to read: a grader that nobody reads may check what nobody asked for."""
    folder = plan.settings.dir / "oracles" / "tests" / plan.dataset.name
    with record_writer(folder / "tests.jsonl") as tests, record_writer(folder / "defects.jsonl") as fates:
        for task_id, suite in _suites(plan):
            tests.write_all(SuppliedTest(task_id=task_id, **dict(test)) for test in suite.tests)
            fates.write_all({"format_version": FORMAT_VERSION, "task_id": task_id} | dict(fate) for fate in suite.fates)
    write_records(
        folder / "results.jsonl", trial_results(plan.dataset.rows(), everyone, plan.fixer.identity, plan.store)
    )
    return folder
