"""What a reviewer asks of a team: findings to read, money and time."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from mcr.evaluation.scoring.outcomes import Kind
from mcr.evaluation.scoring.samples import Count, Sample, Share, ratio
from mcr.records.base import Record

FALSE_ALARMS: tuple[Kind, ...] = ("unmatched", "known false")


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
    totals = Counter(kind for _, outcome in sample.outcomes for kind in outcome.kinds)
    repeats, findings = sample.repeats, totals.total()
    hits, false_alarms = totals["hit"] + totals["valid"], sum(totals[kind] for kind in FALSE_ALARMS)
    pulls = len({task.pr for task, _ in sample.outcomes}) * repeats
    return Noise(
        findings=findings / repeats,
        false_alarms=false_alarms / repeats,
        known_false=totals["known false"] / repeats,
        duplicates=totals["duplicate"] / repeats,
        disputed=totals["disputed"] / repeats,
        findings_per_pr=ratio(findings, pulls),
        false_alarms_per_pr=ratio(false_alarms, pulls),
        signal_to_noise=ratio(hits, false_alarms + totals["duplicate"]),
        findings_per_hit=ratio(findings, hits),
    )


def controls(sample: Sample) -> Controls | None:
    if not sample.controls:
        return None
    flagged = sample.shares(lambda _, outcome: [("", bool(outcome.kinds), 1)], controls=True)[""]
    findings = sum(len(outcome.kinds) for _, outcome in sample.controls)
    return Controls(flagged=flagged, findings=findings / sample.repeats)


def cost(sample: Sample) -> Cost:
    outcomes = [outcome for _, outcome in sample.outcomes + sample.controls]
    usages = [outcome.expense for outcome in outcomes if outcome.expense]
    # A command that crashed reports no cost, which must not hide what its other reviews cost.
    unpriced = any(
        (usage := each.expense) and usage.cost is None and (usage.tokens or not each.failed) for each in outcomes
    )
    per_review = None if unpriced else Spread.of([usage.cost for usage in usages if usage.cost is not None])
    per_pr = per_hit = None
    if per_review:
        per_pr = ratio(per_review.mean * len(sample.tasks), len({task.pr for task in sample.tasks}))
        per_hit = ratio(per_review.mean * len(outcomes), sum(outcome.count("hit", "valid") for outcome in outcomes))
    return Cost(
        per_review=per_review,
        per_pr=per_pr,
        per_day=None if per_pr is None else per_pr * sample.settings.prs_per_day,
        per_hit=per_hit,
        seconds=Spread.of([usage.seconds for usage in usages if usage.seconds is not None]),
        free=not unpriced
        and any(usage.cost == 0 for usage in usages)
        and not any(usage.cost or usage.tokens for usage in usages),
    )
