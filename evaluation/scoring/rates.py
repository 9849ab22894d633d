"""Precision, recall and F of a sheet under a rule, for any subset of its tasks, with their bootstrap draws."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mcr.evaluation.scoring.intervals import Array, Interval, central, divide, resample
from mcr.evaluation.scoring.rules import Rule
from mcr.evaluation.scoring.sheets import Sheet, TaskInfo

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

    def minus(self, other: "Estimate") -> "Estimate":
        """Paired, provided that both are of the same tasks."""
        return Estimate(self.point - other.point, self.draws - other.draws)


class Rates:
    def __init__(self, sheet: Sheet, tasks: Sequence[TaskInfo], rule: Rule, beta: float) -> None:
        self._rule, self._beta = rule, beta
        pulls, self._pull = np.unique([task.pr for task in tasks], return_inverse=True)
        by_language = rule.average == "tasks, then languages"
        groups, self._group = np.unique([task.language if by_language else "" for task in tasks], return_inverse=True)
        self._shape = len(pulls), max(len(groups), 1)
        tallies = [
            (0, 0, 0, 0) if task.control else rule.tally(outcome)
            for task in tasks
            for outcome in sheet.outcomes[task.task_id]
        ]
        self.tallies: Array = np.array(tallies, float).reshape(len(tasks), sheet.run.repeats, 4)
        self._fractions = self._as_fractions()  # task, repeat, measure, (numerator, denominator)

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
        by_pull = self._by_pull(self._fractions.mean(1), chosen)
        draws = np.full((1, len(MEASURES)), np.nan)
        if np.count_nonzero(by_pull.any((1, 2, 3))) > 1:
            draws = self._measures(resample(by_pull[:, by_pull.any((0, 2, 3))], seed))
        return Estimate(self._measures(by_pull.sum(0)), draws)

    def by_repeat(self) -> Array:
        return np.array([self._measures(self._by_pull(repeat).sum(0)) for repeat in self._fractions.swapaxes(0, 1)])

    def by_task(self) -> Array:
        return self._measures(self._fractions.mean(1, keepdims=True))
