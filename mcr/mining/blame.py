"""Blame for all fixes at once, in one walk down the history.

`git blame` walks the history again for each file of each fix. Here a line waits under its file's path and blob until
the commit that made that blob comes by. The commit either wrote the line or hands it on to the blob before.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from mcr.mining.changes import FileChange, file_changes
from mcr.mining.history import History
from mcr.mining.origins import Origins, Place
from mcr.mining.sources import SOURCE_SUFFIXES
from mcr.progress import progress


class Blamed(NamedTuple):
    fix: str
    suspect: int  # its place among the fix's suspects
    commit: str
    path: str  # as that commit has them
    line: int


class _Waiting(NamedTuple):
    fix: str
    bit: int
    suspect: int
    blob: str | None
    line: int


def blame(history: History, suspects: Mapping[str, Sequence[Place]]) -> Iterator[Blamed]:
    """`suspects` holds lines of each fix's parent. A line whose author cannot be told is left out."""
    walk = _Walk(history)
    fixes_ahead = len(suspects)
    paths = _pathspec(place.version.path or "" for places in suspects.values() for place in places)
    diffs = history.diffs(history.commits, "-U1", "--full-index", "--", *paths)
    for sha, diff in progress(diffs, "blame", len(history.commits)):
        if not fixes_ahead and not walk.waiting:
            return
        fixes_ahead -= sha in suspects
        yield from walk.visit(sha, diff, suspects.get(sha, ()))


def _pathspec(paths: Iterable[str]) -> list[str]:
    """Only source files are diffed. All known kinds are, because a rename can change the suffix."""
    suffixes = {PurePosixPath(path).suffix for path in paths}
    return [f"*{suffix}" for suffix in sorted({*SOURCE_SUFFIXES, *suffixes})]


class _Walk:
    def __init__(self, history: History) -> None:
        self._history = history
        self.waiting: dict[str | None, list[_Waiting]] = {}
        # For each commit to come, a bit for each fix that descends from it: another branch can hold the same blob.
        self._descendants: defaultdict[str, int] = defaultdict(int)
        self._fixes = 0

    def visit(self, sha: str, diff: str, suspects: Sequence[Place]) -> Iterator[Blamed]:
        descendants = self._descendants.pop(sha, 0)
        changes = file_changes(diff) if descendants else []
        ignored = sha in self._history.ignored
        origins = Origins(changes, ignored=ignored)
        # All are taken before any is handed on, as a commit can swap two files.
        for change, lines in [(change, self._take(change, descendants)) for change in changes]:
            for waiting in lines:
                if place := origins.before(change, waiting.line):
                    self._wait(waiting, place)
                elif not ignored:
                    yield Blamed(waiting.fix, waiting.suspect, sha, change.path, waiting.line)
        if suspects:
            bit, self._fixes = 1 << self._fixes, self._fixes + 1
            descendants |= bit
            for number, place in enumerate(suspects):
                self._wait(_Waiting(sha, bit, number, None, 0), place)
        for parent in self._history.commits[sha].parents:
            self._descendants[parent] |= descendants

    def _take(self, change: FileChange, descendants: int) -> list[_Waiting]:
        path, blob = change.after
        taken: list[_Waiting] = []
        left: list[_Waiting] = []
        for waiting in self.waiting.pop(path, ()):
            (taken if blob in (waiting.blob, None) and waiting.bit & descendants else left).append(waiting)
        if left:
            self.waiting[path] = left
        return taken

    def _wait(self, waiting: _Waiting, place: Place) -> None:
        moved = _Waiting(waiting.fix, waiting.bit, waiting.suspect, place.version.blob or waiting.blob, place.line)
        self.waiting.setdefault(place.version.path, []).append(moved)
