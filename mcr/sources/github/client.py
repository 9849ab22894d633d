"""Requests to GitHub, within its limits."""

import asyncio
import logging
import urllib.request
from asyncio import sleep
from collections import deque
from collections.abc import Awaitable, Callable
from functools import cache, partial
from importlib.resources import files
from time import monotonic
from typing import Any, Self

import aiohttp
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type
from yarl import URL

from mcr import __version__
from mcr.errors import McrError
from mcr.records.base import Record
from mcr.settings.certificates import refuse_bad_certificate, tls_context
from mcr.sources.github.access import Access
from mcr.sources.github.replies import Failed, GitHubReply, GitHubUnreachable, Json, Limited, Refused

log = logging.getLogger(__name__)

_REQUESTS_A_MINUTE = 900  # This is one of GitHub's secondary limits.
_IN_FLIGHT = 4
_ATTEMPTS = 4
_ATTEMPTS_WHEN_LIMITED = 6
_REDIRECTS = 5
_SECONDS_BETWEEN_NOTICES = 60
_QUOTA_NAMES = {"graphql": "GraphQL points", "core": "REST requests", "search": "searches"}
_HEADERS = {"Accept": "application/vnd.github+json", "User-Agent": f"mcr/{__version__}"}


class GitHubUsage(Record):
    requests: int = 0
    seconds_waited: float = 0
    # Each quota is under GitHub's name for its resource. A server without limits has none.
    quota_remaining: dict[str, int] = {}

    def sentence(self) -> str:
        waited = f", after waiting {self.seconds_waited:.0f} s" if self.seconds_waited else ""
        left = ", ".join(f"{count:,} {_QUOTA_NAMES[name]}" for name, count in sorted(self.quota_remaining.items()))
        return f"Requests to GitHub: {self.requests:,}{waited}." + (f" Quota left: {left}." if left else "")


@cache
def _queries() -> str:
    return files("mcr.sources.github").joinpath("queries.graphql").read_text("utf-8")


