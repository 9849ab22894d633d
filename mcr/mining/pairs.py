"""SZZ: each fix, paired with the commits that wrote the lines it changed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from mcr.mining.blame import Blamed, blame
from mcr.mining.changes import file_changes
from mcr.mining.history import Commit, History
from mcr.mining.messages import culprits, is_revert, says_fix
from mcr.mining.sources import Sources
from mcr.mining.suspects import CONTEXT, Suspect, suspects_of
from mcr.progress import progress
from mcr.records.tasks import Location
from mcr.settings.mining import FixSettings

_MOST_LINES_IN_A_REVERT = 2000
_NEAR = 3  # lines at most this far apart form one range


@dataclass(frozen=True)
class Pair:
    fix: Commit
    commit: Commit
    location: Location  # in `commit`, in its file with most blamed lines
    suspects: tuple[Suspect, ...]  # those of the fix's that `commit` wrote
    named: bool  # the fix's message names `commit`
    share: float  # of the fix's suspects in that file
    rivals: int  # other commits that the fix blames
    fix_lines: int

    @property
    def omission(self) -> bool:
        """The fix only added code, next to this commit's."""
        return any(suspect.neighbour for suspect in self.suspects)


@dataclass(frozen=True)
class Fix:
    commit: Commit
    pairs: tuple[Pair, ...] = ()
    reason: str | None = None  # why it has no pair


@dataclass(frozen=True)
class _Reading:
    """What is kept of a fix's diff."""

    suspects: list[Suspect]
    paths: set[str]
    lines: int


def is_fix(commit: Commit, settings: FixSettings) -> bool:
    own_words = settings.fix_pattern and settings.fix_pattern.search(commit.message)
    return len(commit.parents) == 1 and bool(own_words or says_fix(commit))


def find_fixes(history: History, sources: Sources, settings: FixSettings) -> list[Fix]:
    """Every commit that calls itself a fix, oldest first."""
    shas = [sha for sha, commit in history.commits.items() if is_fix(commit, settings)]
    readings: dict[str, _Reading] = {}
    reasons: dict[str, str] = {}
    for sha, _, changes in progress(sources.read(shas, CONTEXT), "read fixes", len(shas)):
        lines = sum(change.size for change in changes)
        if sha in history.ignored:
            reasons[sha] = "ignored_commit"
        elif sha in history.unreadable:
            reasons[sha] = "unreadable"
        elif not changes:
            reasons[sha] = "no_source_changed"
        elif lines > (_MOST_LINES_IN_A_REVERT if is_revert(history.commits[sha]) else settings.max_fix_lines):
            reasons[sha] = "fix_too_large"
        elif suspects := suspects_of(changes):
            readings[sha] = _Reading(suspects, {change.path for change in changes}, lines)
        else:
            reasons[sha] = "no_code_changed"
    blamed = defaultdict(list)
    for line in blame(history, {sha: [suspect.place for suspect in fix.suspects] for sha, fix in readings.items()}):
        blamed[line.fix].append(line)
    fixes = []
    for sha in reversed(shas):
        commit = history.commits[sha]
        pairs = tuple(_pairs(history, commit, readings[sha], blamed[sha])) if sha in readings else ()
        fixes.append(Fix(commit, pairs, None if pairs else reasons.get(sha, "untraced")))
    return fixes


def _pairs(history: History, fix: Commit, reading: _Reading, blamed: list[Blamed]) -> Iterator[Pair]:
    by_commit: defaultdict[str, list[Blamed]] = defaultdict(list)
    for line in sorted(blamed):
        by_commit[line.commit].append(line)
    named = {commit.sha for name in culprits(fix) if (commit := history.resolve(name)) and not commit.is_merge}
    # A message that names the commit knows better than blame.
    for sha in sorted(named - set(by_commit)):
        if location := _first_shared_change(history, sha, reading.paths):
            yield Pair(fix, history.commits[sha], location, (), True, 1, len(named) - 1, reading.lines)
    for sha, lines in by_commit.items():
        if named and sha not in named:
            continue
        paths = [line.path for line in lines]
        in_file = [line for line in lines if line.path == max(paths, key=paths.count)]
        fixed_file = reading.suspects[in_file[0].suspect].place.version
        yield Pair(
            fix=fix,
            commit=history.commits[sha],
            location=Location(file=in_file[0].path, lines=_ranges({line.line for line in in_file})),
            suspects=tuple(reading.suspects[line.suspect] for line in lines),
            named=bool(named),
            share=min(1, len(in_file) / sum(suspect.place.version == fixed_file for suspect in reading.suspects)),
            rivals=len(named or by_commit) - 1,
            fix_lines=reading.lines,
        )


def _first_shared_change(history: History, sha: str, paths: set[str]) -> Location | None:
    """For a named commit that left no line to blame, such as one that only deleted."""
    [(_, diff)] = history.diffs([sha], "-U1")
    shared = [change for change in file_changes(diff) if change.path in paths and change.patch]
    if not shared:
        return None
    edit = shared[0].edits[0][0]
    return Location.at(shared[0].path, edit.new, edit.new + max(len(edit.added) - 1, 0))


def _ranges(lines: set[int]) -> str:
    spans: list[list[int]] = []
    for line in sorted(lines):
        if spans and line - spans[-1][1] <= _NEAR:
            spans[-1][1] = line
        else:
            spans.append([line, line])
    return ", ".join(str(start) if start == end else f"{start}-{end}" for start, end in spans)
