"""The stored reviews that an oracle scores, and their way into an outcome table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import filterfalse
from typing import Any

from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import open_dataset
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.results import Case, Results, Run
from mcr.evaluation.runs.snapshots import by_snapshot, moved_notices, named_runs
from mcr.evaluation.scoring.outcome_table import (
    Expense,
    OutcomeRow,
    OutcomeTable,
    RunOutcomes,
    Scope,
    ScoredReview,
    TaskInfo,
)
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.labels.checks.stage import leak_notice
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review
from mcr.records.tasks import DatasetRow
from mcr.settings.selection import Selection

_MISSING = Review(status="unscored", reason="there is no review yet; `mcr status` says what to run")

RowsOrReason = Iterable[OutcomeRow] | str  # This is the rows of one review, or the reason why it is unscored.


def change_requests(review: Review) -> list[Finding]:
    """Returns the findings that ask for a change. One that reports a problem as gone asks for none."""
    return [finding for finding in review.findings if finding.state not in (State.RESOLVED, State.NOT_PRESENT)]


class StoredReviews:
    """The stored reviews of the reviewers that the settings name, or else of all reviewers."""

    def __init__(self, settings: ScoringSettings, dataset: Dataset) -> None:
        self.dataset, self._results = dataset, Results(settings.workspace, dataset)
        self.scope = Scope.of(settings, dataset)
        self._named = [run_name(spec) for spec in settings.reviewer]

    @cached_property
    def runs(self) -> list[Run]:
        """The runs are read on first use, since a command is checked before its reviewers have run."""
        return by_snapshot(self._results, named_runs(self._results, self._named))

    @cached_property
    def _covered(self) -> dict[str, set[str]]:
        return {run.name: self._results.covered(run) for run in self.runs}

    def leaks(self, row: DatasetRow) -> bool:
        """A task that leaks has no score.

        `dataset` keeps it all the same, because the earlier rounds are judged by its change.
        """
        return row.task_id in self._results.dataset.leaking

    def caveats(self, selection: Selection) -> list[str]:
        leaks = leak_notice(len(self._results.dataset.left_out(selection)))
        return [*filter(None, [leaks]), *moved_notices(self.runs)]

    def of(self, case: Case) -> Iterator[tuple[str, int, Review]]:
        """Yields (reviewer, repeat, review)."""
        return ((name, *numbered) for name, reviews in self.by_run(case) for numbered in enumerate(reviews))

    def by_run(self, case: Case) -> Iterator[tuple[str, list[Review]]]:
        """Each run that was asked, with a review for each repeat."""
        for run in (run for run in self.runs if case.row.pr in self._covered[run.name] and not self.leaks(case.row)):
            if not run.has(case.row.task_id):
                continue
            yield run.name, [self._results.review(run, case, repeat) or _MISSING for repeat in range(run.repeats)]


def enter(run: RunOutcomes, task_id: str, reviews: Sequence[Review], decide: Callable[[Review], RowsOrReason]) -> None:
    """Enter the repeats of one task. If any is unscored, so is the task."""
    decided = [one.reason or "not reviewed" if one.status == "unscored" else decide(one) for one in reviews]
    if reason := next((each for each in decided if isinstance(each, str)), None):
        run.leave_out(task_id, reason, reviewed=any(review is not _MISSING for review in reviews))
        return
    repeats = [
        ScoredReview(list(rows), review.status == "failed", Expense.of(review.usage))
        for review, rows in zip(reviews, decided, strict=True)
        if not isinstance(rows, str)
    ]
    run.add(task_id, repeats)


def outcome_table(
    settings: ScoringSettings, decide: Callable[[DatasetRow, Review], RowsOrReason], **declared: Any
) -> OutcomeTable:
    """Builds the table of an oracle that decides each review on its own.

    `declared` holds `oracle`, `meaning` and `measures`.
    """
    stored = StoredReviews(settings, dataset := open_dataset(settings.workspace, settings.dataset))
    runs, tasks = {run.name: RunOutcomes.of(run) for run in stored.runs}, []
    declared["caveats"] = [*declared.get("caveats", ()), *stored.caveats(settings.selection)]
    for row in filterfalse(stored.leaks, dataset.rows(settings.selection)):
        tasks.append(TaskInfo.of(row))
        for name, reviews in stored.by_run(Case(row)):
            enter(runs[name], row.task_id, reviews, partial(decide, row))
    return OutcomeTable(
        tasks=tasks,
        runs=list(runs.values()),
        dataset=dataset.label,
        dataset_hash=dataset.manifest.hash,
        scope=stored.scope,
        **declared,
    )
