"""What a reviewer asks of a team: findings to read, money and time."""

from collections.abc import Sequence

import numpy as np

from mcr.evaluation.oracles.human.grading import CONTROL, CONTROL_FINDING, FINDING
from mcr.evaluation.scoring.measures import Ratio, rows
from mcr.evaluation.scoring.samples import Count, Sample, Share, ratio
from mcr.records.base import Record

_HITS = rows(FINDING, "hit", "valid")
_FLAGGED = Ratio("Share flagged", rows(CONTROL, "flagged"), rows(CONTROL))


class Noise(Record):
    findings: Count
    false_alarms: Count  # match no defect, or one that is known to be false; repeats apart
    known_false: Count
    duplicates: Count
    disputed: Count
    findings_per_pr: float | None
    false_alarms_per_pr: float | None
    signal_to_noise: float | None  # hits for each false alarm or duplicate
    findings_per_hit: float | None


class Controls(Record):
    """On commits with no known defect, which are outside every other rate."""

    flagged: Share  # the tasks with any finding
    findings: Count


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
    """In US dollars. If any review used tokens at an unknown price, every sum of money is None."""

    per_review: Spread | None
    per_pr: float | None
    per_day: float | None
    per_hit: float | None
    seconds: Spread | None
    free: bool  # it was seen to run, and reported neither tokens nor a cost


def noise(sample: Sample) -> Noise:
    def total(*kinds: str) -> float:
        return sample.total(rows(FINDING, *kinds))

    findings, hits, false_alarms = total(), sample.total(_HITS), total("unmatched", "known false")
    pulls = len({task.pr for task in sample.tasks if not task.control})
    return Noise(
        findings=findings,
        false_alarms=false_alarms,
        known_false=total("known false"),
        duplicates=total("duplicate"),
        disputed=total("disputed"),
        findings_per_pr=ratio(findings, pulls),
        false_alarms_per_pr=ratio(false_alarms, pulls),
        signal_to_noise=ratio(hits, false_alarms + total("duplicate")),
        findings_per_hit=ratio(findings, hits),
    )


def controls(sample: Sample) -> Controls | None:
    flagged = sample.share(_FLAGGED)
    return Controls(flagged=flagged, findings=sample.total(rows(CONTROL_FINDING))) if flagged.of else None


def cost(sample: Sample, prs_per_day: float) -> Cost:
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
        per_hit = ratio(per_review.mean * len(sample.tasks), sample.total(_HITS))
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
