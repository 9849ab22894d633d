"""The cheap first look at a repository's pull requests, which remembers how far it got."""

import heapq
import logging
from collections.abc import AsyncGenerator
from datetime import date, datetime, timedelta

from mcr.building.rounds.pushes import DAWN
from mcr.datasets.removals import Removals
from mcr.records.base import Record, Time
from mcr.settings.building import FilterSettings
from mcr.sources.github.client import Client
from mcr.sources.github.replies import Failed, Json, Refused
from mcr.storage.store import Table
from mcr.storage.workspace import Workspace

log = logging.getLogger(__name__)

_PAGE = 100
_SMALLEST_PAGE = 10


class Scanned(Record):
    key: str  # This is its address in the store. The field's name is stored, so it stays.
    id: str
    number: int
    created_at: Time
    updated_at: Time
    merged_at: Time | None
    changed_lines: int
    could_open_rounds: bool

    @property
    def dated(self) -> datetime:
        return self.merged_at or self.created_at

    def reasons(self, settings: FilterSettings) -> tuple[str, ...]:
        """The filters that it is sure to fail."""
        failed = {
            "unmerged": settings.require_merged and not self.merged_at,
            "too_large": self.changed_lines > settings.max_lines,
            "no_human_review": settings.require_reviewer and not self.could_open_rounds,
        }
        return tuple(reason for reason, applies in failed.items() if applies)


class Gap(Record):
    """A stretch that is still unread, in GitHub's list from the last updated to the first."""

    cursor: str | None
    newest: Time
    oldest: Time


class ScanScope(Record):
    since: date | None = None
    until: date | None = None
    max_prs: int | None = None
    bot_reviews: bool = False


class CrawledRepository(Record):
    id: int
    name: str  # This is the name as first crawled. Task ids hold it, so it outlives a rename.
    current_name: str
    license: str | None = None
    scope: ScanScope = ScanScope()  # This is the last crawl's scope.
    newest: Time = DAWN  # This is the latest update seen.
    gaps: tuple[Gap, ...] = ()  # The newest comes first.
    holes_since: Time | None = None  # GitHub left pull requests out of a page, so the next scan reads back to here.


def crawled_repositories(workspace: Workspace) -> Table[CrawledRepository]:
    return workspace.table("github_repositories", CrawledRepository)


class RemovedForGood(Exception):
    """`mcr remove` took the repository out, perhaps under another name."""


