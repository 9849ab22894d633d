"""Precision, recall, F and other shares of a run on a list of tasks, with their bootstrap draws."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from pydantic import AfterValidator

from mcr.evaluation.scoring.grades import GradedRun, TaskInfo
from mcr.evaluation.scoring.intervals import Array, Interval, central, divide, ratio_intervals, resample
from mcr.evaluation.scoring.outcomes import Outcome
from mcr.evaluation.scoring.rules import Rule
from mcr.records.base import Record
from mcr.settings import Settings

MEASURES = ("precision", "recall", "f1", "f_beta")


def number(value: float | Array) -> float | None:
    """For JSON: None where undefined, and free of the dust that the order of a sum leaves."""
    return None if np.isnan(value) else round(float(value), 12)


class Estimate(NamedTuple):
    """The last axis follows MEASURES."""

    point: Array
    draws: Array  # all NaN where fewer than two pull requests count

    def values(self) -> dict[str, float | None]:
        return dict(zip(MEASURES, map(number, self.point), strict=True))

    def intervals(self) -> dict[str, Interval | None]:
        return dict(zip(MEASURES, map(central, self.draws.T), strict=True))

    @property
    def f_beta(self) -> float | None:
        return number(self.point[-1])

    def minus(self, other: "Estimate") -> "Estimate":
        """Paired, provided that both are of the same tasks."""
        return Estimate(self.point - other.point, self.draws - other.draws)


class Rates:
    def __init__(self, graded: GradedRun, tasks: Sequence[TaskInfo], rule: Rule, beta: float) -> None:
        self._rule, self._beta = rule, beta
        pulls, self._pull = np.unique([task.pr for task in tasks], return_inverse=True)
        by_language = rule.average == "tasks, then languages"
        groups, self._group = np.unique([task.language if by_language else "" for task in tasks], return_inverse=True)
        self._shape = len(pulls), max(len(groups), 1)
        tallies = [
            (0, 0, 0, 0) if task.control else rule.tally(outcome)
            for task in tasks
            for outcome in graded.outcomes[task.task_id]
        ]
        self.tallies: Array = np.array(tallies, float).reshape(len(tasks), graded.run.repeats, 4)
        self._fractions = self._as_fractions()  # task, repeat, measure, (numerator, denominator)
        self._mean_fractions = self._fractions.mean(1)

    def _as_fractions(self) -> Array:
        """Each task's share of each measure, in a form that can be summed over any draw of tasks."""
        tp, fp, fn, recalled = np.moveaxis(self.tallies, -1, 0)
        numerators, denominators = np.stack([tp, recalled], -1), np.stack([tp + fp, recalled + fn], -1)
        if self._rule.average == "pooled":
            return np.stack([numerators, denominators], -1)
        rates = divide(numerators, denominators)
        if self._rule.average == "tasks":
            return np.stack([np.nan_to_num(rates), denominators > 0], -1)
        rates = self._with_f(np.nan_to_num(rates))
        counted = np.broadcast_to(denominators[..., 1:] > 0, rates.shape)
        return np.stack([rates * counted, counted], -1)

    def _with_f(self, rates: Array) -> Array:
        """Append F1 and F-beta to precision and recall. To find none of the defects scores 0, even in silence."""
        precision, recall = rates[..., :1], rates[..., 1:]
        weight = np.array([1, self._beta**2])
        f = divide((1 + weight) * precision * recall, weight * precision + recall)
        return np.concatenate([rates, np.where(recall == 0, 0, f)], -1)

    def _measures(self, totals: Array) -> Array:
        """From summed fractions whose last axes are (group, measure, 2)."""
        rates = divide(totals[..., 0], totals[..., 1])
        mean = divide(np.nansum(rates, -2), (~np.isnan(rates)).sum(-2))
        return mean if mean.shape[-1] == len(MEASURES) else self._with_f(mean)

    def _by_pull(self, fractions: Array, chosen: Sequence[int] | slice = slice(None)) -> Array:
        totals = np.zeros(self._shape + fractions.shape[1:])
        np.add.at(totals, (self._pull[chosen], self._group[chosen]), fractions[chosen])
        return totals

    def estimate(self, seed: int, chosen: Sequence[int] | slice = slice(None)) -> Estimate:
        """`chosen` are places in the tasks."""
        by_pull = self._by_pull(self._mean_fractions, chosen)
        draws = np.full((1, len(MEASURES)), np.nan)
        if np.count_nonzero(by_pull.any((1, 2, 3))) > 1:
            draws = self._measures(resample(by_pull[:, by_pull.any((0, 2, 3))], seed))
        return Estimate(self._measures(by_pull.sum(0)), draws)

    def by_repeat(self) -> Array:
        return np.array([self._measures(self._by_pull(repeat).sum(0)) for repeat in self._fractions.swapaxes(0, 1)])

    def by_task(self) -> Array:
        return self._measures(self._mean_fractions[:, np.newaxis])


K = TypeVar("K", bound=Hashable)


def _whole_if_possible(count: float) -> float:
    return round(count) if abs(count - round(count)) < 1e-9 else round(count, 6)


Count = Annotated[int | float, AfterValidator(_whole_if_possible)]  # the mean over repeats, so not always whole


def ratio(numerator: float, denominator: float) -> float | None:
    return round(numerator / denominator, 12) if denominator else None


class Share(Record):
    rate: float | None = None
    interval: Interval | None = None
    count: Count = 0
    of: Count = 0


class Sample:
    """A graded run on the tasks that its figures cover."""

    def __init__(self, graded: GradedRun, tasks: Sequence[TaskInfo], rule: Rule, settings: Settings) -> None:
        self.graded, self.tasks, self.rule, self.settings = graded, tasks, rule, settings
        self.name, self.repeats = graded.run.name, graded.run.repeats
        self.rates = Rates(graded, tasks, rule, settings.beta)
        every = [(task, outcome) for task in tasks for outcome in graded.outcomes[task.task_id]]
        self.outcomes = [(task, outcome) for task, outcome in every if not task.control]
        self.controls = [(task, outcome) for task, outcome in every if task.control]

    def widened(self, tasks: Sequence[TaskInfo]) -> "Sample":
        """On all of these that are scored for this run, whatever the others lack."""
        scored = self.graded.scored(self.rule)
        if len(scored) == len(self.tasks):
            return self
        return Sample(self.graded, [task for task in tasks if task.task_id in scored], self.rule, self.settings)

    @cached_property
    def estimate(self) -> Estimate:
        return self.rates.estimate(self.settings.seed)

    def shares(
        self, parts: Callable[[TaskInfo, Outcome], Iterable[tuple[K, int, int]]], *, controls: bool = False
    ) -> defaultdict[K, Share]:
        """`parts` gives what one review adds to each share, as (key, count, of)."""
        places = {pr: place for place, pr in enumerate(sorted({task.pr for task in self.tasks}))}
        sums: dict[K, tuple[list[int], list[int]]] = defaultdict(lambda: ([0] * len(places), [0] * len(places)))
        for task, outcome in self.controls if controls else self.outcomes:
            place = places[task.pr]
            for key, count, of in parts(task, outcome):
                counts, totals = sums[key]
                counts[place] += count
                totals[place] += of
        ratios = np.array(list(sums.values()), float).reshape(len(sums), 2, len(places))
        intervals = ratio_intervals(ratios, self.settings.seed)
        shares = {
            key: Share(rate=ratio(count, of), interval=interval, count=count / self.repeats, of=of / self.repeats)
            for key, (count, of), interval in zip(sums, ratios.sum(-1).tolist(), intervals, strict=True)
        }
        return defaultdict(Share, shares)
