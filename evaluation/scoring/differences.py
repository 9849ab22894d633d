"""How far two runs are apart on each measure, and the gate that guards some of those measures."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from mcr.errors import McrError, unknown
from mcr.evaluation.intervals import Array, Interval
from mcr.evaluation.scoring.costs import cost
from mcr.evaluation.scoring.measures import Measure, PerPull, Reviews
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.tables import dollars, fixed
from mcr.records.base import Record

COST = "cost_per_pr"
UNMATCHED_LABELS = {"false_alarms": "False alarms", "unconfirmed": "Unconfirmed findings"}

Outcome = Literal["better", "worse", "within noise", "undecided"]


class Difference(NamedTuple):
    """B minus A, on one measure."""

    label: str
    a: float | None
    b: float | None
    value: float | None
    interval: Interval | None
    direction: int
    in_dollars: bool = False

    @classmethod
    def of(cls, first: Sample, second: Sample, measure: Measure) -> Self:
        change, (a, b) = second.change_from(first, measure), (one.estimate(measure).value for one in (first, second))
        return cls(measure.label, a, b, change.value, change.interval(), measure.direction)

    @property
    def outcome(self) -> Outcome:
        if self.value is None or not self.interval:
            return "undecided"
        side = ((self.interval[0] > 0) - (self.interval[1] < 0)) * self.direction
        return "better" if side > 0 else "worse" if side else "within noise"

    def shown(self, value: float | None, *, signed: bool = False) -> str:
        """The sentences and the table both write a figure through this, so that they agree to the last digit."""
        if value is None:
            return "-"
        sign = "-" if value < 0 else "+" * signed
        return sign + (dollars if self.in_dollars else fixed)(abs(value))


@dataclass(frozen=True)
class _CostPerPull(Measure):
    """The cost in units of a typical pull request's cost, since an interval allows for a few unseen steps of 1."""

    unit: float

    @property
    def is_rate(self) -> bool:
        return False

    def parts(self, reviews: Reviews) -> Array:
        assert isinstance(reviews, Sample)
        shares = reviews.pull_shares(skip_failed=False)
        paid = [(review.expense and review.expense.cost) or 0 for _, review in reviews.reviews()]
        return np.stack([np.reshape(paid, shares.shape) / self.unit, shares], -1)


def _of_cost(first: Sample, second: Sample) -> Difference:
    a, b = cost(first).per_pr, cost(second).per_pr
    known = Difference("Cost / PR", a, b, None, None, direction=-1, in_dollars=True)
    if a is None or b is None:
        return known
    if not (unit := max(a, b)):
        return known._replace(value=0, interval=(0, 0))
    bounds = second.change_from(first, _CostPerPull("", unit)).interval()
    return known._replace(value=round(b - a, 12), interval=bounds and (bounds[0] * unit, bounds[1] * unit))


def differences(first: Sample, second: Sample) -> dict[str, Difference]:
    """Returns the differences by JSON name, for the oracle's measures, the findings that match nothing, and the
    cost.
    """
    measures = dict(first.table.measures) | {
        f"{name}_per_pr": PerPull(f"{UNMATCHED_LABELS[name]} / PR", counted, skip_failed=True, lower_is_better=True)
        for name, counted in first.table.unmatched.items()
    }
    measured = {name: Difference.of(first, second, measure) for name, measure in measures.items()}
    return measured | {COST: _of_cost(first, second)}


class Guard(Record):
    """One measure that `--fail-if-worse` watches."""

    measure: str
    margin: float | None  # This is in the measure's own unit. None means that noise is the margin.
    tripped: bool
    reason: str


def guards(asked: Sequence[str], measured: Mapping[str, Difference]) -> Iterator[Guard]:
    """Each is `MEASURE`, `MEASURE=MARGIN` or `MEASURE=PERCENT%`. An empty one is the measure that ranks."""
    for spec in dict.fromkeys(part.strip() for each in asked for part in each.split(",")):
        typed, has_margin, margin = (part.strip() for part in spec.partition("="))
        name = typed.lower().replace("-", "_") if spec else next(iter(measured))
        if name not in measured:
            raise McrError(f"--fail-if-worse: {unknown('measure', typed, measured)}")
        difference = measured[name]
        allowed = _margin(margin, difference.a or 0) if has_margin else None
        yield _guard(name, difference, allowed, is_named=bool(spec))


def _margin(typed: str, reference: float) -> float:
    try:
        size = float(typed.removeprefix("$").removesuffix("%"))
    except ValueError:
        size = math.nan
    if not 0 <= size < math.inf:
        raise McrError(f"--fail-if-worse: {typed!r} is no margin; give how much worse B may be, such as 0.02 or 10%")
    return round(abs(reference) * size / 100, 12) if typed.endswith("%") else size


def _guard(name: str, difference: Difference, margin: float | None, *, is_named: bool) -> Guard:
    loss = -(difference.value or 0) * difference.direction
    worse = f"is worse by {difference.shown(loss)}"
    if difference.value is None:  # A guard that the user named must not pass for want of a figure.
        tripped, reason = is_named, "cannot be checked, since a side has no figure for it"
    elif loss <= 0:
        tripped, reason = False, "is no worse"
    elif margin is None:
        tripped = difference.outcome == "worse"
        reason = f"{worse}, which is {'beyond' if tripped else 'not beyond'} noise"
    else:
        tripped = loss > margin
        reason = f"{worse}, which is {'more than' if tripped else 'within'} its margin of {difference.shown(margin)}"
    return Guard(measure=name, margin=margin, tripped=tripped, reason=f"{difference.label} {reason}")
