"""The page's charts, as positions for the template to draw."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mcr.evaluation.intervals import Interval
from mcr.evaluation.oracles.human import views
from mcr.evaluation.oracles.human.scores import RunScore, Scores
from mcr.evaluation.scoring.tables import Where, dollars, fixed


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: dict[float, str]
    low: float
    high: float
    scale: Callable[[float], float] = float

    def share(self, value: float) -> float:
        """From 0 at one end to 1 at the other."""
        low, high = self.scale(self.low), self.scale(self.high)
        return (self.scale(max(value, self.low)) - low) / (high - low)


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    text: str
    where: Where | None
    x_interval: Interval | None = None
    y_interval: Interval | None = None


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    note: str


def charts(scores: Scores) -> list[Chart]:
    ranked = [run for run in scores.runs if run.rank]
    runs = {run.reviewer: run for run in ranked}
    if parrot := views.unlisted_parrot(scores):
        runs[views.parrot_label(scores)] = parrot
    made = _precision_and_recall(runs), _by_cost(ranked, scores), _by_round(runs, scores)
    return [chart for chart in made if chart]


def _rate_axis(title: str, series: Sequence[Series], reach: Callable[[Point], float]) -> Axis:
    highest = max(reach(point) for one in series for point in one.points)
    step = 0.1 if highest <= 0.7 else 0.2
    steps = max(math.ceil(highest / step - 1e-9), 2)
    return Axis(title, {step * tick: f"{step * tick:.1f}" for tick in range(steps + 1)}, 0, step * steps)


def _top(point: Point) -> float:
    return max((point.y, *(point.y_interval or ())))


def _right(point: Point) -> float:
    return max((point.x, *(point.x_interval or ())))


def _where(name: str, run: RunScore, **filters: str) -> Where | None:
    return views.link_to(run)(**filters) if name == run.reviewer else None


def _precision_and_recall(runs: dict[str, RunScore]) -> Chart | None:
    series = [
        Series(name, [Point(x, y, text, _where(name, run), run.intervals["recall"], run.intervals["precision"])])
        for name, run in runs.items()
        if (x := run.recall) is not None and (y := run.precision) is not None
        for text in [f"precision {fixed(y)}, recall {fixed(x)}"]
    ]
    if not series:
        return None
    note = "Up is less noise, right is more found. The bars are 95% intervals."
    axes = _rate_axis("Recall", series, _right), _rate_axis("Precision", series, _top)
    return Chart("Precision against recall", *axes, series, note)


def _by_cost(runs: Sequence[RunScore], scores: Scores) -> Chart | None:
    series = [
        Series(run.reviewer, [Point(x, y, text, _where(run.reviewer, run), y_interval=run.intervals["f_beta"])])
        for run in runs
        if (x := 0.0 if run.cost.free else run.cost.per_pr) is not None and (y := run.f_beta) is not None
        for text in [f"{scores.measure} {fixed(y)} at {dollars(x)} a pull request"]
    ]
    costs = [one.points[0].x for one in series]
    if not any(costs):
        return None
    lowest, highest = math.floor(math.log10(min(filter(None, costs)))), math.floor(math.log10(max(costs))) + 1
    ticks = {10.0**power: f"${10.0**power:.{max(-power, 0)}f}" for power in range(lowest, highest + 1)}
    note = "Up and to the left is better value." + " Those of unknown cost are left out." * (len(series) < len(runs))
    if not all(costs):
        ticks[10.0 ** (lowest - 1)] = "none"
        note += " None: it reported no model cost."
    x_axis = Axis("Cost of a pull request (log scale)", ticks, min(ticks), max(ticks), math.log10)
    return Chart("Quality against cost", x_axis, _rate_axis(scores.measure, series, _top), series, note)


def _by_round(runs: dict[str, RunScore], scores: Scores) -> Chart | None:
    series = [
        Series(
            name,
            [
                Point(int(number), y, text, _where(name, run, round=number))
                for number, figures in run.slices.round.items()
                if (y := figures.f_beta) is not None
                for text in [f"{scores.measure} {fixed(y)} in round {number} ({figures.scored} tasks)"]
            ],
        )
        for name, run in runs.items()
    ]
    rounds = sorted({point.x for one in series for point in one.points})
    if len(rounds) < 2:
        return None
    ticks = {number: str(number) for number in rounds[:: math.ceil(len(rounds) / 12)]}
    x_axis = Axis("Round", ticks, rounds[0] - 0.3, rounds[-1] + 0.3)
    note = "Few pull requests reach the later rounds, so those figures are rough."
    return Chart(f"{scores.measure} by round", x_axis, _rate_axis(scores.measure, series, _top), series, note)
