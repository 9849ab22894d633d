"""Bringing one repository's folder under crawled/ in line with GitHub and the settings."""

import asyncio
import logging
from collections import Counter
from contextlib import aclosing
from math import inf

from pydantic import ValidationError

from mcr import __version__
from mcr.files import explain, write_json, write_records
from mcr.filters import reasons_before_diffs, screen
from mcr.github.client import Client
from mcr.github.comparing import Comparer, bot_threads
from mcr.github.details import BATCH, fetch_details
from mcr.github.parsing import Details, parse_details
from mcr.github.replies import Failed, Json, Refused
from mcr.github.scanning import Scan, Scanned
from mcr.hashing import digest
from mcr.records.base import Record
from mcr.records.pulls import Rejection
from mcr.settings import Settings
from mcr.settings.building import FilterSettings

log = logging.getLogger(__name__)

_FETCHES_BETWEEN_NOTICES = 100


class Outcome(Record):
    basis: str = ""  # a hash of all that led to it
    reasons: tuple[str, ...] = ()
    detail: str | None = None
    written: bool = False  # as a record, for the filter to judge


class Mirror:
    """`counts` holds the figures of a `RepositoryCrawl`, also after an error."""

    def __init__(self, client: Client, scan: Scan, settings: Settings) -> None:
        self._client, self._scan, self._settings = client, scan, settings
        self._workspace, self._repository = settings.workspace, scan.repository
        self._comparer = Comparer(client, scan.repository, settings)
        self._details = self._workspace.table("github_details", Details)
        self._outcomes = self._workspace.table("github_outcomes", Outcome)
        self._rules = digest(settings.bot_reviews, [getattr(settings, name) for name in FilterSettings.model_fields])
        self._files: set[int] = set()
        self._skipped: dict[int, Outcome] = {}
        self.counts: Counter[str] = Counter()

    async def run(self) -> None:
        limit = self._settings.max_prs or inf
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
                if len(waiting) == BATCH or self._filled + len(waiting) >= limit:
                    await self._fetch(waiting)
                    waiting = []
                if self._filled >= limit:
                    break
        await self._fetch(waiting)
        self._finish()

    @property
    def _filled(self) -> int:
        return self.counts["kept"] + self.counts["missing"]

    def _key(self, pull: Scanned) -> str:
        return f"{self._repository.id}#{pull.number}"

    def _basis(self, pull: Scanned) -> str:
        return digest(pull.updated_at, self._repository.license, self._rules, __version__)

    def _known_outcome(self, pull: Scanned) -> Outcome | None:
        if reasons := pull.reasons(self._settings):
            return Outcome(reasons=reasons)
        outcome = self._outcomes.get(self._key(pull))
        if not outcome or outcome.basis != self._basis(pull):
            return None
        lost = outcome.written and not self._workspace.pull_file(self._repository.name, pull.number).exists()
        return None if lost else outcome

    def _count(self, pull: Scanned, outcome: Outcome) -> None:
        self.counts["rejected" if outcome.reasons else "kept"] += 1
        if outcome.written:
            self._files.add(pull.number)
        else:
            self._skipped[pull.number] = outcome

    def _settle(self, pull: Scanned, outcome: Outcome) -> None:
        self._outcomes.put(self._key(pull), outcome.replace(basis=self._basis(pull)))
        self._count(pull, outcome)

    def _miss(self, pull: Scanned, error: Exception) -> None:
        log.warning("%s#%d is missing for now: %s", self._repository.name, pull.number, error)
        self.counts["missing"] += 1
        self._files.add(pull.number)  # an earlier version stays

    def _current_details(self, pull: Scanned) -> Details | None:
        details = self._details.get(self._key(pull))
        return details if details and details.pull.updated_at and details.pull.updated_at >= pull.updated_at else None

    async def _fetch(self, pulls: list[Scanned]) -> None:
        stored = [(pull, self._current_details(pull)) for pull in pulls]
        ready = [(pull, details) for pull, details in stored if details]
        stale = {pull.id: pull for pull, details in stored if not details}
        async for identity, node in fetch_details(self._client, list(stale)):
            pull = stale[identity]
            if isinstance(node, Refused):
                self._settle(pull, Outcome(reasons=("unreadable",), detail=str(node)))
            elif isinstance(node, Exception):
                self._miss(pull, node)
            elif details := self._keep_details(pull, node):
                ready.append((pull, details))
        # All run to their end, so that no answer that was paid for is lost to another's failure.
        for error in await asyncio.gather(*(self._complete(*pair) for pair in ready), return_exceptions=True):
            if error:
                raise error

    def _keep_details(self, pull: Scanned, node: Json) -> Details | None:
        try:
            details = parse_details(node, self._repository)
        except ValidationError as error:  # git accepts commits with dates that no calendar has
            self._settle(pull, Outcome(reasons=("unreadable",), detail=explain(error)))
            return None
        self._details.put(self._key(pull), details)
        self.counts["fetched"] += 1
        if self.counts["fetched"] % _FETCHES_BETWEEN_NOTICES == 0:
            log.info("%s: %d kept, back to %s.", self._repository.name, self.counts["kept"], pull.dated.date())
        return details

    async def _complete(self, scanned: Scanned, details: Details) -> None:
        pull, settings = details.pull, self._settings
        reasons = tuple(reasons_before_diffs(pull, settings))
        by_bots = bool(bot_threads(pull, settings))
        if not reasons or (by_bots and settings.bot_reviews):
            try:
                pull = await self._comparer.with_diffs(details)
            except Failed as error:
                return self._miss(scanned, error)
            screened = screen(pull, settings)
            reasons = screened.reasons if isinstance(screened, Rejection) else ()
        elif not by_bots:
            return self._settle(scanned, Outcome(reasons=reasons, detail=", ".join(pull.cut_short) or None))
        write_json(self._workspace.pull_file(pull.repo, pull.number), pull.replace(license=self._repository.license))
        return self._settle(scanned, Outcome(reasons=reasons, written=True))

    def _finish(self) -> None:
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
