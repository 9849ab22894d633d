"""Commits with no known defect, each chosen to look like one that has a bug."""

import math
from bisect import bisect_left
from datetime import datetime
from typing import NamedTuple

from mcr.display.progress import progress
from mcr.records.hashing import seeded_fraction
from mcr.sources.mining.annotators import MineSettings
from mcr.sources.mining.changes import FileChange, file_changes
from mcr.sources.mining.history import GitCommit, GitHistory
from mcr.sources.mining.messages import culprits, is_upkeep, says_fix, speaks_of_undoing
from mcr.sources.mining.outcomes import DUPLICATE, KEPT, RESTORED, UNJUDGED, Judged
from mcr.sources.mining.pairs import Fix
from mcr.sources.mining.sources import Sources, language_of_commit
from mcr.sources.mining.tasks import fits

_MAY_BE_REAL = (KEPT, UNJUDGED, DUPLICATE, RESTORED, "fails_check")
_REACH = 40  # This many unblamed commits are considered on each side in time, for each control that a bug needs.


class _Looks(NamedTuple):
    is_first: bool
    language: str
    message: tuple[bool, bool]
    sizes: tuple[float, ...]

    def distance(self, other: "_Looks") -> tuple[bool, bool, float]:
        unlike_messages = sum(mine != theirs for mine, theirs in zip(self.message, other.message, strict=True))
        distance = math.dist(self.sizes, other.sizes) + unlike_messages
        return self.is_first != other.is_first, self.language != other.language, distance


def choose_controls(
    history: GitHistory, sources: Sources, settings: MineSettings, fixes: list[Fix], judged: list[Judged]
) -> set[str]:
    """The nearest to each bug in language, size and kind of message, among the clean commits of about its date."""
    bugs = {result.pair.commit.sha for result in judged if result.outcome == KEPT}
    order = sorted(bugs, key=lambda sha: seeded_fraction("control", settings.seed, sha))
    twins = [order[number % len(order)] for number in range(math.ceil(len(order) * settings.controls))]
    clean = (commit for commit in _clean_commits(history, fixes, judged) if not commit.is_before(settings.since))
    by_time = sorted(clean, key=_when)
    reach = _REACH * math.ceil(settings.controls)
    near = {}
    for sha in twins:
        middle = bisect_left(by_time, _when(history.commits[sha]), key=_when)
        near[sha] = [commit.sha for commit in by_time[max(middle - reach, 0) : middle + reach]]
    wanted = {*twins, *(sha for shas in near.values() for sha in shas)}
    diffs = sources.read((sha for sha in history.commits if sha in wanted), "-U1")
    looks = {
        sha: _looks(history.commits[sha], diff, code)
        for sha, diff, code in progress(diffs, "controls", len(wanted))
        if code and fits(diff, settings.max_lines)
    }
    chosen: set[str] = set()
    for twin in filter(looks.__contains__, twins):
        if free := [sha for sha in near[twin] if sha in looks and sha not in chosen]:
            chosen.add(min(free, key=lambda sha: looks[twin].distance(looks[sha])))
    return chosen


def _clean_commits(history: GitHistory, fixes: list[Fix], judged: list[Judged]) -> list[GitCommit]:
    """Leaves out each commit that shows a blamed line, whatever the annotator said, and each bug's fix, which would
    give the answer away.

    A revert can bring a bug back, and a change that is applied again is a copy of a bug or of its fix.
    """
    unfit = {
        *history.ignored,
        *(culprit.sha for commit in history.commits.values() for culprit in culprits(history, commit)),
        *(line.commit for fix in fixes for line in fix.blamed),
        *(result.pair.fix.sha for result in judged if result.outcome in _MAY_BE_REAL),
        *(sha for fix in fixes if fix.undone_by for sha in (fix.commit.sha, fix.undone_by)),
        *(commit.sha for commit in history.commits.values() if speaks_of_undoing(commit)),
    }
    return [commit for commit in history.commits.values() if commit.sha not in unfit and not commit.is_merge]


def _when(commit: GitCommit) -> tuple[datetime, int]:
    return commit.time, -commit.depth


def _looks(commit: GitCommit, diff: str, code: list[FileChange]) -> _Looks:
    changes = file_changes(diff)
    added, removed = (sum(change.patch.count(f"\n{sign}") for change in code) for sign in "+-")
    sizes = (added, removed, sum(change.size for change in changes), len(changes))
    message = says_fix(commit), is_upkeep(commit)
    return _Looks(not commit.parents, language_of_commit(code), message, tuple(map(math.log1p, sizes)))
