"""Reverts that show no bug, because the project applied the same change again."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from mcr.sources.mining.changes import FileChange
from mcr.sources.mining.history import History
from mcr.sources.mining.messages import speaks_of_undoing
from mcr.sources.mining.sources import Sources

_NEXT_CHANGES = 10  # of a revert's file, which are compared with it whatever their messages say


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


def undone_reverts(history: History, sources: Sources, fixes: Mapping[str, list[FileChange]]) -> dict[str, str]:
    """Of the fixes, given with their changes, the reverts that were themselves undone for good, and by which commit.

    This goes by the code, as a change often comes back under its old message or a new one. One that comes back altered
    did have a fault, so its revert stands.
    """
    made = {sha: LineChange.of(changes) for sha, changes in fixes.items()}
    oldest = {made[sha]: commit.depth for sha, commit in history.commits.items() if sha in fixes}
    reverts = {
        sha: changes[0].path
        for sha, changes in fixes.items()
        if speaks_of_undoing(history.commits[sha]) or oldest.get(made[sha].inverse, -1) > history.commits[sha].depth
    }
    others = [sha for sha in _may_reapply(history, reverts) if sha not in made]
    made |= {sha: LineChange.of(changes) for sha, _, changes in sources.read(others, "-U1")}
    standing: defaultdict[LineChange, list[str]] = defaultdict(list)  # later commits that nothing has undone
    undone = {}
    for sha in (sha for sha in history.commits if sha in made and any(made[sha])):
        if later := standing[made[sha].inverse]:
            undone[sha] = later.pop()
        else:
            standing[made[sha]].append(sha)
    return {sha: undone[sha] for sha in reverts if sha in undone}


def _may_reapply(history: History, reverts: Mapping[str, str]) -> list[str]:
    """The next changes of each revert's file, and any later one that says so or has the reverted commit's subject."""
    if not reverts:
        return []
    paths = "".join(f":(literal){path}\n" for path in set(reverts.values()) if "\n" not in path)
    options = ("--no-merges", "--full-history", "--topo-order", "--reverse", "--no-renames", "--name-only", "-z")
    log = history.git("log", *options, "--format=/%H", "--stdin", input=f"{history.head}\n--\n{paths}")
    by_path, sha = defaultdict(list), ""
    for field in log.split("\0"):
        if field.startswith("/"):  # no path does
            sha = field[1:]
        elif field:
            by_path[field.removeprefix("\n")].append(history.commits[sha])
    found = []
    for sha, path in reverts.items():
        revert = history.commits[sha]
        later = (commit for commit in by_path[path] if commit.depth < revert.depth)
        found += [
            commit.sha
            for place, commit in enumerate(later)
            if place < _NEXT_CHANGES or speaks_of_undoing(commit) or commit.subject in revert.message
        ]
    return list(dict.fromkeys(found))
