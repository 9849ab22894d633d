"""The lines of code that a fix found at fault."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from mcr.changes.languages import LANGUAGES, language_of
from mcr.changes.syntax import Syntax
from mcr.sources.mining.changes import BlamedPlace, FileChange, Version

_VERSION_NUMBER = re.compile(r"\s*[^=\"']{0,40}(?i:version)\w*\s*[=:]?\s*[\"']v?\d+\.\d")
_GUARD = re.compile(r"(if|unless|guard)\b.*\b(return|raise|throw|continue|break|goto)\b")


class CodeLine(NamedTuple):
    """A line without its comments, docstrings and imports. `bare` lacks its layout too."""

    number: int
    text: str
    bare: str
    in_string: bool


class _LineRange(NamedTuple):
    start: int  # This is a line of the old file.
    removed: list[CodeLine]
    added: list[CodeLine]

    @property
    def is_layout(self) -> bool:
        return "".join(line.bare for line in self.removed) == "".join(line.bare for line in self.added)


class _ParsedChange(NamedTuple):
    change: FileChange
    before: Syntax
    after: Syntax
    runs: list[_LineRange]

    @classmethod
    def of(cls, change: FileChange, read: Callable[[Version], Syntax]) -> "_ParsedChange":
        after, before = read(change.after), read(change.before[0])
        runs = [
            _LineRange(edit.old, _read(before, edit.old, len(edit.removed)), _read(after, edit.new, len(edit.added)))
            for edit in change.edits[0]
        ]
        return cls(change, before, after, runs)


class Suspect(NamedTuple):
    place: BlamedPlace
    code: str
    replacement: str  # The fix put this in the run of lines.
    # "guarded" and "beside" stayed as they were, and the fix added a guard or other code next to them.
    kind: Literal["changed", "indented", "guarded", "beside"] = "changed"
    in_string: bool = False  # The line is in a string that began on an earlier line.


def suspects_of(changes: list[FileChange], read: Callable[[Version], Syntax]) -> list[Suspect]:
    """In each file, the suspects are the code that a fix changed, or else guarded.

    Failing that, they are the lines beside what it added.
    """
    files = [_ParsedChange.of(change, read) for change in changes if change.before[0].path]
    added = Counter(line.bare for file in files for _, _, lines in file.runs for line in lines)
    suspects, beside = [], []
    for file in files:
        removed = list(_removed(file, added))
        neighbours = [] if removed else list(_neighbours(file))
        suspects += removed or [suspect for suspect in neighbours if suspect.kind == "guarded"]
        beside += neighbours
    if suspects or beside:
        return suspects or beside
    return [
        Suspect(BlamedPlace(file.change.before[0], old.number), old.text.strip(), new.text.strip(), "indented")
        for file in files
        for old, new in moved_to_another_block(file.change, file.before, file.after)
    ]


def _read(syntax: Syntax, start: int, count: int) -> list[CodeLine]:
    """A version number counts as no code."""
    lines = enumerate(syntax.lines(start, count), start)
    return [
        CodeLine(at, "", "", False) if _VERSION_NUMBER.match(line.code) else CodeLine(at, *line) for at, line in lines
    ]


def moved_to_another_block(change: FileChange, before: Syntax, after: Syntax) -> Iterator[tuple[CodeLine, CodeLine]]:
    """Each line, before and after, whose new indentation changes what it means."""
    if not ((code := language_of(change.path)) and LANGUAGES[code].indented):
        return
    edits, added = change.edits[0], defaultdict(list)
    gone = {line.bare for edit in edits for line in _read(before, edit.old, len(edit.removed)) if line.bare}
    if not any(line.bare in gone for edit in edits for line in _read(after, edit.new, len(edit.added))):
        return  # Returning here spares reading both files from the top.
    for new, blocks in _with_blocks(after, {edit.new + at for edit in edits for at in range(len(edit.added))}):
        added[new.bare].append((new, blocks))
    for old, blocks in _with_blocks(before, {edit.old + at for edit in edits for at in range(len(edit.removed))}):
        if same := added[old.bare]:
            new, new_blocks = same.pop(0)
            # Neither a new width of indentation nor a new block further out counts.
            if len(blocks) != len(new_blocks) and blocks[-1:] != new_blocks[-1:] and _indent(old) != _indent(new):
                yield old, new


def _with_blocks(syntax: Syntax, numbers: set[int]) -> Iterator[tuple[CodeLine, list[str]]]:
    """These lines, each with the lines that open the blocks around it."""
    openers: list[CodeLine] = []
    for line in _read(syntax, 1, max(numbers, default=0)):
        if _has_code(line.text) and not line.in_string:
            openers = [opener for opener in openers if _indent(opener) < _indent(line)]
            if line.number in numbers:
                yield line, [opener.bare for opener in openers]
            if line.bare.endswith(":"):
                openers.append(line)


def _indent(line: CodeLine) -> int:
    return len(line.text) - len(line.text.lstrip())


def _has_code(text: str) -> bool:
    return any(map(str.isalnum, text))


def _removed(file: _ParsedChange, added: Counter[str]) -> Iterator[Suspect]:
    for run in file.runs:
        for line in () if run.is_layout else run.removed:
            if added[line.bare]:  # The line was only moved or indented.
                added[line.bare] -= 1
            elif _has_code(line.text):
                place = BlamedPlace(file.change.before[0], line.number)
                yield Suspect(place, line.text.strip(), _joined(run.added), "changed", line.in_string)


def _neighbours(file: _ParsedChange) -> Iterator[Suspect]:
    moved = {line.bare for run in file.runs for line in run.removed}
    for run in file.runs:
        new = _joined([line for line in run.added if _has_code(line.text) and line.bare not in moved])
        if new and not run.is_layout:
            is_guard = bool(_GUARD.match(new))
            for numbers in (range(run.start - 1, 0, -1), range(run.start, file.before.line_count + 1)):
                code = (line for at in numbers for line in _read(file.before, at, 1) if _has_code(line.text))
                if not (line := next(code, None)):
                    continue
                # Such a line is a signature.
                if not (is_guard and line.number < run.start and line.bare.endswith((":", "{"))):
                    place = BlamedPlace(file.change.before[0], line.number)
                    yield Suspect(place, line.text.strip(), new, "guarded" if is_guard else "beside", line.in_string)


def _joined(lines: list[CodeLine]) -> str:
    return " ".join(line.text.strip() for line in lines if line.bare)[:2000]
