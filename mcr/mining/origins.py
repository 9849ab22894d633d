"""Where a line stood before one commit, unless that commit wrote it."""

import re
from bisect import bisect_right
from difflib import get_close_matches
from itertools import accumulate
from typing import NamedTuple

from mcr.mining.changes import Edit, FileChange, Version, squeezed

_LEAST_MOVED = 20  # letters and digits in a run of lines that counts as moved, as in `git blame -M`
_RUN_RADIUS = 8
_WORD = re.compile(r"\w+")
_MOST_CANDIDATES = 200  # removed lines compared with one line, which bounds the work in a huge commit


class Place(NamedTuple):
    version: Version
    line: int


class Origins:
    def __init__(self, changes: list[FileChange], *, ignored: bool) -> None:
        self._changes, self._ignored = changes, ignored
        self._squeezed: dict[int, tuple[list[str], list[str]]] = {}
        self._indexes: dict[int, dict[str, list[tuple[Edit, int]]]] = {}

    def before(self, change: FileChange, line: int) -> Place | None:
        """In a merge, a parent with the same file comes first, and then any that has the line."""
        written: list[tuple[Version, Edit]] = []
        parents = zip(change.before, change.edits, strict=True)
        for version, edits in sorted(parents, key=lambda parent: bool(parent[1])):
            index = bisect_right(edits, line, key=lambda edit: edit.new)
            if not index:
                return Place(version, line)
            edit = edits[index - 1]
            if (past := line - edit.new - len(edit.added)) >= 0:
                return Place(version, edit.old + len(edit.removed) + past)
            written.append((version, edit))
        for version, edit in written:
            if (offset := _reformatted(*self._sides(edit), line - edit.new)) is not None:
                return Place(version, edit.old + offset)
        version, edit = written[0]
        if moved := self._moved(edit, line - edit.new):
            return moved
        if self._ignored and edit.removed:
            return Place(version, edit.old + _most_alike(*self._sides(edit), line - edit.new))
        return None

    def _sides(self, edit: Edit) -> tuple[list[str], list[str]]:
        if id(edit) not in self._squeezed:
            self._squeezed[id(edit)] = list(map(squeezed, edit.removed)), list(map(squeezed, edit.added))
        return self._squeezed[id(edit)]

    def _removed(self, change: FileChange) -> dict[str, list[tuple[Edit, int]]]:
        if id(change) not in self._indexes:
            index = self._indexes[id(change)] = {}
            for edit in change.edits[0]:
                for offset, text in enumerate(self._sides(edit)[0]):
                    index.setdefault(text, []).append((edit, offset))
        return self._indexes[id(change)]

    def _moved(self, written: Edit, offset: int) -> Place | None:
        """The same line, removed from any file by this commit, with most of its neighbours."""
        added = self._sides(written)[1]
        word = max(_WORD.findall(written.added[offset]), key=len, default="")  # spares parsing the files without it
        runs = [
            (_shared_run(self._sides(edit)[0], there, added, offset), Place(change.before[0], edit.old + there))
            for change in self._changes
            if change.before[0].path and word in change.patch
            for edit, there in self._removed(change).get(added[offset], [])[:_MOST_CANDIDATES]
        ]
        length, place = max(runs, key=lambda run: run[0], default=(0, None))
        return place if length >= _LEAST_MOVED else None


def _reformatted(removed: list[str], added: list[str], offset: int) -> int | None:
    """The line's place among those that it replaced, if only whitespace or line breaks differ."""
    if "".join(removed) == "".join(added) and removed:
        start = sum(map(len, added[:offset]))
        return min(bisect_right(list(accumulate(map(len, removed))), start), len(removed) - 1)
    same = [there for there, text in enumerate(removed) if text == added[offset]][:_MOST_CANDIDATES]
    return max(same, key=lambda there: (_shared_run(removed, there, added, offset), -abs(there - offset)), default=None)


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


def _most_alike(removed: list[str], added: list[str], offset: int) -> int:
    """For an ignored commit, which may have changed more than whitespace."""
    expected = offset * len(removed) // len(added)
    nearest = sorted(range(len(removed)), key=lambda there: abs(there - expected))[:_MOST_CANDIDATES]
    texts = [removed[there][:200] for there in nearest]
    close = get_close_matches(added[offset][:200], texts, n=1, cutoff=0.4)
    return nearest[texts.index(close[0])] if close else expected
