"""A sheet on the tasks that its figures cover, and shares of anything in it with their intervals."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Annotated, TypeVar

import numpy as np
from pydantic import AfterValidator

from mcr.evaluation.scoring.intervals import Interval, ratio_intervals
from mcr.evaluation.scoring.outcomes import Outcome
from mcr.evaluation.scoring.rates import Estimate, Rates
from mcr.evaluation.scoring.rules import Rule
from mcr.evaluation.scoring.sheets import Sheet, TaskInfo
from mcr.records.base import Record
from mcr.settings import Settings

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
    def __init__(self, sheet: Sheet, tasks: Sequence[TaskInfo], rule: Rule, settings: Settings) -> None:
        self.sheet, self.tasks, self.rule, self.settings = sheet, tasks, rule, settings
        self.name, self.repeats = sheet.run.name, sheet.run.repeats
        self.rates = Rates(sheet, tasks, rule, settings.beta)
        every = [(task, outcome) for task in tasks for outcome in sheet.outcomes[task.task_id]]
        self.outcomes = [(task, outcome) for task, outcome in every if not task.control]
        self.controls = [(task, outcome) for task, outcome in every if task.control]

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
