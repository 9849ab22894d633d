"""How far two judges agree, on pairs and on the ranking."""

import numpy as np

from mcr.evaluation.intervals import for_json
from mcr.evaluation.judges.agreement import kappa
from mcr.evaluation.oracles.human.grading import DEFECT, FINDING
from mcr.evaluation.scoring.outcome_table import ScoredReview
from mcr.evaluation.scoring.ranking import Ranking, kendall_tau
from mcr.records.base import Record


class JudgeAgreement(Record):
    judges: tuple[str, str]
    pairs: int  # This counts the pairs of a finding and a defect in the reviews that both judged.
    disagreements: int
    kappa: float | None
    tau: float | None  # This is Kendall's tau of the two rankings.


def _matches(review: ScoredReview) -> set[tuple[str, str]]:
    return {(row.id, defect) for row in review.rows for defect in row.matches}


def judge_agreement(first: Ranking, second: Ranking) -> JudgeAgreement:
    pairs = both = only_first = only_second = 0
    for run, again in zip(first.table.runs, second.table.runs, strict=True):
        for task_id in run.scored.keys() & again.scored.keys():
            for one, other in zip(run.scored[task_id], again.scored[task_id], strict=True):
                subjects, ours, theirs = [row.subject for row in one.rows], _matches(one), _matches(other)
                pairs += subjects.count(FINDING) * subjects.count(DEFECT)
                both += len(ours & theirs)
                only_first += len(ours - theirs)
                only_second += len(theirs - ours)
    neither = pairs - both - only_first - only_second
    return JudgeAgreement(
        judges=[ranking.table.runs[0].judge for ranking in (first, second)],
        pairs=pairs,
        disagreements=only_first + only_second,
        kappa=for_json(kappa(np.array([both, only_first, only_second, neither], float))),
        tau=kendall_tau(*({one.name: each.values[one.name] for one in each.ranked} for each in (first, second))),
    )
