"""Fetching the diffs of a pull request's heads, once for each pair of shas."""

import asyncio
from collections import defaultdict
from datetime import datetime
from typing import Annotated

from pydantic import Field, ValidationError

from mcr.building.rounds.bots import is_bot
from mcr.building.rounds.heads import UNKNOWN_HEAD, round_heads
from mcr.building.rounds.pushes import Pushes
from mcr.records.base import Record
from mcr.records.pulls import Commit, Comparison, InlineComment, PullRequest
from mcr.sources.github.access import GitHubSourceSettings
from mcr.sources.github.client import Client
from mcr.sources.github.parsing import BaseChange, Details
from mcr.sources.github.replies import Failed, Json, Refused
from mcr.sources.github.scanning import CrawledRepository
from mcr.sources.saved.parsing import MOST_FILES_COMPARED, RestCommit, RestComparison
from mcr.storage.files import explain


class _Compared(Record):
    diff: Comparison | None = None
    problem: str = ""  # This says why there is no diff.
    commits: tuple[Commit, ...] = ()  # These are the head's commits that the base lacks.


class _ComparisonReply(RestComparison):
    # Some commits have no valid date.
    commits: tuple[Annotated[RestCommit | Json, Field(union_mode="left_to_right")], ...] = ()


def bot_threads(pull: PullRequest, settings: GitHubSourceSettings) -> list[InlineComment]:
    return [each for each in pull.inline_comments if each.reply_to is None and is_bot(each.author, settings.bots)]


