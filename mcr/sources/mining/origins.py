"""Where a line stood before one commit, unless that commit wrote it."""

import re
from bisect import bisect_right
from collections.abc import Callable
from difflib import get_close_matches
from itertools import accumulate
from typing import NamedTuple

from mcr.changes.syntax import Syntax
from mcr.sources.mining.changes import BlamedPlace, FileChange, LineEdit, Version

_LEAST_MOVED = 20  # A run of lines counts as moved from this many letters and digits, as in `git blame -M`.
_RUN_RADIUS = 8
# One line is compared with at most this many removed lines, which bounds the work in a huge commit.
_MOST_CANDIDATES = 200
_QUOTE = re.compile(r"[\"'`/]")  # A slash can open a regular expression.
_NAME = re.compile(r"[A-Za-z_]\w*")


class StringCheck(NamedTuple):
    """Spacing in a string is no layout. Parsing is slow, so it is done only where a string could have changed."""

    read: Callable[[Version], Syntax]
    in_string: bool  # The blamed line lies in a string that began on an earlier one.

    def is_plain_layout(self, old: str, new: str) -> bool:
        return old == new or (not self.in_string and (old.strip() == new.strip() or not _QUOTE.search(old + new)))

    def bare(self, version: Version, line: int, count: int = 1) -> str:
        return "".join(each.bare.rstrip(";") for each in self.read(version).lines(line, count))

    def passes(self, before: Version, after: Version, edit: LineEdit, old: int, new: int) -> bool:
        """Checks two lines of an edit that are the same but for spacing, quotes or line breaks."""
        if self.is_plain_layout(edit.removed[old - edit.old], edit.added[new - edit.new]):
            return True
        line, run = self.bare(after, new), self.bare(before, edit.old, len(edit.removed))
        is_rewrapped = len(edit.removed) != len(edit.added) and line in run
        return is_rewrapped or line == self.bare(before, old) or run == self.bare(after, edit.new, len(edit.added))


def edit_at(edits: list[LineEdit], line: int) -> LineEdit | int:
    """The edit that added a line of the new file, or else the line's number in the old one."""
    if not (index := bisect_right(edits, line, key=lambda edit: edit.new)):
        return line
    edit = edits[index - 1]
    past = line - edit.new - len(edit.added)
    return edit if past < 0 else edit.old + len(edit.removed) + past


def untouched(change: FileChange, line: int) -> BlamedPlace | None:
    """In a merge, a parent with the same file comes first, and then any that has the line."""
    for version, edits in sorted(zip(change.before, change.edits, strict=True), key=lambda parent: bool(parent[1])):
        if isinstance(number := edit_at(edits, line), int):
            return BlamedPlace(version, number)
    return None


def rewritten(
    change: FileChange,
    line: int,
    changes: list[FileChange],
    strings: StringCheck,
    *,
    renames: bool,
    ignored: bool,
) -> BlamedPlace | None:
    """Finds the earlier line of which an added line is only a new form, or a moved copy."""
    found = zip(change.before, (edit_at(edits, line) for edits in change.edits), strict=True)
    written = [(version, edit) for version, edit in found if isinstance(edit, LineEdit)]
    for version, edit in written:
        offset = _reformatted(*edit.bare, line - edit.new)
        if offset is not None and strings.passes(version, change.after, edit, edit.old + offset, line):
            return BlamedPlace(version, edit.old + offset)
    version, edit = written[0]
    offset = line - edit.new
    if moved := _moved(changes, edit, offset):
        place, text = moved
        if strings.is_plain_layout(text, edit.added[offset]) or strings.bare(*place) == strings.bare(
            change.after, line
        ):
            return place
    if renames and _only_names_differ(edit, offset):
        return BlamedPlace(version, edit.old + offset)
    if ignored and edit.removed:
        return BlamedPlace(version, edit.old + _most_alike(*edit.bare, offset))
    return None


def _reformatted(removed: list[str], added: list[str], offset: int) -> int | None:
    """The line's place among those that it replaced, if only layout or line breaks differ."""
    if "".join(removed) == "".join(added) and removed:
        start = sum(map(len, added[:offset]))
        return min(bisect_right(list(accumulate(map(len, removed))), start), len(removed) - 1)
    same = [there for there, text in enumerate(removed) if text == added[offset]][:_MOST_CANDIDATES]
    return max(same, key=lambda there: (_shared_run(removed, there, added, offset), -abs(there - offset)), default=None)


def _moved(changes: list[FileChange], written: LineEdit, offset: int) -> tuple[BlamedPlace, str] | None:
    """The same line, removed from any file by this commit, with most of its neighbours; and how it read there."""
    added = written.bare[1]
    word = max(_NAME.findall(written.added[offset]), key=len, default="")  # Files without this word need not be parsed.
    runs = [
        (
            _shared_run(edit.bare[0], there, added, offset),
            (BlamedPlace(change.before[0], edit.old + there), edit.removed[there]),
        )
        for change in changes
        if change.before[0].path and word in change.patch
        for edit, there in change.removed_lines.get(added[offset], [])[:_MOST_CANDIDATES]
    ]
    length, found = max(runs, key=lambda run: run[0], default=(0, None))
    return found if length >= _LEAST_MOVED else None


def _shared_run(removed: list[str], there: int, added: list[str], here: int) -> int:
    """The letters and digits in the equal lines around two equal lines."""
    shared = [added[here]]
    for direction in (-1, 1):
        for step in range(direction, direction * _RUN_RADIUS, direction):
            old, new = there + step, here + step
            if not (0 <= old < len(removed) and 0 <= new < len(added)) or removed[old] != added[new]:
                break
            shared.append(added[new])
    return sum(map(str.isalnum, "".join(shared)))


def _only_names_differ(edit: LineEdit, offset: int) -> bool:
    if len(edit.removed) != len(edit.added):
        return False
    return _NAME.sub("x", edit.removed[offset]) == _NAME.sub("x", edit.added[offset])


def _most_alike(removed: list[str], added: list[str], offset: int) -> int:
    """For an ignored commit, which may have changed more than layout."""
    expected = offset * len(removed) // len(added)
    nearest = sorted(range(len(removed)), key=lambda there: abs(there - expected))[:_MOST_CANDIDATES]
    texts = [removed[there][:200] for there in nearest]
    close = get_close_matches(added[offset][:200], texts, n=1, cutoff=0.4)
    return nearest[texts.index(close[0])] if close else expected
