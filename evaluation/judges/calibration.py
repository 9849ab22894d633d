"""Measuring a judge against another judge's stored verdicts, or against the corrections of an audit."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

from mcr.datasets.coverage import Coverage
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError, unknown
from mcr.evaluation.judges.agreement import Agreement, Confusion
from mcr.evaluation.judges.choice import JudgingSettings, as_stored, choose_judges
from mcr.evaluation.judges.jobs import (
    JudgeJob,
    ReviewedRound,
    has_earlier_prompt,
    judge_locks,
    refuse_to_mix_prompts,
    reviewed_rounds,
    run_jobs,
)
from mcr.evaluation.judges.model import STAGE
from mcr.evaluation.judges.offline import offline_notes
from mcr.evaluation.judges.protocol import INFERRED, Judge, is_recorded, wording
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.results import Identity, Results
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.records.base import Record
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow

AUDIT = "audit"
SHOWN_DISAGREEMENTS = 10
SHOWN_CHARACTERS = 300

_NO_LABELS = (
    "there is nothing to measure against: run `mcr import martian PATH --verdicts JUDGE`, "
    "correct verdicts in `mcr audit`, or run another judge with `mcr judge --judge NAME`"
)

Pair = tuple[int, str]  # A pair is a finding's index and an entry's content hash.


class NoLabels(McrError):
    pass


class Disagreement(Record):
    task_id: str
    reviewer: str
    defect: str
    finding: str
    judged_same: bool  # The label says the opposite.
    confidence: float | None = None
    reason: str  # The side that saw a match gave this reason.

    def markdown(self) -> str:
        side = "only the judge matches" if self.judged_same else "only the label matches"
        texts = {"defect": self.defect, "finding": self.finding, "reason": self.reason}
        lines = [f"  - {name}: {plain(text[:SHOWN_CHARACTERS])}" for name, text in texts.items() if text]
        return "\n".join([f"- {plain(self.task_id)}, {plain(self.reviewer)}: {side}", *lines])


class JudgeCalibration(Agreement, Summary):
    """The figures at the top are over all labelled pairs."""

    dataset: str
    covers: Coverage | None = None  # This is the part of the selection that has labels.
    judge: str
    against: str | None  # This is None where there are no labels.
    caveats: tuple[str, ...]
    reviews: int = 0
    unscored: int = 0  # The judge gave no verdict on this many reviews, which are left out.
    # This counts only the judge's surest finding for each defect, as Martian records them.
    surest_match: Agreement | None = None
    defect_found: Agreement | None = None  # This asks, for each defect in each review, whether any finding matches it.
    disagreements: tuple[Disagreement, ...] = ()
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.unscored else 0

    @classmethod
    def without_labels(cls, results: Results, judge: Judge, calls: Calls) -> Self:
        return cls(
            **dict(Confusion().agreement()),
            dataset=results.dataset.label,
            judge=judge.identity.name,
            against=None,
            caveats=offline_notes([judge.identity]),
            spend=calls.spend(STAGE),
        )

    def markdown(self) -> str:
        covers = self.covers.sentence if self.covers else None
        return paragraphs(*self.sections(), covers, *self.caveats, self.spend.markdown())

    def sections(self) -> list[str | None]:
        if self.against is None:
            return [f"{plain(self.judge)} on {self.dataset}. For its kappa, {_NO_LABELS}."]
        views = {"all pairs": self, "surest match only": self.surest_match, "defect found or not": self.defect_found}
        rows = [
            (name, view.pairs, view.kappa, _range(view), view.precision, view.recall, view.tp, view.fp, view.fn)
            for name, view in views.items()
            if view and view.pairs
        ]
        shown = self.disagreements[:SHOWN_DISAGREEMENTS]
        return [
            f"{plain(self.judge)} against {plain(self.against)} on {self.dataset}. "
            f"Reviews: {self.reviews}, of which unscored and left out: {self.unscored}.",
            table(["", "count", "kappa", "95% interval", "precision", "recall", "tp", "fp", "fn"], rows)
            if rows
            else None,
            None if self.against == AUDIT else "This is agreement with another automatic judge, not with people.",
            f"Disagreements ({len(shown)} of {len(self.disagreements)}; --json lists all):" if shown else None,
            "\n".join(each.markdown() for each in shown),
        ]


def _range(view: Agreement) -> str | None:
    return "{:.3f} to {:.3f}".format(*view.kappa_interval) if view.kappa_interval else None


class _PairTruth(NamedTuple):
    same: bool
    reason: str = ""


class _LabelledReview(NamedTuple):
    """The labels on one review."""

    pr: str
    task_id: str
    reviewer: str
    labels: dict[Pair, _PairTruth]


def measured_judge(settings: JudgingSettings, results: Results) -> Judge:
    """Its verdicts are stored, but it is not registered: `mcr score` goes on using the judge that it did."""
    if len(settings.judge) > 1:
        raise McrError("measure one judge at a time: give --judge once")
    stored = results.judges()
    [judge] = choose_judges(settings, stored if settings.judge else [each for each in stored if not is_recorded(each)])
    return as_stored(judge, results, settings.redo)


def measure_agreement(
    settings: JudgingSettings,
    results: Results,
    judge: Judge,
    calls: Calls,
    against: str | None,
    redo: Callable[[Path, Calls], object],
) -> JudgeCalibration:
    """`redo` is the command with --redo, to be quoted."""
    reference = _reference(results, judge.identity.name, against)

    def jobs() -> Iterator[tuple[_LabelledReview, JudgeJob]]:
        for labelled, reviewed in _labelled_reviews(results, reference, settings):
            yield labelled, JudgeJob.of(results, judge, reviewed)

    if has_earlier_prompt(judge):
        refuse_to_mix_prompts((job for _, job in jobs()), calls, redo)
    every_pair, surest_match, defect_found = Confusion(), Confusion(), Confusion()
    disagreements: list[Disagreement] = []
    reviews = unscored = 0
    with judge_locks(settings.workspace, [judge.identity.name]):
        for labelled, job in run_jobs(jobs(), results, calls):
            reviews += 1
            unscored += not job.done
            if job.done:
                _count(labelled, job, every_pair, surest_match, defect_found)
                disagreements += _disagreements(labelled, job)
    if not reviews:
        raise McrError(f"{reference.name if reference else 'the audit'} has no verdict on the chosen reviews")
    return JudgeCalibration(
        **dict(every_pair.agreement()),
        covers=results.dataset.coverage(settings.selection),
        dataset=results.dataset.label,
        judge=judge.identity.name,
        against=reference.name if reference else AUDIT,
        caveats=offline_notes(filter(None, [judge.identity, reference])),
        reviews=reviews,
        unscored=unscored,
        surest_match=surest_match.agreement() if reference and is_recorded(reference) else None,
        defect_found=defect_found.agreement() if reference else None,
        disagreements=sorted(disagreements, key=lambda each: (each.task_id, each.reviewer, each.defect, each.finding)),
        spend=calls.spend(STAGE),
    )


def _reference(results: Results, measured: str, against: str | None) -> Identity | None:
    """Returns the judge to measure against, or None to measure against the audit."""
    others = {judge.name: judge for judge in results.judges() if judge.name != measured}
    choices: dict[str, Identity | None] = {**others, **({AUDIT: None} if next(results.pair_labels(), None) else {})}
    if not choices:
        raise NoLabels(_NO_LABELS)
    if against and against not in choices:
        against = next((name for name in choices if name.lower() == against.lower()), against)
    if against and against not in choices:
        raise McrError(f"--against: {unknown('set of verdicts', against, choices)}")
    preferred = [name for name, judge in choices.items() if judge is None or is_recorded(judge)] or list(choices)
    if not against and len(preferred) > 1:
        raise McrError(f"choose the labels with --against: {', '.join(choices)}")
    return choices[against or preferred[0]]


def _labelled_reviews(
    results: Results, reference: Identity | None, settings: JudgingSettings
) -> Iterator[tuple[_LabelledReview, ReviewedRound]]:
    seen: set[tuple[str, str, str]] = set()  # An audit's label counts once, however many reviews hold its finding.
    runs = results.chosen_runs(map(run_name, settings.reviewer))
    for reviewed in reviewed_rounds(results, runs, settings.selection):
        row, review = reviewed.row, reviewed.review
        if not review:
            continue
        labels = _recorded(results, reference, row, review) if reference else {}
        defect_hashes = {entry.content_hash for entry in row.ground_truth.entries()}
        places = {finding.content_hash: place for place, finding in enumerate(review.findings)}
        for label in results.pair_labels(row.task_id):
            pair = _, finding, defect = row.task_id, label.finding.content_hash, label.defect.content_hash
            if finding in places and defect in defect_hashes and (reference or pair not in seen):
                seen.add(pair)
                labels[places[finding], defect] = _PairTruth(label.same, "Corrected in an audit.")
        if labels:
            yield _LabelledReview(row.pr, row.task_id, reviewed.run.name, labels), reviewed


def _recorded(results: Results, judge: Identity, row: DatasetRow, review: Review) -> dict[Pair, _PairTruth]:
    verdict = results.verdict(judge, row.task_id, review)
    reasons = {(match.finding, match.defect): match.reason for match in verdict.matches}
    defect_hashes = [entry.content_hash for entry in row.ground_truth.entries() if entry.content_hash in verdict.judged]
    pairs = [(place, defect_hash) for defect_hash in defect_hashes for place in range(len(review.findings))]
    return {pair: _PairTruth(pair in reasons, reasons.get(pair, "")) for pair in pairs if reasons.get(pair) != INFERRED}


def _count(
    labelled: _LabelledReview, job: JudgeJob, every_pair: Confusion, surest_match: Confusion, found: Confusion
) -> None:
    matches = sorted(job.verdict.matches, key=lambda match: (match.confidence, -match.finding))
    pairs = {(match.finding, match.defect) for match in matches}
    surest = {match.defect: match.finding for match in matches}
    for (place, defect_hash), label in labelled.labels.items():
        every_pair.add(labelled.pr, (place, defect_hash) in pairs, label.same)
        surest_match.add(labelled.pr, surest.get(defect_hash) == place, label.same)
    labelled_found = {defect_hash for (_, defect_hash), label in labelled.labels.items() if label.same}
    for defect_hash in {defect_hash for _, defect_hash in labelled.labels}:
        found.add(labelled.pr, defect_hash in surest, defect_hash in labelled_found)


def _disagreements(labelled: _LabelledReview, job: JudgeJob) -> Iterator[Disagreement]:
    matches = {(match.finding, match.defect): match for match in job.verdict.matches}
    for (place, defect_hash), label in labelled.labels.items():
        if bool(match := matches.get((place, defect_hash))) != label.same:
            yield Disagreement(
                task_id=labelled.task_id,
                reviewer=labelled.reviewer,
                defect=wording(job.entries[defect_hash]),
                finding=wording(job.review.findings[place]),
                judged_same=not label.same,
                confidence=match.confidence if match else None,
                reason=match.reason if match else label.reason,
            )
