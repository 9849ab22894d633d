"""Who is ranked, on which tasks, and which ranks cannot be told apart."""

from collections.abc import Sequence

from mcr.evaluation.scoring.intervals import Interval, central
from mcr.evaluation.scoring.rates import Estimate
from mcr.evaluation.scoring.rules import Rule
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.sheets import Sheet, TaskInfo
from mcr.records.base import Record
from mcr.settings import Settings


class Standing(Record):
    rank: int | None = None  # None for a run that is listed but not ranked
    rank_range: tuple[int, int] | None = None  # the best and worst rank that noise allows
    tied_with: tuple[str, ...] = ()  # the gap to these is within noise


def side(difference: Interval | None) -> int:
    """1 or -1 where a paired difference is beyond noise, otherwise 0."""
    return (difference[0] > 0) - (difference[1] < 0) if difference else 0


def headline(estimate: Estimate) -> float | None:
    return estimate.values()["f_beta"]


class Board:
    """Runs are ranked on the tasks scored for all of them. One that would leave none is listed on its own tasks."""

    def __init__(self, sheets: Sequence[Sheet], tasks: Sequence[TaskInfo], rule: Rule, settings: Settings) -> None:
        scored = {sheet.run.name: sheet.scored(rule) for sheet in sheets}
        shared = set()
        common = {task.task_id for task in tasks}
        for sheet in sorted(sheets, key=lambda sheet: (-len(scored[sheet.run.name]), sheet.run.name)):
            if not sheet.awaits_judge and not common.isdisjoint(scored[sheet.run.name]):
                common &= scored[sheet.run.name]
                shared.add(sheet.run.name)
        self.tasks = [task for task in tasks if task.task_id in common and shared]
        covered = scored | dict.fromkeys(shared, common)
        samples = [
            Sample(sheet, [task for task in tasks if task.task_id in covered[sheet.run.name]], rule, settings)
            for sheet in sheets
        ]
        self.ranked = sorted(
            (sample for sample in samples if sample.name in shared and headline(sample.estimate) is not None),
            key=lambda sample: (-(headline(sample.estimate) or 0), sample.name),
        )
        self.samples = self.ranked + [sample for sample in samples if sample not in self.ranked]

    def standing(self, sample: Sample) -> Standing:
        if sample not in self.ranked:
            return Standing()
        own = headline(sample.estimate) or 0
        sides = {
            other.name: side(central(sample.estimate.minus(other.estimate).draws[:, -1]))
            for other in self.ranked
            if other is not sample
        }
        gaps = list(sides.values())
        return Standing(
            rank=1 + sum((headline(other.estimate) or 0) > own for other in self.ranked),
            rank_range=(1 + gaps.count(-1), len(self.ranked) - gaps.count(1)),
            tied_with=tuple(name for name, gap in sides.items() if not gap),
        )
