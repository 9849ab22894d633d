"""SZZ: each fix, paired with the commits that wrote the lines it changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from mcr.changes.syntax import Syntax
from mcr.display.progress import progress
from mcr.records.tasks import Location
from mcr.settings.mining import FixSettings
from mcr.sources.mining.blame import Blamed, blame, source_diffs
from mcr.sources.mining.changes import FileChange, Version
from mcr.sources.mining.history import GitCommit, GitHistory
from mcr.sources.mining.messages import culprits, is_revert, says_fix
from mcr.sources.mining.reverts import Reverts
from mcr.sources.mining.sources import Sources
from mcr.sources.mining.suspects import Suspect, suspects_of

_MOST_LINES_IN_A_REVERT = 2000
_TREES_KEPT = 64
_PARSED_AT_ONCE = 50  # One git process reads the files of this many fixes.
_NEAR = 3  # Lines at most this far apart form one range.


@dataclass(frozen=True)
class BugPair:
    fix: GitCommit
    commit: GitCommit
    location: Location  # The location is in `commit`, in its file with the most blamed lines.
    suspects: tuple[Suspect, ...]  # `commit` wrote these of the fix's suspects.
    named: bool  # The fix's message names `commit`.
    share: float  # This is a share of the fix's suspects in that file.
    other_culprits: int
    fix_lines: int
    only_restored: bool  # `commit` is a revert that brought old lines back.

    @property
    def omission(self) -> bool:
        """The fix only added code, next to this commit's."""
        return bool(self.suspects) and all(suspect.kind in ("guarded", "beside") for suspect in self.suspects)

    @property
    def is_bystander(self) -> bool:
        """The commit wrote only some of the lines around an addition that is no guard."""
        return self.share < 1 and any(suspect.kind == "beside" for suspect in self.suspects)


@dataclass
class Fix:
    commit: GitCommit
    paths: set[str]
    lines: int
    suspects: list[Suspect] = field(default_factory=list)
    blamed: list[Blamed] = field(default_factory=list)
    pairs: list[BugPair] = field(default_factory=list)
    why_no_pair: str = "untraced"
    undone_by: str | None = None  # For a revert, this is the commit that applied the change again.


def find_fixes(history: GitHistory, sources: Sources, settings: FixSettings) -> list[Fix]:
    """Every commit that calls itself a fix, oldest first."""
    shas = [sha for sha, commit in history.commits.items() if _is_fix(commit, settings)]
    fixes: dict[str, Fix] = {}
    changed: dict[str, list[FileChange]] = {}
    for sha, _, changes in progress(sources.read(shas, "-U1"), "read fixes", len(shas)):
        commit = history.commits[sha]
        fix = fixes[sha] = Fix(commit, {change.path for change in changes}, sum(change.size for change in changes))
        if sha in history.ignored:
            fix.why_no_pair = "ignored_commit"
        elif sha in history.unreadable:
            fix.why_no_pair = "unreadable"
        elif not changes:
            fix.why_no_pair = "no_source_changed"
        elif fix.lines > (_MOST_LINES_IN_A_REVERT if is_revert(commit) else settings.max_fix_lines):
            fix.why_no_pair = "fix_too_large"
        else:
            changed[sha] = changes
    diffs = source_diffs(history, (each.before[0].path or each.path for found in changed.values() for each in found))
    for sha, suspects in _suspects(history, changed):
        fixes[sha].suspects = suspects
        if not suspects:
            fixes[sha].why_no_pair = "no_code_changed"
    reverts = Reverts(history, sources, changed)
    suspects_by_fix = {sha: fix.suspects for sha, fix in fixes.items() if fix.suspects}
    for line in blame(history, suspects_by_fix, reverts.watched(diffs)):
        fixes[line.fix].blamed.append(line)
    undone = reverts.undone()
    for sha, later in undone.items():
        fixes[sha].why_no_pair, fixes[sha].undone_by = "reapplied", later
    for sha in suspects_by_fix.keys() - undone.keys():
        fixes[sha].pairs = list(_pairs(history, fixes[sha], undone))
    return list(reversed(fixes.values()))


