"""How far two judges, or two rankings, agree."""

from collections.abc import Mapping, Sequence

import numpy as np

from mcr.evaluation.judging.agreement import kappa
from mcr.evaluation.scoring.board import Board, headline
from mcr.evaluation.scoring.rates import number
from mcr.evaluation.scoring.sheets import Sheet
from mcr.records.base import Record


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


def judge_agreement(first: Board, second: Board) -> JudgeAgreement:
    sheets = [sorted((sample.sheet for sample in board.samples), key=lambda s: s.run.name) for board in (first, second)]
    pairs, by_first, by_second, by_both = _count_matches(*sheets)
    disagreements = by_first + by_second - 2 * by_both
    cells = [by_both, by_first - by_both, by_second - by_both, pairs - by_both - disagreements]
    rankings = [{sample.name: headline(sample.estimate) for sample in board.ranked} for board in (first, second)]
    return JudgeAgreement(
        judges=[judged[0].judge.name for judged in sheets if judged[0].judge],
        pairs=pairs,
        disagreements=disagreements,
        kappa=number(kappa(np.array(cells, float))),
        tau=kendall_tau(*rankings),
    )


def _count_matches(firsts: Sequence[Sheet], seconds: Sequence[Sheet]) -> tuple[int, int, int, int]:
    pairs = by_first = by_second = by_both = 0
    for first, second in zip(firsts, seconds, strict=True):
        for task_id in first.outcomes.keys() & second.outcomes.keys():
            for one, other in zip(first.outcomes[task_id], second.outcomes[task_id], strict=True):
                pairs += len(one.kinds) * len(one.targets)
                by_first += len(one.edges)
                by_second += len(other.edges)
                by_both += len(one.edges.keys() & other.edges.keys())
    return pairs, by_first, by_second, by_both
