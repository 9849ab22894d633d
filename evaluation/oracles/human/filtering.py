"""Figures for choosing which findings to post: the precision of each rule, and scores over a confidence threshold."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

from mcr.evaluation.intervals import Interval
from mcr.evaluation.oracles.human import whole_pr
from mcr.evaluation.oracles.human.grades import GradedRun
from mcr.evaluation.oracles.human.grading import FINDING
from mcr.evaluation.oracles.human.noise import HITS
from mcr.evaluation.scoring.measures import PerPull, Ratio, rows
from mcr.evaluation.scoring.samples import Sample, Share
from mcr.evaluation.scoring.tables import Cell, FigureTable, Row, count_cell, fixed, rate_cell
from mcr.records.base import Record

MOST_RULES_SHOWN = 25  # The limit is for each reviewer.

_OF_FINDINGS = Ratio("Precision", HITS, lambda row: row.subject == FINDING and row.outcome != "disputed")
_FINDINGS = PerPull("Findings / PR", rows(FINDING), skip_failed=True)


class AtThreshold(Record):
    """The figures that a run would have if it had kept back each finding with a lower confidence."""

    threshold: float
    score: float | None  # This is the measure that ranks.
    precision: float | None
    recall: float | None  # Over whole pull requests, this is the share of defects caught.
    comments_per_pr: float | None  # Round by round, this counts findings.
    intervals: dict[str, Interval | None]

    @classmethod
    def of(cls, threshold: float, sample: Sample) -> Self:
        declared = sample.table.measures
        measures = {
            "score": sample.table.headline,
            "precision": declared["precision"],
            "recall": declared.get("caught") or declared["recall"],
            "comments_per_pr": declared.get("comments_per_pr", _FINDINGS),
        }
        shares = sample.shares(measures)
        rates, intervals = ({name: getattr(one, part) for name, one in shares.items()} for part in ("rate", "interval"))
        return cls(threshold=threshold, intervals=intervals, **rates)


def by_rule(sample: Sample) -> dict[str, Share]:
    """The rule with the most findings comes first."""
    precision = whole_pr.PRECISION if sample.table.by_pull else _OF_FINDINGS
    shares = ((rule, part.share(precision)) for rule, part in sample.slices("rule").items())
    return dict(sorted(shares, key=lambda pair: -pair[1].of))


def by_confidence(graded: GradedRun, sample: Sample) -> list[AtThreshold]:
    """The list is empty for a run that gives no confidence."""
    if not graded.gives_confidence:
        return []
    points, tasks = [AtThreshold.of(0, sample)], {task.task_id for task in sample.tasks}
    for threshold, changed in graded.above_thresholds(whole=sample.table.by_pull).items():
        kept = replace(sample.run, scored=sample.run.scored | changed.scored)
        points.append(AtThreshold.of(threshold, Sample(sample.table, kept).on(tasks)))
    return points


def distinct(points: Sequence[AtThreshold]) -> Iterator[AtThreshold]:
    """Where neighbouring thresholds have equal figures, only the lowest is kept."""
    for at, point in enumerate(points):
        if not at or point != points[at - 1].replace(threshold=point.threshold):
            yield point


def rules_table(shares: dict[str, dict[str, Share]], *, by_pull: bool) -> FigureTable:
    lines = [
        Row(name, [Cell(rule), count_cell(one.of), count_cell(one.count), rate_cell(one.rate, None, one.interval)])
        for name, of_run in shares.items()
        for rule, one in list(of_run.items())[:MOST_RULES_SHOWN]
    ]
    note = "A rule is the check that a reviewer names for a finding, such as F821."
    if any(len(of_run) > MOST_RULES_SHOWN for of_run in shares.values()):
        note += f" These are each reviewer's {MOST_RULES_SHOWN} commonest; --json gives them all."
    headers = ["Rule", "Problems" if by_pull else "Findings", "Hits", "Precision"]
    return FigureTable("Precision of each rule", headers, lines, note, wordy=["Rule"])


def thresholds_table(curves: dict[str, Sequence[AtThreshold]], measure: str, *, by_pull: bool) -> FigureTable:
    def cells(point: AtThreshold) -> list[Cell]:
        rates = (
            rate_cell(getattr(point, name), None, point.intervals[name]) for name in ("score", "precision", "recall")
        )
        return [Cell(f"{point.threshold:g}"), *rates, Cell(fixed(point.comments_per_pr, 2))]

    last = ["Caught", "Comments / PR"] if by_pull else ["Recall", "Findings / PR"]
    lines = [Row(name, cells(point)) for name, points in curves.items() for point in distinct(points)]
    note = (
        "Findings below the threshold are left out, and those with no confidence stay. "
        "Choose a threshold on --split dev, and publish the score of --split held-out."
    )
    return FigureTable("By confidence", ["At least", measure, "Precision", *last], lines, note)
