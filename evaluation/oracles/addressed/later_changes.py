"""A head of a pull request, and what the developer changed after it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil

from mcr.changes.diffs import changed_lines, format_diff, parse_diff, patch_lines, touched_lines
from mcr.changes.interdiff import follow_line, is_opaque, own_change
from mcr.records.hashing import digest
from mcr.records.pulls import FileDiff
from mcr.records.tasks import Location, Task

NEAR = 3  # This is in lines.

Files = Sequence[FileDiff]
# Each path has the lines that were removed or rewritten, and a half-way point for each insertion.
Edits = dict[str, set[float]]


@dataclass(frozen=True)
class LaterChanges:
    files: Files  # This is the change under review at this head.
    revisions: Sequence[Files]  # These are the later rounds' own changes.
    edits: Edits  # These are the edits of all the revisions, in this head's paths and line numbers.
    unseen: frozenset[str] = frozenset()  # Some head has no patch for these files.

    @classmethod
    def between(cls, heads: Sequence[Files]) -> "LaterChanges":
        """Works out the changes from the cumulative diffs of a head and of the heads after it."""
        edits: Edits = {}
        # Each is compared with the first, so that a line that moved, or that a rebase moved, keeps its number.
        for file in (file for later in heads[1:] for file in own_change(heads[0], later)):
            edits.setdefault(file.previous_path or file.path, set()).update(_edits(file))
        unseen = frozenset(file.path for files in heads for file in files if is_opaque(file))
        return cls(heads[0], [own_change(*pair) for pair in pairwise(heads)], edits, unseen)

    @classmethod
    def of(cls, rounds: Sequence[Task]) -> "LaterChanges":
        """Returns the changes that followed the first of these rounds."""
        if all(task.cumulative_diff is not None for task in rounds):
            return cls.between([parse_diff(task.cumulative_diff) for task in rounds])
        files, *revisions = (parse_diff(task.code_diff.diff) for task in rounds)
        return cls(files, revisions, _traced_back([file for revision in revisions for file in revision]))

    @cached_property
    def diffs(self) -> list[tuple[int, str]]:
        """Each later diff of a file, with the number of its revision."""
        numbered = enumerate(self.revisions, 1)
        return [(number, format_diff([file])) for number, revision in numbered for file in revision]

    @cached_property
    def content_hash(self) -> str:
        return digest(self.diffs)

    def hides(self, location: Location | None) -> bool:
        """GitHub withholds the patch of a very large file, and then nothing tells whether it changed."""
        return bool(self.unseen and location and location.file and self._path(location.file) in self.unseen)

    def touches(self, location: Location | None) -> bool:
        if not (location and location.file):
            return False
        edits = self.edits.get(self._path(location.file), ())
        return any(start - NEAR <= edit <= end + NEAR for start, end in location.spans() for edit in edits)

    @cached_property
    def floor(self) -> float | None:
        """Returns the chance that `touches` holds for a changed line picked at random.

        It is exact, so it needs no seed.
        """
        hits = lines = 0
        for file in self.files:
            edits = self.edits.get(file.path, ())
            near = {line for edit in edits for line in range(ceil(edit - NEAR), int(edit + NEAR) + 1)}
            changed = changed_lines(file.patch) if file.status != "removed" else set()
            hits, lines = hits + len(changed & near), lines + len(changed)
        return hits / lines if lines else None

    def _path(self, given: str) -> str:
        """Reviewers write `./app.py`, `b/app.py` or a file's name alone."""
        known = {*self.edits, *(file.path for file in self.files)}
        given = given.strip().replace("\\", "/").removeprefix("./").removeprefix("/")
        bare = given[2:] if given.startswith(("a/", "b/")) else given
        endings = [path for path in known if path.endswith(f"/{given}")]
        return given if given in known else endings[0] if len(endings) == 1 and bare not in known else bare


def _edits(file: FileDiff) -> set[float]:
    removed = {line.old for line in patch_lines(file.patch) if line.kind == "-"}
    return {line if line in removed else line - 0.5 for line in touched_lines(file.patch)}


def _traced_back(patches: Iterable[FileDiff]) -> Edits:
    """Carries every edit back through the patches before it, for rows that hold only each round's own patches."""
    edits: Edits = {}
    for file in reversed(list(patches)):
        later = {follow_line(file.patch, None, ceil(edit)) - edit % 1 for edit in edits.pop(file.path, ())}
        edits[file.previous_path or file.path] = later | _edits(file)
    return edits
