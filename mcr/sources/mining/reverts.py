"""Reverts that show no bug, because the project applied the same change again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from mcr.sources.mining.changes import CommitChanges, FileChange
from mcr.sources.mining.history import GitHistory
from mcr.sources.mining.messages import speaks_of_undoing
from mcr.sources.mining.sources import Sources

_SLACK = 20  # A change may grow by this many lines of mere layout when it comes back.


class LineChange(NamedTuple):
    """The lines of source that a commit took out and put in, wherever they are and however they are laid out."""

    removed: frozenset[str]
    added: frozenset[str]

    @classmethod
    def of(cls, changes: Iterable[FileChange]) -> "LineChange":
        edits = [edit for change in changes for edit in change.edits[0]]
        removed, added = ({text for edit in edits for text in edit.bare[side]} - {""} for side in (0, 1))
        return cls(frozenset(removed - added), frozenset(added - removed))

    @property
    def inverse(self) -> "LineChange":
        return LineChange(self.added, self.removed)


class Reverts:
    """This goes by the code, as a change often comes back under its old message or a new one.

    One that comes back altered did have a fault, so its revert stands.
    """

    def __init__(self, history: GitHistory, sources: Sources, fixes: Mapping[str, list[FileChange]]) -> None:
        self._history, self._sources = history, sources
        self._made = made = {sha: LineChange.of(changes) for sha, changes in fixes.items()}
        oldest = {made[sha]: commit.depth for sha, commit in history.commits.items() if sha in fixes}
        self._reverts = [
            commit.sha
            for commit in map(history.commits.__getitem__, fixes)
            if speaks_of_undoing(commit) or oldest.get(made[commit.sha].inverse, -1) > commit.depth
        ]
        self._wanted: defaultdict[str, set[LineChange]] = defaultdict(set)  # These are listed by path.
        for change in (change for sha in self._reverts for change in fixes[sha]):
            in_file = LineChange.of([change])
            self._wanted[change.path] |= {in_file, in_file.inverse}
        self._most_lines = _SLACK + max((change.size for sha in self._reverts for change in fixes[sha]), default=0)
        self._alike: list[str] = []

    def watched(self, commits: Iterable[CommitChanges]) -> Iterator[CommitChanges]:
        """Passes the commits on to blame, and notes those that undo or repeat a revert in at least one file."""
        for sha, changes in commits:
            touched = (each for each in changes if each.path in self._wanted and 0 < each.size <= self._most_lines)
            if sha not in self._made and any(LineChange.of([each]) in self._wanted[each.path] for each in touched):
                self._alike.append(sha)
            yield sha, changes

    def undone(self) -> dict[str, str]:
        """The reverts that were themselves undone for good, each with the commit that did so."""
        made = self._made | {sha: LineChange.of(changes) for sha, _, changes in self._sources.read(self._alike, "-U1")}
        # These are the later commits that nothing has undone.
        standing: defaultdict[LineChange, list[str]] = defaultdict(list)
        undone = {}
        for sha in (sha for sha in self._history.commits if sha in made and any(made[sha])):
            if later := standing[made[sha].inverse]:
                undone[sha] = later.pop()
            else:
                standing[made[sha]].append(sha)
        return {sha: undone[sha] for sha in self._reverts if sha in undone}
