"""A chart as SVG. Leather chooses the scales and draws the axes; the marks are ours, since each is a named link."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, product
from typing import Any, NamedTuple
from urllib.parse import urlencode
from xml.etree.ElementTree import Element, SubElement, tostring

import leather

from mcr.evaluation.intervals import Interval
from mcr.evaluation.scoring.tables import Where

COLOURS = 12
_WIDTH, _HEIGHT = 1100, 400
_LETTER, _LINE, _DOT = 8, 16, 5  # A letter, a line of text and a dot take this much room.
_LONGEST_NAME = 36


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Mapping[float, str] | None = None  # By default, the ticks are round numbers from 0.
    is_rate: bool = False


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    text: str
    where: Where | None = None
    x_interval: Interval | None = None
    y_interval: Interval | None = None


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]  # A line joins them, and the name stands by the last.


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    note: str


def tasks_address(where: Where) -> str:
    return f"#tasks?{urlencode(where)}"


def svg(chart: Chart, numbers: Mapping[str, int]) -> str:
    """`numbers` gives each reviewer its colour."""
    points = [point for series in chart.series for point in series.points]
    drawn = leather.Chart()
    drawn.add_series(leather.Series([(point.x, point.y) for point in points]), _Marks(chart.series, numbers))
    _add_axis(chart.x, [max(one.x, *one.x_interval or (0,)) for one in points], drawn.add_x_scale, drawn.add_x_axis)
    _add_axis(chart.y, [max(one.y, *one.y_interval or (0,)) for one in points], drawn.add_y_scale, drawn.add_y_axis)
    # Leather leaves a margin of a twentieth of the width on every side, of which the top and bottom are cut away.
    root = Element("svg", {"viewBox": f"30 35 {_WIDTH - 50} {_HEIGHT}", "role": "group", "aria-label": chart.title})
    root.append(drawn.to_svg_group(_WIDTH, _HEIGHT + 80))
    return tostring(root, encoding="unicode")


def _add_axis(
    axis: Axis, reach: Sequence[float], add_scale: Callable[..., None], add_axis: Callable[..., None]
) -> None:
    if ticks := axis.ticks:
        add_scale(min(ticks), max(ticks))
        add_axis(list(ticks), lambda value, *_: ticks[value], axis.title)
    else:
        top = max(*reach, 0.2 if axis.is_rate else 1)
        add_scale(0, 1 if axis.is_rate and top > 0.8 else top)  # Leather would round a rate up past 1.
        add_axis(None, lambda value, *_: f"{float(value):g}", axis.title)


class _Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def holds(self, other: "_Box") -> bool:
        return (
            self.left <= other.left
            and other.right <= self.right
            and self.top <= other.top
            and other.bottom <= self.bottom
        )

    def nearest_end(self, x: float) -> tuple[float, float]:
        return self.left if self.left > x else self.right, (self.top + self.bottom) / 2

    def overlaps(self, other: "_Box") -> bool:
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )


def _places_around(x: float, y: float, length: float) -> Iterator[_Box]:
    """The nearest place comes first."""
    steps = product(range(-24, 25), (0, 2, 5, 10, 20), (1, -1))
    for lines, columns, side in sorted(steps, key=lambda step: math.hypot(step[0], step[1])):
        edge, middle = x + side * (_DOT + 4 + columns * _LINE), y + lines * _LINE
        left = edge if side > 0 else edge - length
        yield _Box(left, middle - _LINE / 2, left + length, middle + _LINE / 2)


def _free_place(x: float, y: float, length: float, dots: Sequence[_Box], names: Sequence[_Box], plot: _Box) -> _Box:
    """Where a name covers nothing, and the line to it crosses no other name."""

    def is_free(box: _Box) -> bool:
        edge, middle = box.nearest_end(x)
        line = _Box(min(x, edge), min(y, middle), max(x, edge), max(y, middle))
        return not any(map(box.overlaps, [*dots, *names])) and not any(map(line.overlaps, names))

    inside = [box for box in _places_around(x, y, length) if plot.holds(box)]
    uncovered = (box for box in inside if not any(map(box.overlaps, [*dots, *names])))
    return next(chain(filter(is_free, inside), uncovered, inside))


@dataclass
class _Marks:
    """The marks of a chart, in the form of a leather shape. No name covers a dot or another name."""

    series: Sequence[Series]
    numbers: Mapping[str, int]

    def validate_series(self, series: object) -> bool:
        return True

    def to_svg(self, width: float, height: float, x_scale: Any, y_scale: Any, *_: object) -> Element:
        def at(x: float, y: float) -> tuple[float, float]:
            return round(float(x_scale.project(x, 0, width)), 1), round(float(y_scale.project(y, height, 0)), 1)

        centres = (at(point.x, point.y) for series in self.series for point in series.points)
        dots = [_Box(x - _DOT, y - _DOT, x + _DOT, y + _DOT) for x, y in centres]
        plot, names = _Box(0, -_LINE, width, height + _LINE / 2), list[_Box]()
        marks = Element("g")
        for series in self.series:
            name = series.name if len(series.name) <= _LONGEST_NAME else _shortened(series.name)
            last = series.points[-1]
            names.append(_free_place(*at(last.x, last.y), len(name) * _LETTER, dots, names, plot))
            marks.insert(0, self._series(series, name, names[-1], at))
        return marks

    def _series(self, series: Series, name: str, box: _Box, at: Callable[..., tuple[float, float]]) -> Element:
        number = self.numbers.get(series.name)
        colour = {"style": f"--series: var(--c{(number - 1) % COLOURS})"} if number else {}
        group = Element("g", {"class": "series", **colour})

        def line(kind: str, *ends: tuple[float, float]) -> None:
            SubElement(group, "polyline", {"class": kind, "points": " ".join(f"{x:g},{y:g}" for x, y in ends)})

        line("trend", *(at(point.x, point.y) for point in series.points))
        for point in series.points:
            if point.x_interval:
                line("interval", *(at(end, point.y) for end in point.x_interval))
            if point.y_interval:
                line("interval", *(at(point.x, end) for end in point.y_interval))
        for point in series.points:
            x, y = at(point.x, point.y)
            link = SubElement(group, "a", {"href": tasks_address(point.where)} if point.where else {})
            SubElement(link, "title").text = f"{series.name}: {point.text}"
            SubElement(link, "circle", cx=str(x), cy=str(y), r=str(_DOT))
        edge, middle = box.nearest_end(x)
        line("leader", (x, y), (edge, middle))
        place = {"x": f"{edge:g}", "y": f"{middle:g}", "dy": "0.35em", "text-anchor": "start" if edge > x else "end"}
        SubElement(link, "text", place).text = name
        return group


def _shortened(name: str) -> str:
    """The end stays, since that is where versions and histories differ."""
    return f"{name[: _LONGEST_NAME // 2]}…{name[1 - _LONGEST_NAME // 2 :]}"
