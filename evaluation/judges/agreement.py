"""How far a judge's answers on pairs agree with labels."""

from collections import Counter, defaultdict

import numpy as np

from mcr.evaluation.intervals import Array, Estimate, Interval, divide
from mcr.records.base import Record

# Each cell is (judge, label), in the order tp, fp, fn, tn.
_CELLS = ((True, True), (True, False), (False, True), (False, False))


class Agreement(Record):
    pairs: int
    tp: int
    fp: int
    fn: int
    tn: int
    kappa: float | None
    kappa_interval: Interval | None  # This is a 95% interval.
    precision: float | None
    recall: float | None


class Confusion:
    def __init__(self) -> None:
        self._by_pull: dict[str, Counter[tuple[bool, bool]]] = defaultdict(Counter)

    def add(self, pr: str, judged: bool, labelled: bool) -> None:
        self._by_pull[pr][judged, labelled] += 1

    def agreement(self) -> Agreement:
        in_order = (self._by_pull[pr] for pr in sorted(self._by_pull))
        by_pull = np.array([[counts[cell] for cell in _CELLS] for counts in in_order]).reshape(-1, 4)
        tp, fp, fn, tn = map(int, totals := by_pull.sum(axis=0))
        return Agreement(
            pairs=tp + fp + fn + tn,
            tp=tp,
            fp=fp,
            fn=fn,
            tn=tn,
            kappa=None if np.isnan(value := kappa(totals)) else float(value),
            kappa_interval=_kappa_interval(by_pull),
            precision=tp / (tp + fp) if tp + fp else None,
            recall=tp / (tp + fn) if tp + fn else None,
        )


def _kappa_interval(by_pull: Array) -> Interval | None:
    """Kappa runs from -1 to 1, so it is taken as a rate on that scale."""
    counts = by_pull.astype(float)
    interval = Estimate.of(lambda totals: (kappa(totals) + 1) / 2, counts, counts.sum(-1)).interval()
    return (2 * interval[0] - 1, 2 * interval[1] - 1) if interval else None


def kappa(counts: Array) -> Array:
    """Returns Cohen's kappa for each row of tp, fp, fn and tn.

    It works from counts, so that many rows take one step.
    """
    tp, fp, fn, tn = np.moveaxis(counts, -1, 0)
    return divide(2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
