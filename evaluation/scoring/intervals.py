"""95% intervals by a seeded bootstrap. Pull requests are drawn whole, since their rounds depend on each other."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

DRAWS = 2000
_PULLS_AT_ONCE = 64
_THREADS = ThreadpoolController()

Interval = tuple[float, float]
Array = NDArray[np.float64]


@lru_cache(maxsize=2)
def _times_drawn(pulls: int, seed: int) -> NDArray[np.uint8]:
    """By pull request, then draw. As floats, this would be most of the memory that a large dataset takes."""
    generator, times = np.random.default_rng([abs(seed), seed < 0]), np.empty((pulls, DRAWS), np.uint8)
    for draw in times.T:
        draw[:] = np.bincount(generator.integers(pulls, size=pulls), minlength=pulls)
    return times


def resample(by_pull: Array, seed: int) -> Array:
    """The totals of each draw, from a row for each pull request. Equal lengths and seeds pair the draws."""
    rows, times = by_pull.reshape(len(by_pull), -1), _times_drawn(len(by_pull), seed)
    counted = np.flatnonzero(rows.any(1))  # a slice leaves most of them out
    totals = np.zeros((rows.shape[1], DRAWS))
    with _THREADS.limit(limits=1):  # on products this small, more threads only wait for each other
        for block in np.array_split(counted, len(counted) // _PULLS_AT_ONCE + 1):
            totals += rows[block].T @ times[block].astype(float)
    return totals.T.reshape(DRAWS, *by_pull.shape[1:])


def divide(numerators: ArrayLike, denominators: ArrayLike) -> Array:
    """NaN where the rate is undefined."""
    return np.asarray(np.divide(numerators, np.where(np.equal(denominators, 0), np.nan, denominators)))


def central(draws: Array) -> Interval | None:
    """The middle 95% of the draws in which the figure is defined."""
    defined = draws[~np.isnan(draws)]
    if not len(defined):
        return None
    low, high = np.quantile(defined, [0.025, 0.975]).round(12)
    return float(low), float(high)


def ratio_interval(numerators: Sequence[float], denominators: Sequence[float], seed: int) -> Interval | None:
    """Of sum(numerators) / sum(denominators), with an entry for each pull request. One alone gives no interval."""
    return ratio_intervals(np.array([[numerators, denominators]], float), seed)[0]


def ratio_intervals(ratios: Array, seed: int) -> list[Interval | None]:
    """Many at once. The axes are ratio, (numerator, denominator) and pull request."""
    enough = np.count_nonzero(ratios[:, 1], axis=1) > 1
    if not enough.any():
        return [None] * len(ratios)
    numerators, denominators = resample(ratios.T, seed).transpose(1, 2, 0)
    return [central(draws) if ok else None for draws, ok in zip(divide(numerators, denominators), enough, strict=True)]
