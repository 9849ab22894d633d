"""The kinds of measure that an oracle can declare on its rows.

A measure gives each review some parts that can be summed, and a value for any sum of them. That is all that the
engine needs for a figure, its interval, a slice, a rank or a paired difference.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Protocol

import numpy as np

from mcr.evaluation.intervals import Array, Estimate, divide
from mcr.evaluation.scoring.outcome_row import OutcomeRow

# This gives what a row adds to a count. It must not read `id`, `matches` or `problem`.
Counted = Callable[[OutcomeRow], float]


def rows(subject: str, *outcomes: str, marked: str | None = None) -> Counted:
    """Counts the rows about this subject that have one of these outcomes, or any outcome if none is given."""
    return lambda row: (
        row.subject == subject and (not outcomes or row.outcome in outcomes) and (not marked or marked in row.marks)
    )


def plus(*counts: Counted) -> Counted:
    return lambda row: sum(counted(row) for counted in counts)


class Reviews(Protocol):
    """What a measure reads. The axes of each array are task and repeat."""

    def counts(self, counted: Counted) -> Array: ...

    def pull_shares(self, *, skip_failed: bool) -> Array:
        """The share of its pull request that each task is."""


@dataclass(frozen=True)
class Measure(ABC):
    label: str
    _: KW_ONLY
    lower_is_better: bool = False

    by_language: ClassVar[bool] = False  # Each language weighs the same.

    @property
    def is_rate(self) -> bool:
        """A rate lies between 0 and 1."""
        return True

    @property
    def direction(self) -> int:
        return -1 if self.lower_is_better else 1

    @abstractmethod
    def parts(self, reviews: Reviews) -> Array:
        """The axes are task, repeat and part. Numerators and denominators take turns."""

    def value(self, totals: Array) -> Array:
        """The last axis is the parts. NaN where the measure is undefined."""
        return divide(totals[..., 0], totals[..., 1])

    def estimate(self, by_pull: Array) -> Estimate:
        """Estimates the measure from summed parts whose last axes are pull request, language and part."""
        if self.by_language:  # Once every language is scaled to the same denominator, they can be pooled.
            by_pull = np.nan_to_num(divide(by_pull, by_pull[..., 1:].sum(-3, keepdims=True)))
        pooled = by_pull.sum(-2)
        return Estimate.of(self.value, pooled, pooled[..., 1::2].sum(-1), "rate" if self.is_rate else "count")


@dataclass(frozen=True)
class Ratio(Measure):
    """One count over another, both pooled. Unless it is `unbounded`, the first is a part of the second."""

    count: Counted
    of: Counted
    unbounded: bool = False

    @property
    def is_rate(self) -> bool:
        return not self.unbounded

    def parts(self, reviews: Reviews) -> Array:
        return np.stack([reviews.counts(self.count), reviews.counts(self.of)], -1)


@dataclass(frozen=True)
class PerPull(Measure):
    """A count for each pull request."""

    count: Counted
    skip_failed: bool = False  # This leaves out a pull request with a failed round, so that failing never looks quiet.

    @property
    def is_rate(self) -> bool:
        return False

    def parts(self, reviews: Reviews) -> Array:
        shares = reviews.pull_shares(skip_failed=self.skip_failed)
        return np.stack([reviews.counts(self.count) * (shares > 0), shares], -1)


@dataclass(frozen=True)
class FScore(Measure):
    """A run that finds none of the defects scores 0, even if it said nothing."""

    precision: Measure
    recall: Measure
    beta: float = 1

    def parts(self, reviews: Reviews) -> Array:
        return np.concatenate([self.precision.parts(reviews), self.recall.parts(reviews)], -1)

    def value(self, totals: Array) -> Array:
        precision, recall = self.precision.value(totals[..., :2]), self.recall.value(totals[..., 2:])
        weight = self.beta**2
        return np.where(recall == 0, 0, divide((1 + weight) * precision * recall, weight * precision + recall))


@dataclass(frozen=True)
class MeanOfTasks(Measure):
    """The mean of a rate over the tasks that hold any of `among`. Where the rate is undefined, it counts as 0."""

    each: Measure
    among: Counted

    def parts(self, reviews: Reviews) -> Array:
        counts = reviews.counts(self.among) > 0
        return np.stack([np.nan_to_num(self.each.value(self.each.parts(reviews))) * counts, counts], -1)


class MeanOfLanguages(MeanOfTasks):
    """The mean of the tasks in each language, and then the mean of the languages."""

    by_language = True
