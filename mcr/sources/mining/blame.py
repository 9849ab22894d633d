"""Blame for all fixes at once, in one walk down the history.

`git blame` walks the history again for each file of each fix. Here a line waits under its file's path and blob until
the commit that made that blob comes by. The commit either wrote the line or hands it on to the blob before.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from mcr.changes.languages import language_of, related_languages, suffixes_of
from mcr.display.progress import progress
from mcr.sources.mining.changes import BlamedPlace, CommitChanges, FileChange, file_changes
from mcr.sources.mining.history import GitCommit, GitHistory
from mcr.sources.mining.messages import says_rename
from mcr.sources.mining.origins import StringCheck, rewritten, untouched
from mcr.sources.mining.suspects import Suspect, moved_to_another_block

_BATCHES_AHEAD = 12


class Blamed(NamedTuple):
    fix: str
    suspect: Suspect
    commit: str
    path: str  # The path and line are as that commit has them.
    line: int
    is_author: bool  # Otherwise the commit only moved or reformatted the line.


class _Waiting(NamedTuple):
    fix: str
    bit: int
    suspect: Suspect
    blob: str | None
    line: int


def blame(
    history: GitHistory, suspects: Mapping[str, Sequence[Suspect]], diffs: Iterator[CommitChanges]
) -> Iterator[Blamed]:
    """Each commit that touched a suspect of a fix, newest first, down to its author if that can be told."""
    waiting: defaultdict[str | None, list[_Waiting]] = defaultdict(list)
    bits = {sha: 1 << number for number, sha in enumerate(suspects)}
    # For each commit to come, a bit for each fix that descends from it: another branch can hold the same blob.
    descendants: defaultdict[str, int] = defaultdict(int)
    for sha, changes in progress(diffs, "blame", len(history.commits)):
        if not bits and not waiting:
            return
        commit, fixes, bit = history.commits[sha], descendants.pop(sha, 0), bits.pop(sha, 0)
        # All are taken before any is handed on, as a commit can swap two files.
        taken = [(change, each) for change in changes for each in _take(waiting, change, fixes)]
        for change, each in taken:
            place, is_touched = _step_back(history, commit, changes, change, each)
            if place:
                waiting[place.version.path].append(each._replace(blob=place.version.blob or each.blob, line=place.line))
            if is_touched:
                is_author = not place and sha not in history.ignored
                yield Blamed(each.fix, each.suspect, sha, change.path, each.line, is_author)
        for suspect in suspects.get(sha, ()):
            (path, blob), line = suspect.place
            waiting[path].append(_Waiting(sha, bit, suspect, blob, line))
        for parent in commit.parents:
            descendants[parent] |= fixes | bit


def source_diffs(history: GitHistory, paths: Iterable[str]) -> Iterator[CommitChanges]:
    """What `blame` walks: each commit's changes to files like these. Git works on them while the fixes are parsed."""
    suffixes = {PurePosixPath(path).suffix for path in paths}
    # A rename can change the suffix, to that of a related language.
    related = {
        each for suffix in suffixes if (code := language_of(f"file{suffix}")) for each in related_languages(code)
    }
    pathspec = [f"*{suffix}" for suffix in sorted({*suffixes_of(related), *suffixes})]
    diffs = history.diffs(
        history.commits if suffixes else (), "-U1", "--full-index", "--", *pathspec, ahead=_BATCHES_AHEAD
    )
    return ((sha, file_changes(diff)) for sha, diff in diffs)


def _take(waiting: dict[str | None, list[_Waiting]], change: FileChange, fixes: int) -> list[_Waiting]:
    path, blob = change.after
    taken = []
    for each in waiting.pop(path, ()):
        if blob in (each.blob, None) and each.bit & fixes:
            taken.append(each)
        else:
            waiting.setdefault(path, []).append(each)
    return taken


def _step_back(
    history: GitHistory, commit: GitCommit, changes: list[FileChange], change: FileChange, each: _Waiting
) -> tuple[BlamedPlace | None, bool]:
    """The line's place before the commit, None if the fault starts here; and whether the commit touched it."""
    ignored = commit.sha in history.ignored
    may_be_at_fault = not (ignored or commit.is_merge)
    if place := untouched(change, each.line):
        return (None, True) if may_be_at_fault and _deleted_what_the_fix_adds(change, each) else (place, False)
    if may_be_at_fault and each.suspect.kind == "indented":
        moved = moved_to_another_block(change, history.syntax(change.before[0]), history.syntax(change.after))
        if any(new.number == each.line for _, new in moved):
            return None, True
    strings = StringCheck(history.syntax, each.suspect.in_string)
    return rewritten(change, each.line, changes, strings, renames=says_rename(commit), ignored=ignored), True


def _deleted_what_the_fix_adds(change: FileChange, each: _Waiting) -> bool:
    """A deleted check leaves no line to blame, so it is recognised by its place and its first word."""
    if each.suspect.kind != "guarded":
        return False
    deletions = (edit for edit in change.edits[0] if not edit.added and abs(edit.new - each.line) <= 1)
    return any(" ".join(edit.removed).split()[:1] == each.suspect.replacement.split()[:1] for edit in deletions)
