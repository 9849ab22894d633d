"""What a run's reviews cost in money and time."""

from collections.abc import Sequence

import numpy as np

from mcr.evaluation.scoring.measures import Counted
from mcr.evaluation.scoring.samples import Sample, ratio
from mcr.records.base import Record


class Spread(Record):
    mean: float
    median: float
    p95: float

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread | None":
        if not values:
            return None
        median, p95 = np.quantile(values, [0.5, 0.95])
        return cls(mean=float(np.mean(values)), median=median, p95=p95)


class Cost(Record):
    """A run's cost in US dollars. If any review used tokens at an unknown price, every sum of money is None."""

    per_review: Spread | None
    per_pr: float | None
    per_day: float | None
    per_hit: float | None
    seconds: Spread | None
    free: bool  # It was seen to run, and reported neither tokens nor a cost.


def cost(sample: Sample, prs_per_day: float = 1, hits: Counted = lambda row: 0) -> Cost:
    outcomes = [review for _, review in sample.reviews()]
    usages = [outcome.expense for outcome in outcomes if outcome.expense]
    # A command that crashed reports no cost, which must not hide what its other reviews cost.
    unpriced = any(
        (usage := each.expense) and usage.cost is None and (usage.tokens or not each.failed) for each in outcomes
    )
    per_review = None if unpriced else Spread.of([usage.cost for usage in usages if usage.cost is not None])
    per_pr = per_hit = None
    if per_review:
        per_pr = ratio(per_review.mean * len(sample.tasks), len({task.pr for task in sample.tasks}))
        per_hit = ratio(per_review.mean * len(sample.tasks), sample.total(hits))
    return Cost(
        per_review=per_review,
        per_pr=per_pr,
        per_day=None if per_pr is None else per_pr * prs_per_day,
        per_hit=per_hit,
        seconds=Spread.of([usage.seconds for usage in usages if usage.seconds is not None]),
        free=not unpriced
        and any(usage.cost == 0 for usage in usages)
        and not any(usage.cost or usage.tokens for usage in usages),
    )
