"""Estimates with 95% intervals. Pull requests are the units, since the rounds of one depend on each other.

The variance is the jackknife's: how far the figure moves when each pull request is left out. A small sample tends to
lack the rare pull requests that matter most, so each interval also allows for a few that were not seen.
Leading axes are kept throughout, so that `benchmarks/intervals.py` can try thousands of samples at once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Interval = tuple[float, float]
Array = NDArray[np.float64]
Scale = Literal["rate", "count", "signed"]

ERROR_RATE = 0.05


def divide(numerators: ArrayLike, denominators: ArrayLike) -> Array:
    """The result is NaN where the rate is undefined."""
    return np.asarray(np.divide(numerators, np.where(np.equal(denominators, 0), np.nan, denominators)))


def for_json(value: float | Array) -> float | None:
    """Returns the value for JSON. It is None where undefined, and rounded so that the order of a sum does not show."""
    return None if np.isnan(value) else round(float(value), 12) + 0.0


@dataclass(frozen=True)
class Estimate:
    point: Array
    influences: Array  # The last axis is the pull requests. The squares add up to the variance.
    pulls: Array  # This many pull requests of equal weight would say as much. It is NaN where there are fewer than two.
    scale: Scale = "rate"
    largest: float = np.inf  # A signed figure cannot be further from 0 than this.

    @classmethod
    def of(cls, value: Callable[[Array], Array], by_pull: Array, sizes: Array, scale: Scale = "rate") -> "Estimate":
        """`value` takes sums of parts. The last axes of `by_pull` are pull request and part; `sizes` weighs each."""
        totals = by_pull.sum(-2, keepdims=True)
        point, counted = value(totals), np.count_nonzero(sizes, axis=-1)
        moves = np.nan_to_num(point - value((totals - by_pull).round(11)))
        return cls(
            point[..., 0],
            moves * np.sqrt(1 - 1 / np.maximum(counted, 1))[..., np.newaxis],
            np.where(counted > 1, divide(sizes.sum(-1) ** 2, (sizes**2).sum(-1)), np.nan),
            scale,
        )

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference is paired, so both estimates must be of the same pull requests in the same order."""
        pulls, largest = np.minimum(self.pulls, other.pulls), 1 if self.scale == "rate" else np.inf
        return Estimate(self.point - other.point, self.influences - other.influences, pulls, "signed", largest)

    @property
    def value(self) -> float | None:
        return for_json(self.point)

    def interval(self, comparisons: int = 1) -> Interval | None:
        low, high = map(for_json, self.bounds(comparisons))
        return None if low is None or high is None else (low, high)

    def bounds(self, comparisons: float = 1) -> tuple[Array, Array]:
        """The bounds are wide enough that this many intervals all hold at once, 95% of the time.

        They are NaN where there is no interval.
        """
        z = NormalDist().inv_cdf(1 - ERROR_RATE / 2 / comparisons)
        return self._of_rate(z) if self.scale == "rate" else self._around_point(z)

    def _of_rate(self, z: float) -> tuple[Array, Array]:
        """Gives Wilson's interval, for the number of independent trials that would vary as much.

        A quarter of a contrary pull request is added, so that at a rate of 0 or 1 each pull request is one trial.
        Wilson's limit falls short beside 0 and 1, so the limit on that side is Agresti and Coull's.
        """
        rate, unseen = self.point, 1 / (4 * self.pulls)
        trials = (rate * (1 - rate) + unseen) / ((self.influences**2).sum(-1) + unseen / self.pulls)
        padded = trials + z**2
        centre = (rate * trials + z**2 / 2) / padded
        inward = z * np.sqrt(rate * (1 - rate) * trials + z**2 / 4) / padded
        outward = z * np.sqrt(centre * (1 - centre) / padded)
        low, high = centre - np.where(rate > 0.5, inward, outward), centre + np.where(rate < 0.5, inward, outward)
        return np.maximum(low, 0), np.minimum(high, 1)

    def _around_point(self, z: float) -> tuple[Array, Array]:
        """The normal interval with z² / 2 unseen pull requests added, and longer on the side of the long tail.

        An unseen one has the influence of a typical one among those that move the figure. Where all move it, this
        widens as Student's t does. Where none does, it is the room for a difference too rare to have been met.
        """
        influences, step = self.influences.round(9), 1 / self.pulls
        variance = (influences**2).sum(-1)
        skew, typical = (np.nan_to_num(divide((influences**power).sum(-1), variance)) for power in (3, 4))
        moving = np.nan_to_num(divide(variance, typical))
        least = step * np.maximum(1 / (1 + moving), np.abs(self.point) / 2 if self.scale == "signed" else 0)
        if_normal = 3 * variance / (self.pulls + 1)  # A few pull requests can look alike by chance.
        reach = z * np.sqrt(variance + z**2 / 2 * np.max([typical, if_normal, least**2], 0))
        tail = skew * (2 if self.largest == 1 else 3)  # Counts have longer tails than rates.
        if self.scale == "count":  # It cannot fall below 0, so it has a long tail even where the sample shows none.
            tail = np.maximum(tail, (4 * variance + step**2) / (self.point + step))
        low, high = self.point - reach + np.minimum(tail, 0), self.point + reach + np.maximum(tail, 0)
        return np.maximum(low, 0 if self.scale == "count" else -self.largest), np.minimum(high, self.largest)


def signs_beyond_noise(differences: Estimate) -> Array:
    """Gives 1 or -1 for each difference that is beyond noise, and 0 for the rest, by Holm's correction for their
    number.

    The differences lie along the last of the leading axes.
    """
    found = np.zeros(differences.point.shape)
    for open_count in range(differences.point.shape[-1], 0, -1):
        due = (found == 0).sum(-1, keepdims=True) == open_count
        if due.any():
            low, high = differences.bounds(open_count)
            found = np.where(due, (low > 0) * 1.0 - (high < 0), found)
    return found


def pairwise_gaps(estimates: Sequence[Estimate]) -> Estimate:
    """Returns each estimate minus each later one, in the order of `itertools.combinations`."""
    pairs = [first.minus(second) for first, second in combinations(estimates, 2)]
    return replace(
        pairs[0],
        point=np.stack([pair.point for pair in pairs], -1),
        influences=np.stack([pair.influences for pair in pairs], -2),
        pulls=np.stack([pair.pulls for pair in pairs], -1),
    )
