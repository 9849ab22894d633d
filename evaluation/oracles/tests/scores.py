"""What became of each test, from stored results alone, and the measures of it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from mcr.evaluation.oracles.reviews import RowsOrReason, StoredReviews, change_requests, enter
from mcr.evaluation.oracles.tests.defects import CONTROLS, reviews_with_controls
from mcr.evaluation.oracles.tests.records import KINDS, Execution, Kind, Store, Suite, outcome_address, revision_address
from mcr.evaluation.runs.results import Case, Identity
from mcr.evaluation.scoring.measures import Ratio, rows
from mcr.evaluation.scoring.outcome_table import OutcomeRow, OutcomeTable, RunOutcomes, ScoredReview, TaskInfo, Totals
from mcr.evaluation.scoring.tables import counted, whole
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.reviews import Review
from mcr.settings.selection import Selection

UNION = "any reviewer"
_TESTS, _PASSED, _COMMENTS = rows("test"), rows("test", "passed"), rows("finding")
BY_KIND = {kind: Ratio(kind.title(), rows("test", "passed", marked=kind), rows("test", marked=kind)) for kind in KINDS}
MEASURES = {
    "pass_rate": Ratio("Pass rate", _PASSED, _TESTS),
    **{f"{kind}_pass_rate": measure for kind, measure in BY_KIND.items()},
    "comments_per_resolved": Ratio(
        "Comments / test resolved", _COMMENTS, _PASSED, unbounded=True, lower_is_better=True
    ),
}
COUNTS = {"passed": _PASSED, "tests": _TESTS, "comments": _COMMENTS}


def _achieved(sample: Totals) -> str:
    passed, tests, comments = map(sample.total, (_PASSED, _TESTS, _COMMENTS))
    return f"Its {counted(comments, 'comment')} led to fixes that pass {whole(passed)} of {counted(tests, 'test')}."


DECLARED: dict[str, Any] = {
    "oracle": "tests",
    "measures": MEASURES,
    "counts": COUNTS,
    "achieved": _achieved,
    "repeats_add_up": True,
    "found": _PASSED,
}


class TestResult(Record):
    defect_id: str
    kind: Kind
    outcome: Execution


class ReviewResult(Record):
    """One reviewer on one task: a line of results.jsonl."""

    format_version: FormatVersion = FORMAT_VERSION
    task_id: str
    pr: str
    reviewer: str
    repeat: int
    unscored: str | None = None  # This is the reason why it is unscored.
    failed: bool = False
    findings: int = 0
    changed_files: tuple[str, ...] = ()
    tests: tuple[TestResult, ...] = ()


def _suites(store: Store, selection: Selection | None) -> Iterator[tuple[Case, Suite]]:
    return ((Case(row), suite) for row, suite in store.suites(selection) if suite.tests or suite.unfinished)


def review_results(stored: StoredReviews, fixer: Identity, store: Store) -> Iterator[ReviewResult]:
    for case, suite in _suites(store, None):
        for reviewer, repeat, review in reviews_with_controls(stored, case):
            yield _result(case, suite, review, fixer, store).replace(reviewer=reviewer, repeat=repeat)


def _result(case: Case, suite: Suite, review: Review, fixer: Identity, store: Store) -> ReviewResult:
    result = ReviewResult(task_id=case.row.task_id, pr=case.row.pr, reviewer="", repeat=0)
    if not suite.tests:
        return result.replace(unscored="the task has no test yet")
    if review.status == "unscored":
        return result.replace(unscored=review.reason or "not reviewed")
    revision = store.revisions.get(revision_address(fixer, case, findings := change_requests(review)))
    if not revision or revision.error is not None:
        return result.replace(unscored=f"there is no revision yet{f': {revision.error}' if revision else ''}")
    tests = []
    for test in suite.tests:
        outcome = store.outcomes.get(outcome_address(case, suite, test, revision))
        if not outcome or outcome.status == "broken":
            return result.replace(unscored=outcome.output if outcome else "the tests have not run yet")
        tests.append(TestResult(defect_id=test.defect_id, kind=test.kind, outcome=outcome))
    failed, changed = review.status == "failed", tuple(revision.files)
    return result.replace(failed=failed, findings=len(findings), changed_files=changed, tests=tuple(tests))


def _decide(case: Case, suite: Suite, fixer: Identity, store: Store, review: Review) -> RowsOrReason:
    result = _result(case, suite, review, fixer, store)
    defects = {defect.defect_id: defect for defect in case.row.ground_truth.defects}
    asking = change_requests(review)
    return result.unscored or [
        *(OutcomeRow("finding", "comment", str(place)) for place, one in enumerate(review.findings) if one in asking),
        *(
            OutcomeRow(
                "test",
                "passed" if test.outcome.passed else "failed",
                test.defect_id,
                marks=frozenset([test.kind]),
                severity=defects[test.defect_id].severity or "unlabelled",
                category=defects[test.defect_id].taxonomy or "unlabelled",
            )
            for test in result.tests
        ),
    ]


def outcomes(stored: StoredReviews, selection: Selection, fixer: Identity, store: Store) -> OutcomeTable:
    runs = [RunOutcomes.of(run) for run in stored.runs]
    controls = [RunOutcomes(name, is_control=True) for name in CONTROLS]
    by_name, union, tasks = {run.name: run for run in runs + controls}, RunOutcomes(UNION, is_control=True), []
    for case, suite in _suites(store, selection):
        if stored.leaks(case.row):
            continue
        tasks.append(task := TaskInfo.of(case.row))
        repeats = defaultdict(list)
        for reviewer, _, review in reviews_with_controls(stored, case):
            repeats[reviewer].append(review)
        for reviewer, reviews in repeats.items():
            enter(by_name[reviewer], task.task_id, reviews, partial(_decide, case, suite, fixer, store))
        if firsts := [run.scored[task.task_id][0] for run in runs if task.task_id in run.scored and not run.is_control]:
            attempts = zip(*(filter(_TESTS, review.rows) for review in firsts), strict=True)
            union.add(task.task_id, [ScoredReview([max(of_test, key=_PASSED) for of_test in attempts])])
    return OutcomeTable(
        **DECLARED,
        meaning="The share of defects' tests that pass once a coding agent has revised the code from the findings "
        f"alone. The agent is {fixer.name}.",
        caveats=stored.caveats(selection),
        tasks=tasks,
        runs=runs,
        references=[*controls, union],
        scope=stored.scope,
        dataset=stored.dataset.label,
        dataset_hash=stored.dataset.manifest.hash,
    )
