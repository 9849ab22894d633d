"""Tables of figures, made once for the terminal, for Markdown and for the page."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mcr.display.summary import paragraphs, plain, table
from mcr.evaluation.intervals import Interval
from mcr.evaluation.scoring.ranking import Standing
from mcr.evaluation.scoring.samples import Share

Where = dict[str, str]  # the filters of the page's task list that lead to the tasks behind a figure


@dataclass(frozen=True)
class Cell:
    text: str
    where: Where | None = None
    rate: float | None = None  # shades the cell
    interval: Interval | None = None
    detail: str = ""  # such as the counts behind a rate


@dataclass(frozen=True)
class Row:
    name: str
    cells: Sequence[Cell]
    is_baseline: bool = False


@dataclass(frozen=True)
class FigureTable:
    title: str
    headers: Sequence[str]
    rows: Sequence[Row]
    note: str = ""
    first_header: str = "Reviewer"
    wordy: Sequence[str] = ()  # the headers of columns that hold words

    def without_intervals(self) -> "FigureTable":
        rows = [replace(row, cells=[replace(cell, interval=None) for cell in row.cells]) for row in self.rows]
        return replace(self, rows=rows)

    def markdown(self) -> str:
        if not self.rows:
            return ""
        rows = [[row.name, *(_cell_text(cell) for cell in row.cells)] for row in self.rows]
        headers = [plain(header) for header in (self.first_header, *self.headers)]
        return paragraphs(f"## {plain(self.title)}", table(headers, rows), plain(self.note))


def _cell_text(cell: Cell) -> str | None:
    text = f"{cell.text} {span(cell.interval)}" if cell.interval else cell.text
    return None if text == "-" else text


def fixed(value: float | None, digits: int = 3) -> str:
    """A half rounds up, as in published tables, although 0.5375 is a little less as a float."""
    return "-" if value is None else f"{value + 1e-13:.{digits}f}"


def span(interval: Interval | None) -> str:
    return f"[{fixed(interval[0])}, {fixed(interval[1])}]" if interval else ""


def dollars(value: float | None) -> str:
    if value is None:
        return "-"
    return f"${value:,.2f}" if value >= 1 or not value else f"${value:.4f}"


def whole(count: float) -> str:
    """A count is a mean where there are repeats."""
    return f"{count:.1f}".removesuffix(".0")


def rate_cell(rate: float | None, where: Where | None, interval: Interval | None = None, detail: str = "") -> Cell:
    return Cell(fixed(rate), None if rate is None else where, rate, interval, detail)


def share_cell(share: Share, where: Where | None, *, detail: bool = True) -> Cell:
    return rate_cell(share.rate, where, share.interval, f"{whole(share.count)} of {whole(share.of)}" * detail)


def rank_cell(standing: Standing) -> Cell:
    if not standing.rank_range:
        return Cell("-", detail=f"Not ranked: {standing.unranked}" if standing.unranked else "")
    if not standing.tied_with:
        return Cell(str(standing.rank))
    best, worst = standing.rank_range
    return Cell(f"{standing.rank} ({best}-{worst})", detail=f"Within noise of {', '.join(standing.tied_with)}")


def count_cell(count: float, where: Where | None = None) -> Cell:
    return Cell(whole(count), where if count else None)
