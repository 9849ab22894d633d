"""Who is ranked, on which tasks, which ranks cannot be told apart, and how far two judges' rankings agree."""

from collections.abc import Mapping, Sequence

import numpy as np

from mcr.evaluation.judges.agreement import kappa
from mcr.evaluation.scoring.grades import GradedRun, TaskInfo
from mcr.evaluation.scoring.intervals import Interval, central
from mcr.evaluation.scoring.rules import Rule
from mcr.evaluation.scoring.samples import Sample, number
from mcr.records.base import Record
from mcr.settings import Settings


class Standing(Record):
    rank: int | None = None  # None for a run that is listed but not ranked
    rank_range: tuple[int, int] | None = None  # the best and worst rank that noise allows
    tied_with: tuple[str, ...] = ()  # the gap to these is within noise


def side(difference: Interval | None) -> int:
    """1 or -1 where a paired difference is beyond noise, otherwise 0."""
    return (difference[0] > 0) - (difference[1] < 0) if difference else 0


class Ranking:
    """Runs are ranked on the tasks scored for all of them. One that would leave none is listed on its own tasks."""

    def __init__(
        self, graded_runs: Sequence[GradedRun], tasks: Sequence[TaskInfo], rule: Rule, settings: Settings
    ) -> None:
        scored = {graded.run.name: graded.scored(rule) for graded in graded_runs}
        shared = set()
        common = {task.task_id for task in tasks}
        for graded in sorted(graded_runs, key=lambda graded: (-len(scored[graded.run.name]), graded.run.name)):
            if not graded.awaits_judge and not common.isdisjoint(scored[graded.run.name]):
                common &= scored[graded.run.name]
                shared.add(graded.run.name)
        self.tasks = [task for task in tasks if task.task_id in common and shared]
        covered = scored | dict.fromkeys(shared, common)
        samples = [
            Sample(graded, [task for task in tasks if task.task_id in covered[graded.run.name]], rule, settings)
            for graded in graded_runs
        ]
        self.ranked = sorted(
            (sample for sample in samples if sample.name in shared and sample.estimate.f_beta is not None),
            key=lambda sample: (-(sample.estimate.f_beta or 0), sample.name),
        )
        self.samples = self.ranked + [sample for sample in samples if sample not in self.ranked]

    def standing(self, sample: Sample) -> Standing:
        if sample not in self.ranked:
            return Standing()
        own = sample.estimate.f_beta or 0
        sides = {
            other.name: side(central(sample.estimate.minus(other.estimate).draws[:, -1]))
            for other in self.ranked
            if other is not sample
        }
        gaps = list(sides.values())
        return Standing(
            rank=1 + sum((other.estimate.f_beta or 0) > own for other in self.ranked),
            rank_range=(1 + gaps.count(-1), len(self.ranked) - gaps.count(1)),
            tied_with=tuple(name for name, gap in sides.items() if not gap),
        )


class JudgeAgreement(Record):
    judges: tuple[str, str]
    pairs: int  # of a finding and a defect, in the reviews that both judged
    disagreements: int
    kappa: float | None
    tau: float | None  # of the two rankings


def kendall_tau(first: Mapping[str, float | None], second: Mapping[str, float | None]) -> float | None:
    """Tau-b, over the reviewers that have a figure in both."""
    both = [(figure, second[name]) for name, figure in first.items() if None not in (figure, second.get(name))]
    if len(both) < 2:
        return None

    from scipy.stats import kendalltau

    return number(kendalltau(*zip(*both, strict=True)).statistic)


def judge_agreement(first: Ranking, second: Ranking) -> JudgeAgreement:
    others = {sample.name: sample.graded.outcomes for sample in second.samples}
    pairs = both = only_first = only_second = 0
    for sample in first.samples:
        for task_id in sample.graded.outcomes.keys() & others[sample.name].keys():
            for one, other in zip(sample.graded.outcomes[task_id], others[sample.name][task_id], strict=True):
                shared = len(set(one.edges).intersection(other.edges))
                pairs += len(one.kinds) * len(one.targets)
                both += shared
                only_first += len(one.edges) - shared
                only_second += len(other.edges) - shared
    neither = pairs - both - only_first - only_second
    return JudgeAgreement(
        judges=[judge.name for ranking in (first, second) if (judge := ranking.samples[0].graded.judge)],
        pairs=pairs,
        disagreements=only_first + only_second,
        kappa=number(kappa(np.array([both, only_first, only_second, neither], float))),
        tau=kendall_tau(*({one.name: one.estimate.f_beta for one in ranking.ranked} for ranking in (first, second))),
    )
