"""Commits with no known defect, each chosen to look like one that has a bug."""

import math
from bisect import bisect_left
from collections.abc import Collection
from typing import NamedTuple

from mcr.hashing import seeded_fraction
from mcr.mining.changes import FileChange, file_changes
from mcr.mining.history import Commit, History
from mcr.mining.messages import is_upkeep, says_fix
from mcr.mining.sources import Sources, main_language
from mcr.mining.tasks import fits
from mcr.progress import progress
from mcr.settings import Settings

_REACH = 40  # unblamed commits considered on each side in time, for each control that a bug needs


class _Looks(NamedTuple):
    language: str
    message: tuple[bool, bool]
    sizes: tuple[float, ...]

    def distance(self, other: "_Looks") -> tuple[bool, float]:
        unlike_messages = sum(mine != theirs for mine, theirs in zip(self.message, other.message, strict=True))
        return self.language != other.language, math.dist(self.sizes, other.sizes) + unlike_messages


def choose_controls(
    history: History, sources: Sources, settings: Settings, bugs: Collection[str], clean: list[Commit]
) -> set[str]:
    """The nearest of `clean` in language, size and kind of message, among those of about the same date."""
    order = sorted(bugs, key=lambda sha: seeded_fraction("control", settings.seed, sha))
    twins = [order[number % len(order)] for number in range(math.ceil(len(order) * settings.controls))]
    by_time = sorted(clean, key=lambda commit: (commit.time, commit.sha))
    reach = _REACH * math.ceil(settings.controls)
    near = {}
    for sha in twins:
        middle = bisect_left(by_time, history.commits[sha].time, key=lambda commit: commit.time)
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


def _looks(commit: Commit, diff: str, code: list[FileChange]) -> _Looks:
    changes = file_changes(diff)
    added, removed = (sum(change.patch.count(f"\n{sign}") for change in code) for sign in "+-")
    sizes = (added, removed, sum(change.size for change in changes), len(changes))
    return _Looks(main_language(code), (says_fix(commit), is_upkeep(commit)), tuple(map(math.log1p, sizes)))
