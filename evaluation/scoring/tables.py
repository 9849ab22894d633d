"""Tables of figures, made once for the terminal, for Markdown and for the page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcr.display.summary import paragraphs, plain, table
from mcr.evaluation.intervals import Interval

Where = dict[str, str]  # These filters of the page's task list lead to the tasks behind a figure.


@dataclass(frozen=True)
class Cell:
    text: str
    where: Where | None = None
    rate: float | None = None  # The rate shades the cell.
    interval: Interval | None = None
    detail: str = ""  # An example is the counts behind a rate.


@dataclass(frozen=True)
class Row:
    name: str
    cells: Sequence[Cell]
    is_baseline: bool = False
    marks: Sequence[str] = ()  # A reader must know these before comparing the row with others.


@dataclass(frozen=True)
class FigureTable:
    title: str
    headers: Sequence[str]
    rows: Sequence[Row]
    note: str = ""
    first_header: str = "Reviewer"
    wordy: Sequence[str] = ()  # The columns with these headers hold words.
    gauged: str | None = None  # The page also draws the column with this header.
    shaded: bool = False  # The page shades each cell by its rate.

    def without_empty_columns(self) -> "FigureTable":
        kept = [at for at in range(len(self.headers)) if any(row.cells[at].text != "-" for row in self.rows)]
        rows = [replace(row, cells=[row.cells[at] for at in kept]) for row in self.rows if kept]
        return replace(self, headers=[self.headers[at] for at in kept], rows=rows)

    def in_parts(self, most_columns: int) -> list["FigureTable"]:
        """Tables of about equal width, which each repeat the names."""
        size = math.ceil(len(self.headers) / math.ceil(len(self.headers) / most_columns)) if self.headers else 1
        return [
            replace(
                self,
                title=f"{self.title}, continued" if start else self.title,
                headers=self.headers[start : start + size],
                rows=[replace(row, cells=row.cells[start : start + size]) for row in self.rows],
                note=self.note if start + size >= len(self.headers) else "",
            )
            for start in range(0, len(self.headers), size)
        ]

    def without_intervals(self) -> "FigureTable":
        rows = [replace(row, cells=[replace(cell, interval=None) for cell in row.cells]) for row in self.rows]
        return replace(self, rows=rows)

    def markdown(self) -> str:
        if not self.rows:
            return ""
        headers = [plain(header) for header in (self.first_header, *self.headers)]
        sides = ["left", *("left" if header in self.wordy else "right" for header in self.headers)]
        rows = [[row.name, *map(_cell_text, row.cells)] for row in self.rows]
        marks = "\n".join(
            plain(f"- {mark.capitalize()}: {', '.join(row.name for row in self.rows if mark in row.marks)}.")
            for mark in dict.fromkeys(mark for row in self.rows for mark in row.marks)
        )
        return paragraphs(f"## {plain(self.title)}", table(headers, rows, sides), marks, plain(self.note))


def _cell_text(cell: Cell) -> str:
    return f"{cell.text} {span(cell.interval, 2)}" if cell.interval else cell.text


def fixed(value: float | None, digits: int = 3) -> str:
    """A half rounds up, as in published tables, although 0.5375 is a little less as a float."""
    return "-" if value is None else f"{value + 1e-13:.{digits}f}"


def span(interval: Interval | None, digits: int = 3) -> str:
    return f"[{fixed(interval[0], digits)}, {fixed(interval[1], digits)}]" if interval else ""


def dollars(value: float | None) -> str:
    if value is None:
        return "-"
    return f"${value:,.2f}" if value >= 1 or not value else f"${value:.4f}"


def whole(count: float) -> str:
    """A count is a mean where there are repeats."""
    return f"{count:.1f}".removesuffix(".0")


def counted(count: float, noun: str) -> str:
    return f"{whole(count)} {noun}{'' if count == 1 else 's'}"


def rate_cell(rate: float | None, where: Where | None, interval: Interval | None = None, detail: str = "") -> Cell:
    return Cell(fixed(rate), None if rate is None else where, rate, interval, detail)


def count_cell(count: float, where: Where | None = None) -> Cell:
    return Cell(whole(count), where if count else None)
