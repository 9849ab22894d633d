"""When to drop a reviewer and when to stop, in an evaluation that looks at its figures many times.

The winner is wrong only if, at some look, an interval overstated a rival's lead over the true best. Each interval is
widened for the number of looks, as Pocock did, and for the number of rivals that are left, as Holm did.
"""

from collections.abc import Mapping
from functools import cache
from math import ceil
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from mcr.evaluation.intervals import ERROR_RATE, Estimate

FIRST_LOOK = 20  # Intervals of fewer pull requests are too wide to drop anyone.
GROWTH = 1.4
_WALKS = 100_000

Ending = Literal["best", "within-margin"]


class Look(NamedTuple):
    leader: str
    dropped: dict[str, str]  # This maps each reviewer that is clearly behind to the one that it is behind.
    ending: Ending | None


def batch_ends(pulls: int) -> tuple[int, ...]:
    """How many pull requests have been taken at each look. Batches grow, since every look widens the intervals."""
    ends = [min(FIRST_LOOK, pulls)]
    while ends[-1] < pulls:
        grown = ceil(ends[-1] * GROWTH)
        ends.append(pulls if grown * GROWTH**0.5 > pulls else grown)
    return tuple(ends)


@cache
def _worth_in_comparisons(ends: tuple[int, ...], rivals: int) -> float:
    """Each sample holds the one before, so several looks risk fewer errors than separate tests.

    Random walks measure by how much.
    """
    taken = np.maximum(ends, 1)
    steps = np.random.default_rng(0).normal(size=(_WALKS, len(ends))) * np.sqrt(np.diff(taken, prepend=0))
    furthest = (steps.cumsum(-1) / np.sqrt(taken)).max(-1)
    return ERROR_RATE / 2 / NormalDist().cdf(-float(np.quantile(furthest, 1 - ERROR_RATE / rivals)))


def look(estimates: Mapping[str, Estimate], direction: int, margin: float, ends: tuple[int, ...]) -> Look:
    """`estimates` are of the reviewers that are left, on the same pull requests."""
    comparisons = _worth_in_comparisons(ends, len(estimates) - 1)

    def least_lead(first: str, second: str) -> float:
        ahead, behind = (first, second)[::direction]
        return float(estimates[ahead].minus(estimates[behind]).bounds(comparisons)[0])

    leader, *rivals = order = sorted(estimates, key=lambda name: (-direction * float(estimates[name].point), name))
    dropped = {}
    for place, name in enumerate(rivals, 1):
        if better := next((other for other in order[:place] if least_lead(other, name) > 0), None):
            dropped[name] = better
    left = [name for name in rivals if name not in dropped]
    if not left:
        return Look(leader, dropped, "best")
    return Look(leader, dropped, "within-margin" if all(least_lead(leader, name) > -margin for name in left) else None)