class Comparer:
    def __init__(self, client: Client, repository: CrawledRepository, settings: GitHubSourceSettings) -> None:
        self._client, self._repository, self._settings = client, repository, settings
        self._path = f"repos/{repository.current_name}"
        self._diffs = settings.workspace.table("github_diffs", _Compared)
        self._old_bases = settings.workspace.table("github_old_bases", BaseChange)
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def with_diffs(self, details: Details) -> tuple[PullRequest, str]:
        """The pull request with the diffs that its rounds need, and why any that cannot be trusted is left out."""
        pull = details.pull
        if not self._settings.bot_reviews and (problem := await self._lost_head(details)):
            return pull, problem
        if not (final := await self._final(details)):
            return pull.replace(diffs={}), f"no base gives the last head the {pull.changed_lines} lines GitHub shows"
        base, pull = final[0], pull.replace(diffs={pull.head_sha: final[1]})
        tried = {pull.head_sha: ""}
        # A comparison dates the commits that were force-pushed away, which can move a review to another head.
        while head := next(((sha, at) for sha, at in self._heads(pull) if sha not in tried), None):
            compared = await self._as_reviewed(details, base, *head)
            tried[head[0]] = compared.problem
            if compared.diff:
                known = {commit.sha for commit in (*pull.commits, *pull.displaced_commits)}
                displaced = (*pull.displaced_commits, *(each for each in compared.commits if each.sha not in known))
                pull = pull.replace(diffs=pull.diffs | {head[0]: compared.diff}, displaced_commits=displaced)
        return pull, "; ".join(filter(None, tried.values()))

    def _heads(self, pull: PullRequest) -> list[tuple[str, datetime]]:
        """The earlier heads that need a diff, each with the time of its review."""
        heads = [(head.sha, head.opened_at) for head in round_heads(pull, self._settings.bots)]
        if self._settings.bot_reviews:
            pushes = Pushes(pull)
            heads += [(pushes.head_of(it) or UNKNOWN_HEAD, it.created_at) for it in bot_threads(pull, self._settings)]
        return [(sha, at) for sha, at in heads if at and sha != pull.head_sha]

    async def _lost_head(self, details: Details) -> str:
        """One lost head rejects the pull request, so the heads that were force-pushed away are tried first."""
        listed = {commit.sha for commit in details.pull.commits}
        for sha, at in sorted(self._heads(details.pull), key=lambda head: head[0] != UNKNOWN_HEAD):
            if sha not in listed and (problem := (await self._as_reviewed(details, details.bases[0], sha, at)).problem):
                return problem
        return ""

    async def _final(self, details: Details) -> tuple[str, Comparison] | None:
        """The first base that gives the final head the size that GitHub shows for the pull request."""
        pull = details.pull
        for base in details.bases:
            diff = (await self._compare(details, base, pull.head_sha)).diff
            if diff and diff.cut_short:
                return base, diff if diff.files else pull.diffs.get(pull.head_sha, diff)
            if diff and sum(file.additions + file.deletions for file in diff.files) == pull.changed_lines:
                return base, diff
        return None

    async def _as_reviewed(self, details: Details, last_base: str, head: str, reviewed_at: datetime) -> _Compared:
        """Compares the head with the base branch that the pull request had at the time."""
        if head == UNKNOWN_HEAD:
            return _Compared(problem="a reviewed head was force-pushed away, and GitHub no longer names it")
        if not (change := next((each for each in details.base_changes if each.at > reviewed_at), None)):
            return await self._compare(details, last_base, head)
        change = await self._with_old_tip(change)
        if change.old_tip and (change.merged_at or change.at) >= reviewed_at:
            return await self._compare(details, change.old_tip, head)
        return _Compared(problem=f"the base branch changed after {head} was reviewed, and its old tip is not recorded")

    async def _with_old_tip(self, change: BaseChange) -> BaseChange:
        """In a stack the old base was another pull request's head, and that one's merge records its tip."""
        if not change.old_branch:
            return change
        address = f"{self._repository.id}:{change.old_branch}:{change.at}"
        async with self._locks["graphql"]:
            if not (found := self._old_bases.get(address)):
                owner, name = self._repository.current_name.split("/")
                reply = await self._client.query("Merged", {"owner": owner, "name": name, "branch": change.old_branch})
                if reply.errors:
                    raise Failed(reply.message)
                nodes = reply.body["data"]["repository"]["pullRequests"]["nodes"]
                merges = [
                    (datetime.fromisoformat(it["mergedAt"]), it["headRefOid"]) for it in nodes if not it["fromFork"]
                ]
                merged_at, tip = max((each for each in merges if each[0] <= change.at), default=(None, None))
                self._old_bases.put(address, found := change.replace(old_tip=tip, merged_at=merged_at))
        return found

    async def _compare(self, details: Details, base: str, head: str) -> _Compared:
        address = f"{self._repository.id}:{base}...{head}"
        async with self._locks[address]:
            if not (compared := self._diffs.get(address)):
                try:
                    self._diffs.put(address, compared := await self._fetch(details, base, head))
                except ValidationError as error:
                    raise Failed(f"the comparison of {head} is unreadable: {explain(error)}") from None
        return compared

    async def _fetch(self, details: Details, base: str, head: str) -> _Compared:
        try:
            body = (await self._client.get(f"{self._path}/compare/{base}...{head}")).body
        except Refused as error:
            if error.status == 404:
                return _Compared(problem=f"GitHub cannot compare {head}; it was probably force-pushed away")
            if error.status not in (406, 422):
                raise
            return _Compared(diff=await self._from_parts(details, base, head))
        answer = _ComparisonReply.model_validate(body)
        commits = tuple(commit.record() for commit in answer.commits if isinstance(commit, RestCommit))
        return _Compared(diff=answer.record(), commits=commits)

    async def _from_parts(self, details: Details, base: str, head: str) -> Comparison:
        """Builds a diff that is too large to compare from lists of files, in which only the large files lack a
        patch.
        """
        commits = Pushes(details.pull).ancestry(head)
        own = {commit.sha for commit in commits}
        starts = [parent for commit in commits for parent in commit.parents if parent not in own]
        files: list[Json] = []
        try:
            if head == details.pull.head_sha:
                files = await self._files_of_pull(details.pull.number)
            elif len(starts) == 1 and not details.base_changes:
                files = await self._files_of_commits(commits)
        except Refused as error:
            if error.status not in (404, 406, 422):
                raise
        if not (files and starts):
            return Comparison(base_sha=base, files=(), cut_short=True)
        return RestComparison.model_validate({"merge_base_commit": {"sha": starts[-1]}, "files": files}).record()

    async def _files_of_pull(self, number: int) -> list[Json]:
        files: list[Json] = []
        for page in range(1, MOST_FILES_COMPARED // 100 + 1):
            files += (await self._client.get(f"{self._path}/pulls/{number}/files", per_page=100, page=page)).body
            if len(files) < page * 100:
                break
        return files

    async def _files_of_commits(self, commits: list[Commit]) -> list[Json]:
        """Returns nothing if two commits touch one file, as neither patch would then be the head's."""
        replies = [await self._client.get(f"{self._path}/commits/{commit.sha}") for commit in commits]
        files = [file for reply in replies for file in reply.body.get("files", ())]
        paths = [path for file in files for path in (file["filename"], file.get("previous_filename")) if path]
        return files if len(set(paths)) == len(paths) else []
