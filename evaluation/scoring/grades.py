"""Stored reviews and verdicts as outcomes. A failure of ours or of the judge leaves a task out."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from mcr.display.progress import progress
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.reviewers.baselines import last_round_threads
from mcr.evaluation.runs.results import Case, Identity, PairLabel, Results, Run, corrected, unjudged
from mcr.evaluation.scoring.outcomes import Key, Outcome, grade
from mcr.evaluation.scoring.rules import Rule
from mcr.records.labels import State
from mcr.records.reviews import Finding, Match, Review, Verdict
from mcr.records.tasks import DatasetRow
from mcr.settings import Settings

PARROT = "baseline:parrot"
NOT_REVIEWED = "not reviewed; run `mcr review`"
NOT_JUDGED = "not judged against this answer key; run `mcr judge`"
NOT_RULED = "no ruling on findings that match nothing; run `mcr judge --rule reviewbench --judge openai/NAME`"
_NO_VERDICT = Verdict()


class TaskInfo(NamedTuple):
    task_id: str
    pr: str
    language: str
    round: int
    control: bool
    title: str

    @classmethod
    def of(cls, row: DatasetRow) -> "TaskInfo":
        return cls(
            row.task_id, sys.intern(row.pr), row.language, row.round, row.ground_truth.control, row.pr_title or ""
        )


class Attempt(NamedTuple):
    """One repeat of one task. It has an outcome or else a reason to be unscored."""

    review: Review
    verdict: Verdict
    outcome: Outcome | None = None
    unscored: str | None = None


@dataclass
class GradedRun:
    """One run under one judge."""

    run: Run
    judge: Identity | None
    outcomes: dict[str, tuple[Outcome, ...]] = field(default_factory=dict)  # task id: one for each repeat
    missing: dict[str, str] = field(default_factory=dict)  # task id: why it has none
    notes: dict[str, set[str]] = field(default_factory=dict)  # task id: what its reviews noted, if anything
    failures: Counter[str] = field(default_factory=Counter)
    has_rulings: bool = False
    lacks_verdicts: bool = False

    def add(self, task_id: str, attempts: Sequence[Attempt]) -> None:
        if notes := {note for attempt in attempts for note in attempt.review.notes}:
            self.notes[task_id] = notes
        if reason := next((attempt.unscored for attempt in attempts if attempt.unscored), None):
            self.missing[task_id] = reason
            self.lacks_verdicts |= any(attempt.unscored and attempt.review.status == "ok" for attempt in attempts)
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
        return self.lacks_verdicts and not any(
            outcome.kinds and outcome.targets for repeats in self.outcomes.values() for outcome in repeats
        )


def _and_retry(cause: str, command: str) -> str:
    return f"{cause.rstrip('. ')}; `mcr {command}` tries again"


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
            return Attempt(Review(status="unscored"), _NO_VERDICT, unscored=NOT_REVIEWED)
        if review.status == "unscored":
            reason = _and_retry(review.reason or "the reviewer could not be asked", "review")
            return Attempt(review, _NO_VERDICT, unscored=reason)
        verdict = _NO_VERDICT
        if review.status == "ok" and review.findings:
            verdict = self._results.verdict(judge, row.task_id, review) if judge else verdict
            if verdict.judged not in self._unjudged:
                self._unjudged[verdict.judged] = unjudged(row, review, verdict)
            if self._unjudged[verdict.judged]:
                reason = _and_retry(f"no verdict: {verdict.error}", "judge") if verdict.error else NOT_JUDGED
                return Attempt(review, verdict, unscored=reason)
            verdict = corrected(verdict, review, self._labels)
        if verdict.rulings:
            rulings = verdict.rulings_on(row.change_key) if self._settings.rule == "reviewbench" else ()
            verdict = verdict.replace(rulings=rulings)
        key = Key.of(row.ground_truth, without=run.name) if self._settings.without_own else self.key
        return Attempt(review, verdict, grade(key, review, verdict))


@dataclass
class Grades:
    results: Results
    by_judge: list[list[GradedRun]]  # the first judge's give the headline figures
    parrots: list[GradedRun]  # for comparison, the stored run before the one from evidence
    tasks: list[TaskInfo] = field(default_factory=list)

    @property
    def runs(self) -> list[GradedRun]:
        return self.by_judge[0]

    @property
    def judges(self) -> list[Identity]:
        return [first.judge for first, *_ in self.by_judge if first.judge]


def read_grades(settings: Settings) -> Grades:
    """Grade all the chosen runs under each judge, in one pass over the dataset."""
    results = Results.open(settings)
    dataset, runs = results.dataset, results.chosen_runs(map(run_name, settings.reviewer))
    judges: Sequence[Identity | None] = results.chosen_judges(settings.judge) or [None]
    by_judge = [[GradedRun(run, judge) for run in runs] for judge in judges]
    unlisted = [GradedRun(run, judges[0]) for run in results.runs() if run.name == PARROT and run not in runs]
    stored_parrot = [graded for graded in by_judge[0] + unlisted if graded.run.name == PARROT]
    from_evidence = GradedRun(Run(reviewer=Identity(name=PARROT)), judge=None)
    grades = Grades(results, by_judge, [*stored_parrot, from_evidence])
    covering = [(graded, results.covered(graded.run)) for graded in chain(*by_judge, unlisted)]
    for row in progress(dataset.rows(settings.selection), "score", dataset.count(settings.selection)):
        grades.tasks.append(task := TaskInfo.of(row))
        grader = Grader(results, row, settings)
        for graded, covered in covering:
            if task.pr in covered:
                graded.add(task.task_id, grader.attempts(graded.run, graded.judge))
        if attempt := _parrot_from_evidence(row, grader.key):
            from_evidence.add(task.task_id, [attempt])
    return grades


def _parrot_from_evidence(row: DatasetRow, key: Key) -> Attempt | None:
    """With no judge: a thread matches the defects that cite it. None where the carried-over ones cite nothing."""
    carried = [defect for defect in row.ground_truth.defects if defect.state != State.NEW and not defect.source]
    if carried and not any(defect.comment_ids for defect in carried):
        return None
    threads = last_round_threads(row)
    review = Review(findings=tuple(Finding(title=thread.event_id, state=State.RESOLVED) for thread in threads))
    matches = [
        Match(finding=place, defect=entry.content_key)
        for place, thread in enumerate(threads)
        for entry in row.ground_truth.entries()
        if thread.comment_id in {str(comment) for comment in entry.comment_ids}
    ]
    verdict = Verdict(matches=tuple(matches))
    return Attempt(review, verdict, grade(key, review, verdict))
