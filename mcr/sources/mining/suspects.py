"""The lines of code that a fix found at fault."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Literal, NamedTuple

from mcr.changes.languages import LANGUAGES, language_of
from mcr.changes.syntax import Syntax
from mcr.sources.mining.changes import BlamedPlace, FileChange

_VERSION_NUMBER = re.compile(r"\s*[^=\"']{0,40}(?i:version)\w*\s*[=:]?\s*[\"']v?\d+\.\d")
_GUARD = re.compile(r"(if|unless|guard)\b.*\b(return|raise|throw|continue|break|goto)\b")


class CodeLine(NamedTuple):
    """A line of a diff without its comments, docstrings and imports. `bare` lacks its layout too."""

    kind: str
    text: str
    bare: str
    old: int
    new: int


class Suspect(NamedTuple):
    place: BlamedPlace
    code: str
    replacement: str  # what the fix put in this run of lines
    # "guarded" and "beside" stayed as they were, and the fix added a guard or other code next to them.
    kind: Literal["changed", "indented", "guarded", "beside"] = "changed"


def suspects_of(changes: list[FileChange], texts: Mapping[str | None, str]) -> list[Suspect]:
    """In each file the code that a fix changed, or else guarded. Failing all that, the lines beside what it added.

    `texts` holds the files before and after, by blob.
    """
    files = [(change, _read(change, texts)) for change in changes if change.before[0].path]
    added = Counter(line.bare for _, lines in files for line in lines if line.kind == "+")
    suspects, beside = [], []
    for change, lines in files:
        neighbours = list(_neighbours(change, lines))
        guarded = [suspect for suspect in neighbours if suspect.kind == "guarded"]
        suspects += list(_removed(change, lines, added)) or guarded
        beside += neighbours
    if suspects or beside:
        return suspects or beside
    return [
        Suspect(BlamedPlace(change.before[0], old.old), old.text.strip(), new.text.strip(), "indented")
        for change, lines in files
        for old, new in moved_to_another_block(change.path, lines)
    ]


def _read(change: FileChange, texts: Mapping[str | None, str]) -> list[CodeLine]:
    before, after = (Syntax(path or "", texts.get(blob, "")) for path, blob in (change.before[0], change.after))
    return code_lines(change, before, after)


def code_lines(change: FileChange, before: Syntax, after: Syntax) -> list[CodeLine]:
    """The whole file as a diff. A changed version number counts as no code."""
    lines: list[CodeLine] = []

    def add(kind: str, syntax: Syntax, start: int, end: int, old: int, new: int) -> None:
        texts = zip(syntax.code_lines[start - 1 : end - 1], syntax.bare_lines[start - 1 : end - 1], strict=True)
        for step, (text, bare) in enumerate(texts):
            shown = ("", "") if kind != " " and _VERSION_NUMBER.match(text) else (text, bare)
            lines.append(CodeLine(kind, *shown, old + step * (kind != "+"), new + step * (kind != "-")))

    old = new = 1
    for edit in change.edits[0]:
        add(" ", before, old, edit.old, old, new)
        old, new = edit.old + len(edit.removed), edit.new + len(edit.added)
        add("-", before, edit.old, old, edit.old, edit.new)
        add("+", after, edit.new, new, old, edit.new)
    add(" ", before, old, len(before.code_lines) + 1, old, new)
    return lines


def moved_to_another_block(path: str, lines: list[CodeLine]) -> Iterator[tuple[CodeLine, CodeLine]]:
    """Each line, before and after, whose new indentation changes what it means."""
    if not ((code := language_of(path)) and LANGUAGES[code].indented):
        return
    lines = [line for line in lines if _has_code(line.text)]
    added = defaultdict(list)
    for new, blocks in _with_blocks(lines, "+"):
        added[new.bare].append((new, blocks))
    for old, before in _with_blocks(lines, "-"):
        if same := added[old.bare]:
            new, after = same.pop(0)
            # Neither a new width of indentation nor a new block further out counts.
            if len(before) != len(after) and before[-1:] != after[-1:] and _indent(old) != _indent(new):
                yield old, new


def _with_blocks(lines: list[CodeLine], kind: str) -> Iterator[tuple[CodeLine, list[str]]]:
    """The lines of one kind, each with the lines that open the blocks around it."""
    openers: list[CodeLine] = []
    for line in lines:
        if line.kind in (kind, " "):
            openers = [opener for opener in openers if _indent(opener) < _indent(line)]
            if line.kind == kind:
                yield line, [opener.bare for opener in openers]
            if line.bare.endswith(":"):
                openers.append(line)


def _indent(line: CodeLine) -> int:
    return len(line.text) - len(line.text.lstrip())


def _has_code(text: str) -> bool:
    return any(map(str.isalnum, text))


def _edits(lines: list[CodeLine]) -> Iterator[tuple[int, list[CodeLine], list[CodeLine]]]:
    """Each run that changes more than layout: where it starts in the old file, what it removes and what it adds."""
    for changed, group in groupby(lines, key=lambda line: line.kind != " "):
        if changed and (run := list(group)):
            removed, added = ([line for line in run if line.kind == kind] for kind in "-+")
            if "".join(line.bare for line in removed) != "".join(line.bare for line in added):
                yield run[0].old, removed, added


def _removed(change: FileChange, lines: list[CodeLine], elsewhere: Counter[str]) -> Iterator[Suspect]:
    for _, removed, added in _edits(lines):
        for line in removed:
            if elsewhere[line.bare]:  # moved or indented
                elsewhere[line.bare] -= 1
            elif _has_code(line.text):
                yield Suspect(BlamedPlace(change.before[0], line.old), line.text.strip(), _joined(added))


def _neighbours(change: FileChange, lines: list[CodeLine]) -> Iterator[Suspect]:
    code = [line for line in lines if line.kind != "+" and _has_code(line.text)]
    moved = {line.bare for line in code if line.kind == "-"}
    for start, _, added in _edits(lines):
        if new := _joined([line for line in added if _has_code(line.text) and line.bare not in moved]):
            after = bisect_left(code, start, key=lambda line: line.old)
            is_guard = bool(_GUARD.match(new))
            for line in code[max(after - 1, 0) : after + 1]:
                if not (is_guard and line.old < start and line.bare.endswith((":", "{"))):  # a signature
                    place = BlamedPlace(change.before[0], line.old)
                    yield Suspect(place, line.text.strip(), new, "guarded" if is_guard else "beside")


def _joined(lines: list[CodeLine]) -> str:
    return " ".join(line.text.strip() for line in lines if line.bare)[:2000]
