"""A run's stored reviews and verdicts as a sheet of outcomes. A failure of ours or of the judge leaves a task out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mcr.evaluation.results import Case, Identity, PairLabel, Results, Run, corrected, unjudged
from mcr.evaluation.scoring.outcomes import Key, Outcome, grade
from mcr.evaluation.scoring.rules import Rule
from mcr.records.reviews import Review, Verdict
from mcr.records.tasks import DatasetRow
from mcr.settings import Settings

NOT_REVIEWED = "not reviewed; run `mcr review`"
REVIEW_INTERRUPTED = "the reviewer could not be asked; run `mcr review` again"
NOT_JUDGED = "not judged against this answer key; run `mcr judge`"
JUDGE_FAILED = "the judge gave no usable verdict; run `mcr judge` again"
NOT_RULED = "no ruling on findings that match nothing; run `mcr judge --rule reviewbench --judge openai/NAME`"


class TaskInfo(NamedTuple):
    task_id: str
    pr: str
    language: str
    round: int
    control: bool
    title: str

    @classmethod
    def of(cls, row: DatasetRow) -> "TaskInfo":
        return cls(row.task_id, row.pr, row.language, row.round, row.ground_truth.control, row.pr_title or "")


class Attempt(NamedTuple):
    """One repeat of one task. It has an outcome or else a reason to be unscored."""

    review: Review
    verdict: Verdict
    outcome: Outcome | None = None
    unscored: str | None = None


@dataclass
class Sheet:
    """One run under one judge."""

    run: Run
    judge: Identity | None
    outcomes: dict[str, tuple[Outcome, ...]] = field(default_factory=dict)  # task id: one for each repeat
    missing: dict[str, str] = field(default_factory=dict)  # task id: why it has none
    notes: dict[str, set[str]] = field(default_factory=dict)  # task id: what its reviews noted, if anything
    failures: Counter[str] = field(default_factory=Counter)
    has_rulings: bool = False

    def add(self, task_id: str, attempts: Sequence[Attempt]) -> None:
        if notes := {note for attempt in attempts for note in attempt.review.notes}:
            self.notes[task_id] = notes
        if reason := next((attempt.unscored for attempt in attempts if attempt.unscored), None):
            self.missing[task_id] = reason
            return
        self.outcomes[task_id] = tuple(attempt.outcome for attempt in attempts if attempt.outcome)
        self.has_rulings |= any(attempt.verdict.rulings for attempt in attempts)
        failed = [attempt.review for attempt in attempts if attempt.review.status == "failed"]
        self.failures.update(review.reason or "no reason given" for review in failed[:1])

    def unscored(self, rule: Rule) -> dict[str, str]:
        if not rule.needs_rulings:
            return self.missing
        unruled = [task for task, repeats in self.outcomes.items() if any(outcome.unruled for outcome in repeats)]
        # If none was ever asked for, the tasks that need none are the flawless ones, which would flatter the run.
        return self.missing | dict.fromkeys(self.outcomes if unruled and not self.has_rulings else unruled, NOT_RULED)

    def scored(self, rule: Rule) -> set[str]:
        return self.outcomes.keys() - self.unscored(rule).keys()

    @property
    def awaits_judge(self) -> bool:
        """This judge has given it no verdict, so all that is scored is its reviews without findings."""
        waiting = not {NOT_JUDGED, JUDGE_FAILED}.isdisjoint(self.missing.values())
        return waiting and not any(
            outcome.kinds and outcome.targets for repeats in self.outcomes.values() for outcome in repeats
        )


class Grader:
    """Grades runs on one row."""

    def __init__(self, results: Results, row: DatasetRow, settings: Settings) -> None:
        self._results, self._case, self._settings = results, Case(row), settings
        self._labels: list[PairLabel] = list(results.pair_labels(row.task_id))
        self._unjudged: dict[tuple[str, ...], set[str]] = {}  # most verdicts on a row have judged the same entries
        self.key = Key.of(row.ground_truth)

    def attempts(self, run: Run, judge: Identity | None) -> list[Attempt]:
        return [self._attempt(run, judge, repeat) for repeat in range(run.repeats)]

    def _attempt(self, run: Run, judge: Identity | None, repeat: int) -> Attempt:
        row = self._case.row
        review = self._results.review(run, self._case, repeat)
        if review is None:
            return Attempt(Review(status="unscored"), Verdict(), unscored=NOT_REVIEWED)
        if review.status == "unscored":
            return Attempt(review, Verdict(), unscored=REVIEW_INTERRUPTED)
        verdict = Verdict()
        if review.status == "ok" and review.findings:
            verdict = self._results.verdict(judge, row.task_id, review) if judge else verdict
            if verdict.judged not in self._unjudged:
                self._unjudged[verdict.judged] = unjudged(row, review, verdict)
            if self._unjudged[verdict.judged]:
                return Attempt(review, verdict, unscored=JUDGE_FAILED if verdict.error else NOT_JUDGED)
            verdict = corrected(verdict, review, self._labels)
        if self._settings.rule != "reviewbench" and verdict.rulings:
            verdict = verdict.replace(rulings=())
        key = self.key.without(run.name) if self._settings.without_own else self.key
        return Attempt(review, verdict, grade(key, review, verdict))
