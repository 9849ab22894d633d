"""A run on some of its tasks, and any measure of it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

from mcr.evaluation.intervals import Array, Estimate, Interval, for_json
from mcr.evaluation.scoring.measures import Counted, Measure
from mcr.evaluation.scoring.outcome_table import OutcomeRow, OutcomeTable, RunOutcomes, ScoredReview, TaskInfo
from mcr.evaluation.scoring.tables import Cell, Where, rate_cell, whole
from mcr.records.base import Record
from mcr.records.labels import Category, Severity, State

TASK_COLUMNS = ("language", "round", "repo")
_LABEL_ORDER = [label.lower() for label in (*State, *Category, "Low", "Medium", "High", *Severity)]


def _whole_if_possible(count: float) -> float:
    return round(count) if abs(count - round(count)) < 1e-9 else round(count, 6)


# A count is the mean over repeats, so it is not always whole.
Count = Annotated[int | float, AfterValidator(_whole_if_possible)]


def ratio(numerator: float, denominator: float) -> float | None:
    return round(numerator / denominator, 12) if denominator else None


def in_order(labels: Iterable[str]) -> list[str]:
    """Orders rounds by number, known labels in their own order, and the rest by name."""

    def position(label: str) -> tuple[int, str]:
        known = _LABEL_ORDER.index(label.lower()) if label.lower() in _LABEL_ORDER else len(_LABEL_ORDER)
        return int(label) if label.isdecimal() else known, label

    return sorted(set(labels), key=position)


class Share(Record):
    rate: float | None = None
    interval: Interval | None = None
    count: Count = 0
    of: Count = 0


class _Columns:
    """A run's rows as arrays. There are few distinct rows, so a count looks at each of those once."""

    def __init__(self, run: RunOutcomes, tasks: Iterable[TaskInfo]) -> None:
        self.tasks = [task for task in tasks if task.task_id in run.scored]
        self.pull = np.unique([task.pr for task in self.tasks], return_inverse=True)[1]
        self.language = np.unique([task.language for task in self.tasks], return_inverse=True)[1]
        reviews = [review for task in self.tasks for review in run.scored[task.task_id]]
        self.failed = np.array([review.failed for review in reviews], bool).reshape(len(self.tasks), run.repeats)
        kinds: dict[OutcomeRow, int] = {}
        kind_of = cache(lambda row: kinds.setdefault(row._replace(id="", matches=(), problem=None), len(kinds)))
        self.kind = np.array([kind_of(row) for review in reviews for row in review.rows], np.int32)
        self.review = np.repeat(np.arange(len(reviews), dtype=np.int32), [len(review.rows) for review in reviews])
        self.kinds = list(kinds)
        self.values = cache(lambda counted: np.array([counted(row) for row in self.kinds], float))


