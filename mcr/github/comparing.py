"""Fetching the diffs of a pull request's heads, once for each pair of shas."""

import asyncio

from mcr.bots import is_bot
from mcr.github.client import Client
from mcr.github.parsing import Details
from mcr.github.replies import Refused
from mcr.github.scanning import CrawledRepository
from mcr.records.base import Record
from mcr.records.pulls import Commit, Comparison, InlineComment, PullRequest
from mcr.rounds.heads import UNKNOWN_HEAD, round_heads
from mcr.rounds.pushes import Pushes
from mcr.saved import RestCommit, RestComparison
from mcr.settings import Settings


class Compared(Record):
    diff: Comparison | None = None  # None where a commit is gone
    commits: tuple[Commit, ...] = ()  # those of the head that the base lacks


def bot_threads(pull: PullRequest, settings: Settings) -> list[InlineComment]:
    return [each for each in pull.inline_comments if each.reply_to is None and is_bot(each.author, settings.bots)]


class Comparer:
    def __init__(self, client: Client, repository: CrawledRepository, settings: Settings) -> None:
        self._client, self._repository, self._settings = client, repository, settings
        self._stored = settings.workspace.table("github_diffs", Compared)
        self._locks: dict[str, asyncio.Lock] = {}

    async def with_diffs(self, details: Details) -> PullRequest:
        """The pull request with the diffs that its rounds need. One that cannot be trusted is left out."""
        pull = details.pull
        if not self._settings.bot_reviews and await self._lost_a_head(details):
            return pull
        base, final = await self._final(details)
        if base is None or final is None:
            return pull.replace(diffs={})
        pull, tried = pull.replace(diffs={pull.head_sha: final}), {pull.head_sha, UNKNOWN_HEAD}
        # A comparison dates the commits that were force-pushed away, which can move a review to another head.
        while sha := next((sha for sha in self._heads(details, pull) if sha not in tried), None):
            tried.add(sha)
            compared = await self._compare(base, sha)
            if compared.diff:
                known = {commit.sha for commit in (*pull.commits, *pull.displaced_commits)}
                displaced = (*pull.displaced_commits, *(each for each in compared.commits if each.sha not in known))
                pull = pull.replace(diffs=pull.diffs | {sha: compared.diff}, displaced_commits=displaced)
        return pull

    async def _lost_a_head(self, details: Details) -> bool:
        """One lost head rejects the pull request, so those that were force-pushed away are tried first."""
        pull = details.pull
        heads, listed = self._heads(details, pull), {pull.head_sha, *(commit.sha for commit in pull.commits)}
        if UNKNOWN_HEAD in heads:
            return True
        for sha in heads:
            if sha not in listed and not (await self._compare(details.bases[0], sha)).diff:
                return True
        return False

    def _heads(self, details: Details, pull: PullRequest) -> list[str]:
        reviewed = [(head.sha, head.opened_at) for head in round_heads(pull, self._settings.bots)]
        if self._settings.bot_reviews:
            pushes = Pushes(pull)
            reviewed += [
                (pushes.head_of(it) or UNKNOWN_HEAD, it.created_at) for it in bot_threads(pull, self._settings)
            ]
        # Nothing records the base that a head was reviewed against before the base was changed.
        changed = details.base_changed_at
        return [
            UNKNOWN_HEAD if changed and at and at < changed and sha != pull.head_sha else sha for sha, at in reviewed
        ]

    async def _final(self, details: Details) -> tuple[str | None, Comparison | None]:
        """The first base that gives the final head the size that GitHub shows for the pull request."""
        pull = details.pull
        for base in details.bases:
            diff = (await self._compare(base, pull.head_sha)).diff
            if diff and diff.cut_short:
                return base, diff if diff.files else pull.diffs[pull.head_sha]
            if diff and sum(file.additions + file.deletions for file in diff.files) == pull.changed_lines:
                return base, diff
        return None, None

    async def _compare(self, base: str, head: str) -> Compared:
        key = f"{self._repository.id}:{base}...{head}"
        async with self._locks.setdefault(key, asyncio.Lock()):
            if not (compared := self._stored.get(key)):
                self._stored.put(key, compared := await self._fetch(base, head))
        return compared

    async def _fetch(self, base: str, head: str) -> Compared:
        try:
            body = (await self._client.get(f"repos/{self._repository.current_name}/compare/{base}...{head}")).body
        except Refused as error:
            if error.status == 404:
                return Compared()
            if error.status in (406, 422):  # too large for GitHub to work out
                return Compared(diff=Comparison(base_sha=base, files=(), cut_short=True))
            raise
        commits = [RestCommit.model_validate(commit) for commit in body["commits"] if commit["commit"]["committer"]]
        return Compared(
            diff=RestComparison.model_validate({"files": ()} | body).record(),
            commits=tuple(commit.record() for commit in commits),
        )
