"""Pass rates, from stored results alone."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from mcr.evaluation.oracles.executable.records import KINDS, Kind, Outcome, Store, Suite, outcome_key, revision_key
from mcr.evaluation.oracles.executable.trials import Field, Trial
from mcr.evaluation.results import Case, Identity
from mcr.evaluation.scoring.intervals import ratio_interval
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.tasks import DatasetRow


class TestResult(Record):
    defect_id: str
    kind: Kind
    outcome: Outcome


class TrialResult(Record):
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


class PassRate(Record):
    pass_rate: float | None
    pass_rate_interval: tuple[float, float] | None
    passed: int
    tests: int


class RunScore(PassRate):
    reviewer: str
    by_kind: dict[Kind, PassRate]
    common: PassRate  # on the tasks that were scored for all
    comments: int
    comments_per_resolved: float | None
    tasks: int  # those scored
    unscored: int
    failed: int


def trial_results(rows: Iterable[DatasetRow], entrants: Field, fixer: Identity, store: Store) -> Iterator[TrialResult]:
    for row in rows:
        if (suite := store.suite(row.task_id)) and (suite.tests or suite.unfinished):
            case = Case(row)
            yield from (_result(case, suite, trial, fixer, store) for trial in entrants.trials(case))


def _result(case: Case, suite: Suite, trial: Trial, fixer: Identity, store: Store) -> TrialResult:
    result = TrialResult(task_id=case.row.task_id, pr=case.row.pr, reviewer=trial.reviewer, repeat=trial.repeat)
    if not suite.tests:
        return result.replace(unscored="the task has no test yet")
    if trial.findings is None:
        return result.replace(unscored="there is no review yet")
    revision = store.revisions.get(revision_key(fixer, case, trial.findings))
    if not revision or revision.error is not None:
        return result.replace(unscored=f"there is no revision yet{f': {revision.error}' if revision else ''}")
    tests = []
    for test in suite.tests:
        outcome = store.outcomes.get(outcome_key(case, suite, test, revision))
        if not outcome or outcome.status == "broken":
            return result.replace(unscored=outcome.output if outcome else "the tests have not run yet")
        tests.append(TestResult(defect_id=test.defect_id, kind=test.kind, outcome=outcome))
    changed = tuple(revision.files)
    return result.replace(failed=trial.failed, findings=len(trial.findings), changed_files=changed, tests=tuple(tests))


@dataclass
class _TaskCount:
    """One reviewer on one task, over its repeats."""

    pr: str
    unscored: bool = False
    failed: bool = False
    comments: int = 0
    tests: list[tuple[Kind, bool]] = field(default_factory=list)
    first_repeat: list[tuple[Kind, bool]] = field(default_factory=list)


class Scores:
    def __init__(self, results: Iterable[TrialResult], seed: int) -> None:
        self._seed = seed
        self._counts: dict[str, dict[str, _TaskCount]] = defaultdict(dict)
        self.unscored_reasons: Counter[str] = Counter()
        for result in results:
            count = self._counts[result.reviewer].setdefault(result.task_id, _TaskCount(result.pr))
            tests = [(test.kind, test.outcome.status == "passed") for test in result.tests]
            count.tests += tests
            count.first_repeat = count.first_repeat or tests
            count.comments += result.findings
            count.failed |= result.failed
            count.unscored |= result.unscored is not None
            self.unscored_reasons.update([result.unscored] if result.unscored else [])
        scored = [set(tasks) for reviewer in self._counts if (tasks := self._scored(reviewer))]
        self._common = set.intersection(*scored) if scored else set()

    def of(self, reviewer: str) -> RunScore:
        scored = self._scored(reviewer)
        counts = scored.values()
        overall, comments = self._rate(counts), sum(count.comments for count in counts)
        return RunScore(
            **dict(overall),
            reviewer=reviewer,
            by_kind={kind: self._rate(counts, [kind]) for kind in KINDS},
            common=self._rate([count for task, count in scored.items() if task in self._common]),
            comments=comments,
            comments_per_resolved=comments / overall.passed if overall.passed else None,
            tasks=len(scored),
            unscored=len(self._counts.get(reviewer, ())) - len(scored),
            failed=sum(count.failed for count in counts),
        )

    def union(self, reviewers: Iterable[str]) -> PassRate:
        """The tests that any of them resolved, on its first repeat, in the common tasks."""
        entrants = [scored for reviewer in reviewers if (scored := self._scored(reviewer))]
        counts = []
        for task in sorted(self._common) if entrants else ():
            each = zip(*(scored[task].first_repeat for scored in entrants), strict=True)
            tests = [(test[0][0], any(passed for _, passed in test)) for test in each]
            counts.append(_TaskCount(entrants[0][task].pr, tests=tests))
        return self._rate(counts)

    def _scored(self, reviewer: str) -> dict[str, _TaskCount]:
        return {task: count for task, count in self._counts.get(reviewer, {}).items() if not count.unscored}

    def _rate(self, counts: Iterable[_TaskCount], kinds: Collection[Kind] = KINDS) -> PassRate:
        by_pull: dict[str, list[bool]] = defaultdict(list)
        for count in counts:
            by_pull[count.pr] += [passed for kind, passed in count.tests if kind in kinds]
        pulls = [by_pull[pr] for pr in sorted(by_pull)]
        passed, tests = [sum(pull) for pull in pulls], [len(pull) for pull in pulls]
        return PassRate(
            pass_rate=sum(passed) / sum(tests) if any(tests) else None,
            pass_rate_interval=ratio_interval(passed, tests, self._seed),
            passed=sum(passed),
            tests=sum(tests),
        )