class Scan:
    repository: CrawledRepository

    def __init__(self, client: Client, workspace: Workspace) -> None:
        self._client = client
        self._repositories = crawled_repositories(workspace)
        self._pulls = workspace.table("github_scanned", Scanned)
        self._removals = Removals(workspace)

    async def begin(self, name: str) -> None:
        """Read the first page. Where little has changed since the last scan, it is the only one."""
        if self._removals.has_repository(name):
            raise RemovedForGood
        found = await self._page(name, None)
        identity, name = found["databaseId"], found["nameWithOwner"]
        if self._removals.has_repository(name, identity):
            raise RemovedForGood
        known = self._repositories.get(str(identity)) or self._new_repository(identity, name)
        newest = max([known.newest, *(pull.updated_at for pull in _pulls_of(found))])
        # If the newest update is known, so are all others of that second, however many pages they fill.
        oldest = known.newest if newest > known.newest else newest + timedelta(seconds=1)
        oldest = min(oldest, known.holes_since or oldest)
        self.repository = known.replace(
            holes_since=None,
            current_name=name,
            license=(found["licenseInfo"] or {}).get("spdxId"),
            newest=newest,
            gaps=(Gap(cursor=None, newest=newest, oldest=oldest), *known.gaps),
        )
        self._store(found)

    def _new_repository(self, identity: int, name: str) -> CrawledRepository:
        if any(other.name.lower() == name.lower() for other in self._repositories.values()):
            raise Refused(409, "another repository was crawled under this name before; use another --dir for this one")
        return CrawledRepository(id=identity, name=name, current_name=name)

    def update(self, **changes: object) -> None:
        self.repository = self.repository.replace(**changes)
        self._repositories.put(str(self.repository.id), self.repository)

    async def newest_first(self, since: date | None) -> AsyncGenerator[Scanned, None]:
        """By time of merge, reading further pages only as they are needed.

        Nothing is merged after its last update, so all that was merged after the first gap begins is known.
        """
        prefix = f"{self.repository.id}#"
        waiting = [(-pull.dated.timestamp(), -pull.number) for pull in self._pulls.values(prefix)]
        heapq.heapify(waiting)
        given = set()
        while True:
            gap = next((gap for gap in self.repository.gaps if gap.newest.date() >= (since or date.min)), None)
            while waiting and not (gap and -waiting[0][0] <= gap.newest.timestamp()):
                number = -heapq.heappop(waiting)[1]
                if number not in given and (pull := self._pulls.get(f"{prefix}{number}")):
                    given.add(number)
                    yield pull
            if not gap:
                return
            for pull in self._store(await self._page(self.repository.current_name, gap.cursor)):
                heapq.heappush(waiting, (-pull.dated.timestamp(), -pull.number))

    def _store(self, found: Json) -> list[Scanned]:
        """Keep a page of the first gap, and narrow or close that gap."""
        pulls, page = _pulls_of(found), found["pullRequests"]["pageInfo"]
        kept = [pull for pull in pulls if not self._is_removed(pull)]
        for pull in kept:
            self._pulls.put(pull.key, pull)
        gap, *gaps = self.repository.gaps
        reached = pulls[-1].updated_at if pulls else gap.newest
        if page["hasNextPage"] and reached >= gap.oldest:
            gaps.insert(0, gap.replace(cursor=page["endCursor"], newest=reached))
        elif not page["hasNextPage"]:
            gaps = []
        holes_since = self.repository.holes_since
        if None in (nodes := found["pullRequests"]["nodes"]):
            lowest = reached if nodes[-1] else gap.oldest
            holes_since = min(lowest, holes_since or lowest)
        self.update(gaps=tuple(gaps), holes_since=holes_since)
        return kept

    def _is_removed(self, pull: Scanned) -> bool:
        return self._removals.has_pull(f"{self.repository.name}#{pull.number}", self.repository.id)

    async def _page(self, repo: str, cursor: str | None) -> Json:
        owner, name = repo.split("/")
        size = self._client.working_sizes.get("Scan", _PAGE)
        while True:
            variables = {"owner": owner, "name": name, "size": size, "after": cursor}
            try:
                reply = await self._client.query("Scan", variables, can_shrink=size > _SMALLEST_PAGE)
                break
            except Failed:
                if size <= _SMALLEST_PAGE:
                    raise
                size //= 2
        self._client.working_sizes["Scan"] = size
        found: Json | None = (reply.body.get("data") or {}).get("repository")
        if not found or any(error["type"] == "FORBIDDEN" for error in reply.errors):
            gone = any(error["type"] == "NOT_FOUND" for error in reply.errors)
            raise Refused(404 if gone else 403, reply.message)
        if reply.errors:
            log.warning(
                "%s: GitHub left pull requests out of its list, which the next crawl asks for again: %s",
                repo,
                reply.message,
            )
        return found


def _pulls_of(repository: Json) -> list[Scanned]:
    return [
        Scanned(
            key=f"{repository['databaseId']}#{node['number']}",
            id=node["id"],
            number=node["number"],
            created_at=node["createdAt"],
            updated_at=node["updatedAt"],
            merged_at=node["mergedAt"],
            changed_lines=node["additions"] + node["deletions"],
            could_open_rounds=bool(node["reviewThreads"]["totalCount"] or node["reviews"]["totalCount"]),
        )
        for node in repository["pullRequests"]["nodes"]
        if node
    ]