def _suspects(history: GitHistory, changed: dict[str, list[FileChange]]) -> Iterator[tuple[str, list[Suspect]]]:
    """Each version of a file is parsed from the one that was met before, which is several times as fast."""
    latest: dict[str | None, Syntax] = {}

    def read(texts: dict[str | None, str], version: Version) -> Syntax:
        syntax = Syntax(version.path or "", texts.get(version.blob, ""), latest.pop(version.path, None))
        latest[version.path] = syntax
        if len(latest) > _TREES_KEPT:
            del latest[next(iter(latest))]
        return syntax

    remaining = iter(changed.items())
    while batch := dict(islice(remaining, _PARSED_AT_ONCE)):
        changes = (change for found in batch.values() for change in found)
        texts = history.texts(side.blob for change in changes for side in (*change.before, change.after))
        yield from ((sha, suspects_of(found, partial(read, texts))) for sha, found in batch.items())


def _is_fix(commit: GitCommit, settings: FixSettings) -> bool:
    own_words = settings.fix_pattern and settings.fix_pattern.search(commit.message)
    return len(commit.parents) == 1 and bool(own_words or says_fix(commit))


def _pairs(history: GitHistory, fix: Fix, undone: Collection[str]) -> Iterator[BugPair]:
    """A message that names the commit at fault is trusted over blame."""
    by_commit = _lines_by_author(fix)
    named = sorted({commit.sha for commit in culprits(history, fix.commit) if not commit.is_merge})
    for sha in named or by_commit:
        lines = by_commit.get(sha, [])
        location = _location(lines) if lines else _first_shared_change(history, sha, fix.paths)
        if location:
            yield BugPair(
                fix=fix.commit,
                commit=history.commits[sha],
                location=location,
                suspects=tuple(line.suspect for line in lines),
                named=bool(named),
                share=_share(lines, location, fix.suspects),
                other_culprits=len(named or by_commit) - 1,
                fix_lines=fix.lines,
                only_restored=sha in undone or _reverts_a_fix(history, history.commits[sha]),
            )


def _reverts_a_fix(history: GitHistory, commit: GitCommit) -> bool:
    """The bug that it brings back is the one that the reverted fix has blamed on an older commit."""
    reverted = culprits(history, commit) if is_revert(commit) else []
    return any(says_fix(each) and not is_revert(each) for each in reverted)


def _lines_by_author(fix: Fix) -> dict[str, list[Blamed]]:
    """A guard is needed only once the lines on both sides exist, so the newer of their commits is at fault."""
    newest: dict[object, str] = {}
    lines = []
    for line in fix.blamed:
        guard = line.suspect.place.version, line.suspect.replacement
        if line.is_author and (line.suspect.kind != "guarded" or newest.setdefault(guard, line.commit) == line.commit):
            lines.append(line)
    by_commit = defaultdict(list)
    for line in sorted(lines):
        by_commit[line.commit].append(line)
    return by_commit


def _location(lines: list[Blamed]) -> Location:
    paths = [line.path for line in lines]
    path = max(paths, key=paths.count)
    spans: list[list[int]] = []
    for number in sorted({line.line for line in lines if line.path == path}):
        if spans and number - spans[-1][1] <= _NEAR:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return Location(
        file=path, lines=", ".join(str(start) if start == end else f"{start}-{end}" for start, end in spans)
    )


def _share(lines: list[Blamed], location: Location, suspects: list[Suspect]) -> float:
    files = [line.suspect.place.version for line in lines if line.path == location.file]
    return len(files) / sum(suspect.place.version == files[0] for suspect in suspects) if files else 1


def _first_shared_change(history: GitHistory, sha: str, paths: set[str]) -> Location | None:
    """Gives a location for a named commit that left no line to blame, such as one that only deleted."""
    for change in history.changes(sha, "-U1"):
        if change.path in paths and change.patch:
            edit = change.edits[0][0]
            return Location.at(change.path, edit.new, edit.new + max(len(edit.added) - 1, 0))
    return None
