"""Which figures each chart shows. A chart with nothing to show has no series."""

import math
from collections.abc import Iterator

from mcr.evaluation.oracles.human import views
from mcr.evaluation.oracles.human.filtering import distinct
from mcr.evaluation.oracles.human.grades import WHOLE_PR
from mcr.evaluation.oracles.human.scores import RunScore, Scores
from mcr.evaluation.report.drawing import Axis, Chart, Point, Series
from mcr.evaluation.scoring.costs import cost
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.tables import Where, dollars, fixed

_BARS = "The bars are 95% intervals."


def _shown(scores: Scores) -> Iterator[tuple[str, RunScore]]:
    """The ranked runs, and the parrot."""
    yield from ((run.reviewer, run) for run in scores.runs if run.rank)
    if parrot := views.unlisted_parrot(scores):
        yield views.parrot_label(scores), parrot


def _where(name: str, run: RunScore, **filters: str) -> Where | None:
    return views.link_to(run)(**filters) if name == run.reviewer else None


def caught_against_comments(scores: Scores) -> Chart:
    series = [
        Series(name, [Point(x, y, text, _where(name, run), y_interval=whole.intervals["caught"])])
        for name, run in _shown(scores)
        if (whole := run.whole_pr) and (x := whole.comments_per_pr) is not None and (y := whole.caught) is not None
        for text in [f"caught {fixed(y)}, for {fixed(x, 2)} comments a pull request"]
    ]
    axes = Axis("Comments on a pull request"), Axis("Share of defects caught", is_rate=True)
    note = f"Up and to the left is better: more caught, and less to read. {_BARS}"
    return Chart("Caught against comments", *axes, series, note)


def precision_against_recall(scores: Scores) -> Chart:
    series = [
        Series(name, [Point(x, y, text, _where(name, run), run.intervals["recall"], run.intervals["precision"])])
        for name, run in _shown(scores)
        if (x := run.recall) is not None and (y := run.precision) is not None
        for text in [f"precision {fixed(y)}, recall {fixed(x)}"]
    ]
    note = f"By the {scores.rule} rule. Up is less noise, and right is more found. {_BARS}"
    return Chart(
        "Precision against recall", Axis("Recall", is_rate=True), Axis("Precision", is_rate=True), series, note
    )


def over_thresholds(scores: Scores) -> Chart:
    recall = "Share of defects caught" if scores.ranked_by == WHOLE_PR else "Recall"
    lines = {
        run.reviewer: [
            Point(x, y, f"confidence of {point.threshold:g} or more: precision {fixed(y)}, {recall.lower()} {fixed(x)}")
            for point in distinct(run.by_confidence)
            if (x := point.recall) is not None and (y := point.precision) is not None
        ][::-1]
        for run in scores.runs
    }
    series = [Series(name, points) for name, points in lines.items() if len(points) > 1]
    axes = Axis(recall, is_rate=True), Axis("Precision", is_rate=True)
    return Chart("Over a confidence threshold", *axes, series, "The threshold falls from left to right.")


def against_cost(ranking: Ranking) -> Chart:
    """The measure that ranks, under any oracle."""
    measure, spent = ranking.table.headline, {sample: cost(sample) for sample in ranking.ranked}
    prices = {
        sample: price for sample, each in spent.items() if (price := 0.0 if each.free else each.per_pr) is not None
    }
    powers = [math.floor(math.log10(price)) for price in prices.values() if price] or [0]
    ticks: dict[float, str] = {
        power: f"${10.0**power:.{max(-power, 0)}f}" for power in range(min(powers), max(powers) + 2)
    }
    note = "Up and to the left is better value." + " Those of unknown cost are left out." * (len(prices) < len(spent))
    if not all(prices.values()):
        ticks[min(ticks) - 1] = "none"
        note += " None: it reported no model cost."
    series = [
        Series(sample.name, [Point(math.log10(price) if price else min(ticks), share.rate, text, None, None, bar)])
        for sample, price in prices.items()
        if any(prices.values()) and (share := sample.share(measure)).rate is not None
        for text, bar in [(f"{measure.label} {fixed(share.rate)} at {dollars(price)} a pull request", share.interval)]
    ]
    axes = Axis("Cost of a pull request (log scale)", ticks), Axis(measure.label, is_rate=measure.is_rate)
    return Chart("Quality against cost", *axes, series, note)


def over_versions(scores: Scores) -> Chart:
    lines: dict[str, list[Point]] = {}
    for place, point in enumerate(scores.trend, 1):
        for run in point.runs:
            if run.overall and (y := run.overall.value) is not None:
                text = f"{scores.measure} {fixed(y)} on {point.dataset} ({run.overall.prs} pull requests)"
                lines.setdefault(run.reviewer, []).append(Point(place, y, text))
    ticks: dict[float, str] = {place: point.dataset.partition("@")[2] for place, point in enumerate(scores.trend, 1)}
    series = [Series(name, points) for name, points in lines.items()]
    note = "Each version holds other pull requests, so a figure can move although its reviewer has not changed."
    return Chart(
        f"{scores.measure} over versions", Axis("Version", ticks), Axis(scores.measure, is_rate=True), series, note
    )


def by_round(scores: Scores) -> Chart:
    lines = {
        name: [
            Point(int(number), y, text, _where(name, run, round=number))
            for number, figures in run.slices.round.items()
            if (y := figures.f_beta) is not None
            for text in [f"{scores.measure} {fixed(y)} in round {number} ({figures.scored} tasks)"]
        ]
        for name, run in _shown(scores)
    }
    rounds = {int(point.x) for points in lines.values() for point in points}
    series = [Series(name, points) for name, points in lines.items() if points and len(rounds) > 1]
    x_axis = Axis("Round", {number: str(number) for number in range(1, max(rounds, default=1) + 1)})
    note = "Few pull requests reach the later rounds, so those figures are rough."
    return Chart(f"{scores.measure} by round", x_axis, Axis(scores.measure, is_rate=True), series, note)
