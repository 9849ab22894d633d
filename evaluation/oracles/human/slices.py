"""Figures for a part of the tasks or of the defects."""

from mcr.evaluation.intervals import Interval
from mcr.evaluation.oracles.human.rules import DEFECTS, Rule
from mcr.evaluation.scoring.measures import Ratio
from mcr.evaluation.scoring.samples import TASK_COLUMNS, Count, Sample, Share
from mcr.records.base import Record


class Figures(Record):
    precision: float | None
    recall: float | None
    f1: float | None
    f_beta: float | None
    intervals: dict[str, Interval | None]
    tp: Count
    fp: Count
    fn: Count
    state_accuracy: float | None  # This is over matched defects, new ones included, as in MCR-Bench.
    scored: int  # These figures cover this many tasks.


class Slices(Record):
    """A finding that matches nothing has no severity, category or true state, so those slices give recall alone."""

    language: dict[str, Figures]
    round: dict[str, Figures]
    repo: dict[str, Figures] = {}
    severity: dict[str, Share]
    category: dict[str, Share]
    state: dict[str, Share]


def figures(sample: Sample) -> Figures:
    return Figures(**sample.figures())


def slices(sample: Sample, rule: Rule) -> Slices:
    recall = Ratio("Recall", rule.found, DEFECTS)
    return Slices(
        **{
            column: {
                label: figures(part) if column in TASK_COLUMNS else part.share(recall)
                for label, part in sample.slices(column).items()
            }
            for column in Slices.model_fields
        }
    )
