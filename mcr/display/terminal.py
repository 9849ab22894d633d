"""Markdown fitted to a width: for a terminal, and for a panel that does not scroll sideways."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Sequence
from itertools import zip_longest

from mcr.display.commands import QUOTED_COMMAND

_TABLE = re.compile(r"(?m)^(\|.*\n\|[-:| ]+\|(?:\n\|.*)*)")
_UNBROKEN = "\0"  # It stands for the spaces of a command while its line is wrapped.
_GAP = 2
_WIDEST_PROSE = 120
_WIDEST_NAME = 22  # A longer cell of words wraps where its table would not fit otherwise.
_FIGURE = re.compile(r"[-+$\d.,%\[\]() s]*")

Column = Sequence[str]  # A column is its heading, its rule and its cells.


def for_output(markdown: str) -> str:
    """A pipe or a file gets the Markdown as it is, unless COLUMNS asks for a width."""
    if not (sys.stdout.isatty() or os.environ.get("COLUMNS")):
        return markdown
    return as_text(markdown, max(shutil.get_terminal_size().columns, 40))


def as_text(markdown: str, width: int) -> str:
    parts = _TABLE.split(markdown)
    return "".join(_table(part, width) if at % 2 else _prose(part, width) for at, part in enumerate(parts))


def with_narrow_tables(markdown: str, width: int, padding: int) -> str:
    """Split each wide table into several, which repeat its first column."""

    def split(table: re.Match[str]) -> str:
        parts = _in_parts(_columns(table[0]), width, lambda column: _least_width(column) + padding)
        return "\n\n".join("\n".join(f"|{'|'.join(row)}|" for row in zip(*part, strict=True)) for part in parts)

    return _TABLE.sub(split, markdown)


def _unescaped(text: str) -> str:
    return re.sub(r"\\([\\|<(])", r"\1", text)


def _wrapped(text: str, width: int, *, indent: str = "", cut_words: bool = False) -> list[str]:
    return textwrap.wrap(text, width, subsequent_indent=indent, break_long_words=cut_words, break_on_hyphens=False)


def _prose(markdown: str, width: int) -> str:
    """Indented and fenced lines are code or commands, which must stay whole to be copied."""
    lines, is_fenced = [], False
    for line in markdown.split("\n"):
        is_fenced ^= line.startswith("```")
        if is_fenced or not line[:1].strip():
            lines.append(line)
        else:
            whole = QUOTED_COMMAND.sub(lambda found: found[0].replace(" ", _UNBROKEN), _unescaped(line))
            wrapped = _wrapped(whole, min(width, _WIDEST_PROSE), indent="  " * line.startswith("- "))
            lines += (each.replace(_UNBROKEN, " ") for each in wrapped)
    return "\n".join(lines)


def _columns(table: str) -> list[Column]:
    rows = [re.findall(r"((?:\\.|[^|\\])*)\|", line[1:]) for line in table.splitlines()]
    return list(zip(*rows, strict=False))


def _least_width(column: Column) -> int:
    """A heading wraps between its words."""
    heading, _rule, *cells = column
    return max(len(cell.strip()) for cell in ("", *heading.split(), *cells))


def _in_parts(columns: Sequence[Column], width: int, width_of: Callable[[Column], int]) -> list[list[Column]]:
    first, *others = columns
    parts = [[first]]
    for column in others:
        if len(parts[-1]) > 1 and sum(map(width_of, [*parts[-1], column])) > width:
            parts.append([first])
        parts[-1].append(column)
    return parts


def _is_of_figures(column: Column) -> bool:
    return all(_FIGURE.fullmatch(cell) for cell in column[2:])


def _tightest(column: Column) -> int:
    return _least_width(column) if _is_of_figures(column) else min(_least_width(column), _WIDEST_NAME)


def _table(markdown: str, width: int) -> str:
    columns = [[_unescaped(cell.strip()) for cell in column] for column in _columns(markdown)]
    parts = _in_parts(columns, width + _GAP, lambda column: _tightest(column) + _GAP)
    return "\n\n".join(_laid_out(part, width) for part in parts)


def _laid_out(columns: Sequence[Column], width: int) -> str:
    """Spare room goes first to cells that would wrap, and then to headings."""
    widths = [max(_tightest(column), 1) for column in columns]

    def spare() -> int:
        return max(width + _GAP - sum(widths) - _GAP * len(widths), 0)

    for at, column in enumerate(columns):
        widths[at] += min(max(_least_width(column) - widths[at], 0), spare())
    for at, column in enumerate(columns):
        if 0 < len(column[0]) - widths[at] <= spare():
            widths[at] = len(column[0])
    aligners = [str.rjust if _is_of_figures(column) else str.ljust for column in columns]
    heading, _rule, *rows = zip(*columns, strict=True)
    lines = []
    for row in (heading, ["-" * each for each in widths], *rows):
        cells = [_wrapped(cell, each, cut_words=True) for cell, each in zip(row, widths, strict=True)]
        for line in zip_longest(*cells, fillvalue=""):
            padded = (align(text, each) for align, text, each in zip(aligners, line, widths, strict=True))
            lines.append((" " * _GAP).join(padded).rstrip())
    return "\n".join(lines)