class Client:
    """Callers await one GraphQL query at a time, which is what GitHub's limit on CPU time allows."""

    def __init__(self, access: Access, concurrency: int = _IN_FLIGHT) -> None:
        self._access = access
        self._slots = asyncio.Semaphore(min(concurrency, _IN_FLIGHT))
        self._sent: deque[float] = deque(maxlen=_REQUESTS_A_MINUTE)
        self._paused_until = 0.0
        self._resets: dict[str, float] = {}  # This is when each spent quota comes back.
        self._remaining: dict[str, int] = {}
        self._requests = self._seconds_waited = 0
        self._noticed = monotonic()
        # For each operation, this is the most to ask for at once since a query timed out. Each time-out costs extra
        # points.
        self.working_sizes: dict[str, int] = {}

    async def __aenter__(self) -> Self:
        url = self._access.rest_url
        # aiohttp's `trust_env` is not used, because it would also sign in from ~/.netrc.
        proxy = None if urllib.request.proxy_bypass(url.host or "") else urllib.request.getproxies().get(url.scheme)
        connector = aiohttp.TCPConnector(ssl=tls_context() if url.scheme == "https" else True)
        self._session = aiohttp.ClientSession(
            connector=connector, headers=_HEADERS, timeout=aiohttp.ClientTimeout(120), proxy=proxy
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @property
    def usage(self) -> GitHubUsage:
        return GitHubUsage(
            requests=self._requests, seconds_waited=self._seconds_waited, quota_remaining=self._remaining
        )

    async def query(self, operation: str, variables: Json, *, can_shrink: bool = False, text: str = "") -> GitHubReply:
        """Run an operation of queries.graphql, or of `text`.

        A timeout costs extra points, so a query that `can_shrink` fails at once, for the caller to ask for less.
        """
        payload = {"query": text or _queries(), "operationName": operation, "variables": variables}
        url = self._access.graphql_url
        try:
            reply = await self._ask("graphql", partial(self._send, url, payload), can_shrink)
            if isinstance(reply.body, dict) and (reply.body.get("data") or reply.errors):
                return reply
        except Refused as error:
            if error.status not in (404, 405, 406, 422):
                raise
        raise McrError(f"{url} is not GitHub's API; give --github-url as https://HOST/api/v3")

    async def query_once(self, text: str, variables: Json) -> GitHubReply:
        """Raises where `query` would wait or try again."""
        payload = {"query": text, "variables": variables}
        return await self._attempt("graphql", partial(self._send, self._access.graphql_url, payload))

    async def get(self, path: str, **parameters: str | int) -> GitHubReply:
        return await self._ask("core", partial(self._send, (self._access.rest_url / path).with_query(parameters), None))

    async def search_repositories(self, **parameters: str | int) -> GitHubReply:
        return await self._ask("search", partial(asyncio.to_thread, self._search, parameters))

    def _search(self, parameters: dict[str, Any]) -> GitHubReply:
        self._access.authorization()
        self._requests += 1
        try:
            status, headers, text = self._access.github.requester.requestJson("GET", "/search/repositories", parameters)
        except RuntimeError as error:  # PyGithub raises this when it refuses to follow a redirect to another host.
            raise Refused(301, str(error)) from None
        return GitHubReply(status, headers, text.encode())

    async def _send(self, url: URL, payload: Json | None) -> GitHubReply:
        for _ in range(_REDIRECTS):
            signed = {"Authorization": self._access.authorization()}
            self._requests += 1
            method = "POST" if payload else "GET"
            async with self._session.request(method, url, json=payload, headers=signed, allow_redirects=False) as got:
                reply = GitHubReply(
                    got.status, {name.lower(): text for name, text in got.headers.items()}, await got.read()
                )
            if reply.status not in (301, 302, 307, 308) or "location" not in reply.headers:
                return reply
            url = url.join(URL(reply.headers["location"]))
            if url.origin() != self._access.rest_url.origin():
                raise Refused(reply.status, f"redirected to {url.origin()}, which is not the configured host")
        raise Refused(reply.status, "redirected too many times")

    async def _ask(
        self, resource: str, send: Callable[[], Awaitable[GitHubReply]], can_shrink: bool = False
    ) -> GitHubReply:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(GitHubUnreachable if can_shrink else (GitHubUnreachable, Failed)),
            stop=lambda state: state.attempt_number >= (_ATTEMPTS_WHEN_LIMITED if _limit(state) else _ATTEMPTS),
            wait=_seconds_to_wait,
            before_sleep=_announce,
            sleep=self._pause,
            reraise=True,
        )
        return await retrying(self._attempt, resource, send)

    async def _attempt(self, resource: str, send: Callable[[], Awaitable[GitHubReply]]) -> GitHubReply:
        async with self._slots:
            await self._await_turn(resource)
            try:
                reply = await send()
            except aiohttp.ClientPayloadError:
                raise Failed("the answer broke off") from None
            except (aiohttp.ClientError, OSError) as error:
                refuse_bad_certificate(error, self._access.rest_url.origin())
                raise GitHubUnreachable(f"no answer from {self._access.rest_url} ({type(error).__name__})") from None
        self._note_quota(resource, reply)
        reply.check()
        return reply

    async def _pause(self, seconds: float) -> None:
        """Hold back every request, not only the one that was turned away."""
        now = monotonic()
        self._seconds_waited += round(max(now + seconds - max(self._paused_until, now), 0))
        self._paused_until = max(self._paused_until, now + seconds)

    async def _await_turn(self, resource: str) -> None:
        if (reset := self._resets.pop(resource, 0)) > max(self._paused_until, now := monotonic()):
            log.warning("No %s are left; waiting %.0f s for GitHub's reset.", _QUOTA_NAMES[resource], reset - now)
            await self._pause(reset - now)
        if len(self._sent) == _REQUESTS_A_MINUTE:
            await self._pause(self._sent[0] + 60 - monotonic())
        while (seconds := self._paused_until - monotonic()) > 0:
            await sleep(seconds)
        self._sent.append(monotonic())

    def _note_quota(self, resource: str, reply: GitHubReply) -> None:
        if (remaining := reply.headers.get("x-ratelimit-remaining", "")).isdigit():
            self._remaining[resource] = int(remaining)
        if seconds := reply.seconds_to_reset:
            self._resets[resource] = monotonic() + seconds
        if monotonic() > self._noticed + _SECONDS_BETWEEN_NOTICES:
            self._noticed = monotonic()
            log.info("%s", self.usage.sentence())


def _limit(state: RetryCallState) -> Limited | None:
    error = state.outcome and state.outcome.exception()
    return error if isinstance(error, Limited) else None


def _seconds_to_wait(state: RetryCallState) -> float:
    growth = 2.0 ** (state.attempt_number - 1)
    if limit := _limit(state):
        return 60 * growth if limit.seconds is None else limit.seconds
    return growth


def _announce(state: RetryCallState) -> None:
    log.warning("Waiting %.0f s for GitHub: %s", state.upcoming_sleep, state.outcome and state.outcome.exception())
