"""What a commit did to each file, with the blob ids and the merges that `mcr.changes.diffs` has no need of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mcr.changes.diffs import unquoted

_INDEX = re.compile(r"^index ([0-9a-f,]+)\.\.([0-9a-f]+)", re.MULTILINE)
_HEADER_OR_RUN = re.compile(r"^@@ -(\d+)(,0)?\S* \+(\d+)(,0)?.*\n?|(?:^[-+\\].*\n?)+", re.MULTILINE)
_POINTER = re.compile(r"^(index|mode|\w+ file mode) .*\b1[26]0000$", re.MULTILINE)  # This finds a link or a submodule.
_BEFORE = re.compile(r"^(?:--- |rename from )(.*?)\t?$", re.MULTILINE)
_AFTER = re.compile(r"^(?:\+\+\+ |rename to )(.*?)\t?$", re.MULTILINE)


class Version(NamedTuple):
    path: str | None  # This is None where the file does not exist.
    blob: str | None  # This is None in a rename that changes nothing.


class BlamedPlace(NamedTuple):
    version: Version
    line: int


@dataclass
class LineEdit:
    """One run of changed lines. `old` and `new` are where it starts."""

    old: int
    new: int
    removed: list[str]
    added: list[str]

    @cached_property
    def bare(self) -> tuple[list[str], list[str]]:
        """The removed and added lines, without any whitespace, quotes and last semicolons, even in strings."""
        removed, added = (
            [squeezed(text).replace("'", '"').rstrip(";") for text in side] for side in (self.removed, self.added)
        )
        return removed, added


@dataclass
class FileChange:
    before: tuple[Version, ...]  # There is one for each parent.
    after: Version
    patch: str

    @property
    def path(self) -> str:
        return self.after.path or self.before[0].path or ""

    @property
    def size(self) -> int:
        return self.patch.count("\n+") + self.patch.count("\n-")

    @cached_property
    def edits(self) -> list[list[LineEdit]]:
        """Returns the edits against each parent."""
        if len(self.before) == 1:
            return [_edits(self.patch)]
        return [_edits("\n".join(self._against(parent))) for parent in range(len(self.before))]

    @cached_property
    def removed_lines(self) -> dict[str, list[tuple[LineEdit, int]]]:
        """Lists the removed lines by their bare text, each with its edit and its index in that."""
        index: dict[str, list[tuple[LineEdit, int]]] = {}
        for edit in self.edits[0]:
            for offset, text in enumerate(edit.bare[0]):
                index.setdefault(text, []).append((edit, offset))
        return index

    def _against(self, parent: int) -> Iterator[str]:
        """A merge's combined diff, which has a column for each parent, as a plain one."""
        width = len(self.before)
        for line in self.patch.removesuffix("\n").split("\n"):
            if line.startswith("@"):
                ranges = line.split()
                yield f"@@ {ranges[1 + parent]} {ranges[1 + width]} @@"
            elif "-" not in line[:width] or line[parent] == "-":
                yield line[parent] + line[width:]


def _edits(patch: str) -> list[LineEdit]:
    """Reads the patch run by run, since making a record of each line took a fifth of the time of mining."""
    edits, old, new, done = [], 0, 0, 0
    for found in _HEADER_OR_RUN.finditer(patch):
        if found[1]:  # An empty side names the line before it.
            old, new = int(found[1]) + bool(found[2]), int(found[3]) + bool(found[4])
        else:
            kept, lines = patch.count("\n", done, found.start()), found[0].split("\n")
            removed, added = ([line[1:] for line in lines if line[:1] == kind] for kind in "-+")
            edits += [LineEdit(old + kept, new + kept, removed, added)] if removed or added else []
            old, new = old + kept + len(removed), new + kept + len(added)
        done = found.end()
    return edits


CommitChanges = tuple[str, list[FileChange]]  # The changes come with the commit's sha.


def file_changes(diff: str) -> list[FileChange]:
    """The diff needs at least one line of context. Binary files, links, submodules and modes are left out."""
    changes = []
    for part in f"\n{diff}".split("\ndiff --")[1:]:
        header, start, hunks = part.partition("\n@@")
        if _POINTER.search(header):
            continue
        before, after, index = _BEFORE.findall(header), _AFTER.findall(header), _INDEX.search(header)
        if index and start:
            blobs = index[1].split(",")
            old = tuple(
                Version(_path(name, "a/"), blob) for name, blob in zip(before[-len(blobs) :], blobs, strict=True)
            )
            changes.append(FileChange(old, Version(_path(after[-1], "b/"), index[2]), f"@@{hunks}"))
        elif after and not index:
            changes.append(FileChange((Version(_path(before[0]), None),), Version(_path(after[0]), None), ""))
    return changes


def _path(name: str, prefix: str = "") -> str | None:
    return None if name == "/dev/null" else unquoted(name).removeprefix(prefix)


def squeezed(text: str) -> str:
    return "".join(text.split())
