"""The filter that drops a pull request if a later fix blames one of its commits."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path

from mcr.errors import McrError
from mcr.records.pulls import PullRequest
from mcr.settings.mining import FixSettings
from mcr.sources.mining.history import GitCommit, GitHistory
from mcr.sources.mining.messages import is_upkeep
from mcr.sources.mining.pairs import find_fixes
from mcr.sources.mining.sources import Sources

_NUMBERED = re.compile(r"^Merge pull request #(\d+)\b|\(#(\d+)\)$")

log = logging.getLogger(__name__)


def blamed_filter(settings: FixSettings, repository_of: Callable[[str], Path | None]) -> Callable[[PullRequest], bool]:
    """A test that is true for a pull request to drop. `repository_of` finds the local clone of `owner/name`."""

    @cache
    def blames_in(repo: str) -> _Blames:
        if not (path := repository_of(repo)):
            raise McrError(f"--drop-blamed needs the history of {repo}; add --local-repo {repo}=PATH, or --clone")
        return _Blames(GitHistory(path), settings)

    return lambda pull: pull.merged and blames_in(pull.repo).cover(pull)


class _Blames:
    def __init__(self, history: GitHistory, settings: FixSettings) -> None:
        self._history = history
        self._fixes_of: defaultdict[str, set[str]] = defaultdict(set)
        for fix in find_fixes(history, Sources(history, settings.skip_path), settings):
            for pair in fix.pairs:
                if not (is_upkeep(pair.fix) or pair.is_bystander or pair.only_restored):
                    self._fixes_of[pair.commit.sha].add(pair.fix.sha)
        self._by_number: dict[int, GitCommit] = {}
        self._by_message: defaultdict[str, list[GitCommit]] = defaultdict(list)
        for commit in history.commits.values():
            self._by_message[commit.message].append(commit)
            if numbered := _NUMBERED.search(commit.subject):
                self._by_number[int(numbered[1] or numbered[2])] = commit

    def cover(self, pull: PullRequest) -> bool:
        """A fix inside the pull request is part of its review, and does not count."""
        if not (landed := self._landed(pull)):
            log.warning("%s is kept unchecked: its commits are not on HEAD of %s.", pull.pr_id, self._history.root)
        return any(self._fixes_of[sha] - landed for sha in landed)

    def _landed(self, pull: PullRequest) -> set[str]:
        """The commits that the pull request became."""
        commits = self._history.commits
        last = commits.get(pull.merge_commit_sha or "")
        if pull.head_sha in commits:  # The pull request was merged as it was.
            own = {pull.head_sha, *(commit.sha for commit in pull.commits)} & commits.keys()
            return own | ({last.sha} if last else set())
        messages = [commit.message.replace("\r\n", "\n").strip() for commit in pull.commits if len(commit.parents) < 2]
        last = last or self._by_number.get(pull.number) or self._rebased_head(pull, messages)
        if not last:
            return set()
        # A squash is one commit. A rebase keeps the messages, and may be merged afterwards.
        landed = {last.sha}
        commit: GitCommit | None = commits[last.parents[1]] if last.is_merge else last
        while commit and commit.message in messages:
            messages.remove(commit.message)
            landed.add(commit.sha)
            commit = commits[commit.parents[0]] if commit.parents else None
        return landed

    def _rebased_head(self, pull: PullRequest, messages: list[str]) -> GitCommit | None:
        """Finds the commit with the last message that was made nearest to the merge, where no merge commit is on
        record.
        """
        if not (messages and (merged_at := pull.merged_at)):
            return None
        near = [commit for commit in self._by_message[messages[-1]] if not abs(commit.time - merged_at).days]
        return min(near, key=lambda commit: abs(commit.time - merged_at), default=None)
