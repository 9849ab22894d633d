"""How far a judge's answers on pairs agree with labels."""

from collections import Counter, defaultdict

import numpy as np

from mcr.evaluation.scoring.intervals import Array, Interval, central, divide, resample
from mcr.records.base import Record

_CELLS = ((True, True), (True, False), (False, True), (False, False))  # (judge, label): tp, fp, fn, tn


class Agreement(Record):
    pairs: int
    tp: int
    fp: int
    fn: int
    tn: int
    kappa: float | None
    kappa_interval: Interval | None  # 95%, by a bootstrap over pull requests
    precision: float | None
    recall: float | None


class Confusion:
    def __init__(self) -> None:
        self._by_pull: dict[str, Counter[tuple[bool, bool]]] = defaultdict(Counter)

    def add(self, pr: str, judged: bool, labelled: bool) -> None:
        self._by_pull[pr][judged, labelled] += 1

    def agreement(self, seed: int) -> Agreement:
        in_order = (self._by_pull[pr] for pr in sorted(self._by_pull))  # the draws must not depend on what came first
        by_pull = np.array([[counts[cell] for cell in _CELLS] for counts in in_order]).reshape(-1, 4)
        tp, fp, fn, tn = map(int, totals := by_pull.sum(axis=0))
        return Agreement(
            pairs=tp + fp + fn + tn,
            tp=tp,
            fp=fp,
            fn=fn,
            tn=tn,
            kappa=None if np.isnan(value := kappa(totals)) else float(value),
            kappa_interval=central(kappa(resample(by_pull, seed))) if len(by_pull) > 1 else None,
            precision=tp / (tp + fp) if tp + fp else None,
            recall=tp / (tp + fn) if tp + fn else None,
        )


def kappa(counts: Array) -> Array:
    """Cohen's, of each row of tp, fp, fn and tn. From counts, so that all the draws of a bootstrap take one step."""
    tp, fp, fn, tn = counts.T
    return divide(2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))
