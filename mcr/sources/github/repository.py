"""Bringing one repository's folder under crawled/ in line with GitHub and the settings."""

import asyncio
import logging
from collections import Counter
from contextlib import aclosing
from math import inf

from pydantic import ValidationError

from mcr import __version__
from mcr.building.filters.rules import keep_or_reject, reasons_before_diffs
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.records.pulls import Rejection
from mcr.settings.building import FilterSettings
from mcr.sources.github.access import GitHubSourceSettings
from mcr.sources.github.client import Client
from mcr.sources.github.comparing import Comparer, bot_threads
from mcr.sources.github.details import DetailsFetcher
from mcr.sources.github.parsing import parse_details
from mcr.sources.github.replies import Failed, GitHubError, Json, Refused
from mcr.sources.github.scanning import Scan, Scanned
from mcr.storage.files import explain, write_json, write_records

log = logging.getLogger(__name__)

_BATCH = 10


class _CrawlOutcome(Record):
    inputs: str = ""  # This is a hash of all that led to the outcome.
    reasons: tuple[str, ...] = ()
    detail: str | None = None
    written: bool = False  # It was written as a record, for the filter to judge.


class RepositoryCrawler:
    """`counts` holds the figures of a `RepositoryCrawl`, also after an error."""

    def __init__(self, client: Client, scan: Scan, settings: GitHubSourceSettings) -> None:
        self._scan, self._settings = scan, settings
        self._workspace, self._repository = settings.workspace, scan.repository
        self._comparer = Comparer(client, scan.repository, settings)
        self.details = DetailsFetcher(client, self._workspace)
        self._outcomes = self._workspace.table("github_outcomes", _CrawlOutcome)
        filters = [getattr(settings, name) for name in FilterSettings.model_fields]
        self._rules = digest(filters, settings.bot_reviews, self._repository.license, __version__)
        self._files: set[int] = set()
        self._skipped: dict[int, _CrawlOutcome] = {}
        self.counts: Counter[str] = Counter()

    async def run(self) -> None:
        waiting: list[Scanned] = []
        async with aclosing(self._scan.newest_first(self._settings.since)) as pulls:
            async for pull in pulls:
                if not self._settings.in_period(pull.created_at, pull.dated):
                    continue
                self.counts["scanned"] += 1
                if outcome := self._known_outcome(pull):
                    self._count(pull, outcome)
                else:
                    waiting.append(pull)
                if len(waiting) >= min(_BATCH, self._wanted):
                    await self._fetch(waiting)
                    waiting = []
                if self._wanted <= 0:
                    break
        await self._fetch(waiting)
        self._tidy_folder()

    @property
    def _wanted(self) -> float:
        return (self._settings.max_prs or inf) - self.counts["kept"] - self.counts["missing"]

    def _known_outcome(self, pull: Scanned) -> _CrawlOutcome | None:
        if reasons := pull.reasons(self._settings):
            return _CrawlOutcome(reasons=reasons)
        outcome = self._outcomes.get(pull.key)
        if not outcome or outcome.inputs != digest(pull.updated_at, self._rules):
            return None
        lost = outcome.written and not self._workspace.pull_file(self._repository.name, pull.number).exists()
        return None if lost else outcome

    def _count(self, pull: Scanned, outcome: _CrawlOutcome) -> None:
        self.counts["rejected" if outcome.reasons else "kept"] += 1
        if outcome.written:
            self._files.add(pull.number)
        else:
            self._skipped[pull.number] = outcome

    async def _fetch(self, pulls: list[Scanned]) -> None:
        before = self.details.fetched
        found = await self.details.fetch(pulls)
        # All run to their end, so that no answer that was paid for is lost to another's failure.
        for error in await asyncio.gather(*(self._finish(*pair) for pair in found.items()), return_exceptions=True):
            if error:
                raise error
        if self.details.fetched // 100 > before // 100:
            log.info("%s: %d kept, back to %s.", self._repository.name, self.counts["kept"], pulls[-1].dated.date())

    async def _finish(self, pull: Scanned, node: Json | GitHubError) -> None:
        try:
            outcome = await self._decide(node)
        except Failed as error:
            log.warning("%s#%d is missing for now: %s", self._repository.name, pull.number, error)
            self.counts["missing"] += 1
            self._files.add(pull.number)  # An earlier version stays.
        else:
            self._outcomes.put(pull.key, outcome.replace(inputs=digest(pull.updated_at, self._rules)))
            self._count(pull, outcome)

    async def _decide(self, node: Json | GitHubError) -> _CrawlOutcome:
        """Fetch the diffs of what can still pass, and write it as a record."""
        if isinstance(node, Refused):
            return _CrawlOutcome(reasons=("unreadable",), detail=str(node))
        if isinstance(node, GitHubError):
            raise node
        try:
            details = parse_details(node, self._repository)
        except ValidationError as error:  # Git accepts commits with dates that no calendar has.
            return _CrawlOutcome(reasons=("unreadable",), detail=explain(error))
        pull, settings = details.pull, self._settings
        reasons, by_bots = tuple(reasons_before_diffs(pull, settings)), bool(bot_threads(pull, settings))
        for_bots = by_bots and settings.bot_reviews
        if reasons and not by_bots:
            return _CrawlOutcome(reasons=reasons, detail=", ".join(pull.cut_short) or None)
        if not reasons or for_bots:
            pull, problem = await self._comparer.with_diffs(details)
            screened = keep_or_reject(pull, settings)
            reasons = screened.reasons if isinstance(screened, Rejection) else ()
            if reasons == ("diff_missing",) and not for_bots:  # From a record, the filter could only guess why.
                return _CrawlOutcome(reasons=reasons, detail=problem)
        write_json(self._workspace.pull_file(pull.repo, pull.number), pull)
        return _CrawlOutcome(reasons=reasons, written=True)

    def _tidy_folder(self) -> None:
        """What is out of scope leaves the folder. It stays in the store, and comes back without a request."""
        name = self._repository.name
        skipped = self._workspace.skipped_file(name)
        for path in skipped.parent.glob("[0-9]*.json"):
            if path.stem.isdigit() and int(path.stem) not in self._files:
                path.unlink()
        outcomes = sorted(self._skipped.items())
        write_records(
            skipped, (Rejection(pr=f"{name}#{n}", reasons=it.reasons, detail=it.detail) for n, it in outcomes)
        )