class Sample:
    """A run on some of its tasks. It starts with all the scored tasks, and `on` and `slices` give narrower samples."""

    def __init__(self, table: OutcomeTable, run: RunOutcomes) -> None:
        self.table, self.run, self.name = table, run, run.name
        self.times = run.repeats if table.repeats_add_up else 1  # Each task counts this many times.
        self._columns = _Columns(run, table.tasks)
        self._places: NDArray[np.intp] = np.arange(len(self._columns.tasks))
        self._kinds_kept: Array | float = 1

    @property
    def tasks(self) -> list[TaskInfo]:
        return [self._columns.tasks[place] for place in self._places.tolist()]

    def reviews(self) -> Iterator[tuple[TaskInfo, ScoredReview]]:
        return ((task, review) for task in self.tasks for review in self.run.scored[task.task_id])

    def on(self, task_ids: Collection[str]) -> Self:
        narrower = copy(self)
        narrower._places = self._places[[task.task_id in task_ids for task in self.tasks]]
        return narrower

    def slices(self, column: str) -> dict[str, Self]:
        """Slices by a column of the tasks or of the rows. Those that leave the column empty are in no slice."""
        if column in TASK_COLUMNS:
            labels = np.array([str(getattr(task, column)) for task in self.tasks])
            parts = {label: copy(self) for label in in_order(filter(None, labels.tolist()))}
            for label, part in parts.items():
                part._places = self._places[labels == label]
            return parts
        values = [getattr(row, column) for row in self._columns.kinds]
        parts = {label: copy(self) for label in in_order(filter(None, values))}
        for label, part in parts.items():
            part._kinds_kept = self._kinds_kept * np.array([value == label for value in values], float)
        return {label: part for label, part in parts.items() if part.total(_any_row)}

    def counts(self, counted: Counted) -> Array:
        columns = self._columns
        weights = (columns.values(counted) * self._kinds_kept)[columns.kind]
        totals = np.bincount(columns.review, weights, columns.failed.size).astype(float)
        return totals.reshape(columns.failed.shape)[self._places]

    def pull_shares(self, *, skip_failed: bool) -> Array:
        pull, failed = self._columns.pull[self._places], self._columns.failed[self._places]
        spoiled = np.zeros((len(self._columns.pull), self.run.repeats), bool)
        if skip_failed:
            np.logical_or.at(spoiled, pull, failed)
        return np.asarray(~spoiled[pull] / np.bincount(pull)[pull, np.newaxis])

    def total(self, counted: Counted) -> float:
        return float(self.counts(counted).mean(1).sum() * self.times)

    def estimate(self, measure: Measure) -> Estimate:
        return self._estimate(measure, measure.parts(self).mean(1))

    def change_from(self, other: "Sample", measure: Measure) -> Estimate:
        """The pull requests that both have are paired, and each of the others counts on its own side."""
        own = [sorted({task.pr for task in sample.tasks}) for sample in (self, other)]
        names = sorted({*own[0], *own[1]})

        def aligned(sample: Sample, pulls: list[str]) -> Estimate:
            estimate, influences = sample.estimate(measure), np.zeros(len(names))
            influences[np.searchsorted(names, pulls)] = estimate.influences
            return replace(estimate, influences=influences)

        return aligned(self, own[0]).minus(aligned(other, own[1]))

    def _estimate(self, measure: Measure, by_task: Array) -> Estimate:
        pulls, pull = np.unique(self._columns.pull[self._places], return_inverse=True)
        group = self._columns.language[self._places] * measure.by_language
        by_pull = np.zeros((len(pulls), group.max(initial=0) + 1, by_task.shape[-1]))
        np.add.at(by_pull, (pull, group), by_task)
        return measure.estimate(by_pull)

    def share(self, measure: Measure) -> Share:
        """For an F-score, `count` and `of` are those of its recall."""
        by_task = measure.parts(self).mean(1)
        estimate, (count, of) = self._estimate(measure, by_task), (by_task.sum(0)[-2:] * self.times).tolist()
        return Share(rate=estimate.value, interval=estimate.interval(), count=count, of=of)

    def shares(self, measures: Mapping[str, Measure]) -> dict[str, Share]:
        return {name: self.share(measure) for name, measure in measures.items()}

    def by_repeat(self, measure: Measure) -> list[float | None]:
        return [self._estimate(measure, by_task).value for by_task in measure.parts(self).swapaxes(0, 1)]

    def by_task(self, measure: Measure) -> dict[str, float | None]:
        values = measure.value(measure.parts(self).mean(1))
        return {task.task_id: for_json(value) for task, value in zip(self.tasks, values.tolist(), strict=True)}

    def figures(self) -> dict[str, Any]:
        """Returns all that the oracle declares, under its JSON names."""
        estimates = {name: self.estimate(measure) for name, measure in self.table.measures.items()}
        return {
            **{name: estimate.value for name, estimate in estimates.items()},
            "intervals": {name: estimate.interval() for name, estimate in estimates.items()},
            **{name: _whole_if_possible(self.total(counted)) for name, counted in self.table.counts.items()},
            "scored": len(self._places),
        }


def _any_row(row: OutcomeRow) -> float:
    return 1


def share_cell(share: Share, where: Where | None) -> Cell:
    return rate_cell(share.rate, where, share.interval, f"{whole(share.count)} of {whole(share.of)}")
