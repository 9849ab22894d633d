"""How many more pull requests would settle a gap that is within noise, and what they would cost."""

from bisect import bisect_left
from dataclasses import replace
from itertools import islice
from statistics import NormalDist, fmean

import numpy as np

from mcr.evaluation.intervals import Estimate
from mcr.evaluation.scoring.costs import cost
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.tables import counted, dollars
from mcr.models.replies import Reply
from mcr.records.base import Record
from mcr.storage.workspace import Workspace

CHANCE = 0.8
MOST_PULLS = 10_000
_REPLIES_PRICED = 200  # Their addresses are hashes, so the first ones are a fair sample.


class Settling(Record):
    more_prs: int | None  # This is None where more than MOST_PULLS would be needed.
    chance: float = CHANCE  # This is the chance that they settle it, if the true gap is the one that was measured.
    unused_prs: int  # The comparison leaves out this many of the dataset's pull requests.
    review_cost: float | None  # This is in US dollars, for both reviewers. It is None where a price is unknown.
    judge_cost: float | None

    @property
    def sentence(self) -> str:
        if self.more_prs is None:
            return f"The gap is too small for even {MOST_PULLS:,} more pull requests to settle."
        reviews, judging = (
            "an unknown sum" if price is None else f"about {dollars(price)}" if price else "nothing"
            for price in (self.review_cost, self.judge_cost)
        )
        return (
            f"If the gap is real and this large, about {counted(self.more_prs, 'more pull request')} would settle it, "
            f"with a chance of {self.chance:.0%}; a smaller gap needs more. They would cost {reviews} to review with "
            f"both, and {judging} to judge. The dataset has {self.unused_prs or 'no'} more."
        )


def more_pulls(gap: Estimate) -> int | None:
    """Returns the fewest further pull requests that would give an interval without 0, if they were like those at
    hand.
    """
    at_hand, size = len(gap.influences), abs(float(gap.point))
    influences = gap.influences[np.random.default_rng(0).permutation(at_hand)]
    variance = float((influences**2).sum())

    def settles(more: int) -> bool:
        total, repeated = at_hand + more, np.resize(influences, at_hand + more)
        scale = np.sqrt(variance * at_hand / total / (repeated**2).sum()) if variance else 0
        # The pull requests at hand stay as they are, so only the new ones can move the gap.
        unlucky = size - NormalDist().inv_cdf(CHANCE) * np.sqrt(variance * at_hand * more) / total
        grown = replace(gap, influences=repeated * scale, pulls=gap.pulls * total / at_hand)
        low, high = replace(grown, point=np.sign(gap.point) * max(unlucky, 0)).bounds()
        return bool(low > 0 or high < 0)

    more = 1 + bisect_left(range(1, MOST_PULLS + 1), True, key=settles)
    return more if more <= MOST_PULLS else None


def settling(first: Sample, second: Sample, workspace: Workspace) -> Settling:
    more, sides = more_pulls(second.change_from(first, first.table.headline)), (first, second)
    pulls = len({task.pr for task in first.tasks})
    prices = [0 if one.run.is_control else cost(one).per_pr for one in sides]
    reviews = (
        None
        if None in prices
        else sum((price or 0) * one.run.repeats for price, one in zip(prices, sides, strict=True))
    )
    # A judge is called once for each review that has findings.
    calls = sum(any("finding" in row.subject for row in review.rows) for one in sides for _, review in one.reviews())
    verdict = _price_of_verdict(first, workspace)
    return Settling(
        more_prs=more,
        unused_prs=max(len(first.table.scope.pulls) - pulls, 0),
        review_cost=None if more is None or reviews is None else more * reviews,
        judge_cost=None if more is None or verdict is None else more * verdict * calls / pulls,
    )


def _price_of_verdict(sample: Sample, workspace: Workspace) -> float | None:
    judge = sample.run.judge or ""
    if judge == "offline":
        return 0
    model, stage = judge.partition("/")[2].split("@v")[0], "judge" if sample.table.rule else sample.table.oracle
    stored = workspace.table("replies", Reply).values() if model else ()
    own = islice((reply for reply in stored if (reply.stage, reply.model) == (stage, model)), _REPLIES_PRICED)
    prices = [reply.usage.cost for reply in own if reply.usage.cost is not None]
    return fmean(prices) if prices else None
