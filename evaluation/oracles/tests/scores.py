"""Pass rates, from stored results alone."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from mcr.evaluation.oracles.rates import Counted, OracleRun, Rates, share
from mcr.evaluation.oracles.reviews import StoredReviews, requests
from mcr.evaluation.oracles.tests.defects import CONTROLS, reviews_with_controls
from mcr.evaluation.oracles.tests.records import KINDS, Kind, Outcome, Store, Suite, outcome_key, revision_key
from mcr.evaluation.runs.results import Case, Identity
from mcr.evaluation.scoring.samples import Share
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.reviews import Review
from mcr.settings.selection import Selection


class TestResult(Record):
    defect_id: str
    kind: Kind
    outcome: Outcome


class ReviewResult(Record):
    """One reviewer on one task: a line of results.jsonl."""

    format_version: FormatVersion = FORMAT_VERSION
    task_id: str
    pr: str
    reviewer: str
    repeat: int
    unscored: str | None = None  # the reason
    failed: bool = False
    findings: int = 0
    changed_files: tuple[str, ...] = ()
    tests: tuple[TestResult, ...] = ()

    def counted(self) -> Counted:
        counts = Counter() if self.unscored else Counter(comments=self.findings, tests=len(self.tests))
        for test in self.tests:
            counts.update([test.kind, "passed", f"passed {test.kind}"] if test.outcome.passed else [test.kind])
        return Counted(self.reviewer, self.pr, self.task_id, counts, self.failed, self.unscored)


class TestsRun(OracleRun):
    pass_rate: float | None
    passed: int
    tests: int
    by_kind: dict[Kind, Share]
    comments: int
    comments_per_resolved: float | None


def review_results(
    stored: StoredReviews, selection: Selection | None, fixer: Identity, store: Store
) -> Iterator[ReviewResult]:
    for row, suite in store.suites(selection):
        if suite.tests or suite.unfinished:
            for reviewer, repeat, review in reviews_with_controls(stored, case := Case(row)):
                result = ReviewResult(task_id=row.task_id, pr=row.pr, reviewer=reviewer, repeat=repeat)
                yield _filled_in(result, case, suite, review, fixer, store)


def _filled_in(
    result: ReviewResult, case: Case, suite: Suite, review: Review, fixer: Identity, store: Store
) -> ReviewResult:
    if not suite.tests:
        return result.replace(unscored="the task has no test yet")
    if review.status == "unscored":
        return result.replace(unscored=review.reason or "not reviewed")
    revision = store.revisions.get(revision_key(fixer, case, findings := requests(review)))
    if not revision or revision.error is not None:
        return result.replace(unscored=f"there is no revision yet{f': {revision.error}' if revision else ''}")
    tests = []
    for test in suite.tests:
        outcome = store.outcomes.get(outcome_key(case, suite, test, revision))
        if not outcome or outcome.status == "broken":
            return result.replace(unscored=outcome.output if outcome else "the tests have not run yet")
        tests.append(TestResult(defect_id=test.defect_id, kind=test.kind, outcome=outcome))
    failed, changed = review.status == "failed", tuple(revision.files)
    return result.replace(failed=failed, findings=len(findings), changed_files=changed, tests=tuple(tests))


class Scores:
    def __init__(self, results: Iterable[ReviewResult], controls: set[str], seed: int) -> None:
        counted: list[Counted] = []
        unions: list[Counted] = []
        for _, group in groupby(results, lambda result: result.task_id):
            of_task = list(group)
            counted += [result.counted() for result in of_task]
            unions += _union([result for result in of_task if result.reviewer not in {*controls, *CONTROLS}])
        self._rates = Rates(counted, seed)
        self.union = share((each for each in unions if each.task in self._rates.shared_tasks), "passed", "tests", seed)

    def of(self, reviewer: str) -> TestsRun:
        rates = self._rates
        passed, tests, comments = (rates.total(reviewer, name) for name in ("passed", "tests", "comments"))
        return TestsRun(
            **rates.run_fields(reviewer, "passed", "tests"),
            pass_rate=passed / tests if tests else None,
            passed=passed,
            tests=tests,
            by_kind={kind: rates.share(reviewer, f"passed {kind}", kind) for kind in KINDS},
            comments=comments,
            comments_per_resolved=comments / passed if passed else None,
        )


def _union(of_task: list[ReviewResult]) -> Iterator[Counted]:
    """The tests that any reviewer resolved on its first repeat; nothing where none was scored."""
    if scored := [result.tests for result in of_task if result.tests and not result.repeat]:
        resolved = [any(each.outcome.passed for each in test) for test in zip(*scored, strict=True)]
        yield Counted("", of_task[0].pr, of_task[0].task_id, {"passed": sum(resolved), "tests": len(resolved)})
