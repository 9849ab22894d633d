"""A language's repositories by stars, past the 1,000 results that one search gives."""

from collections.abc import AsyncGenerator, AsyncIterator
from datetime import UTC, date, datetime, timedelta

from mcr.errors import McrError
from mcr.sources.github.client import Client
from mcr.sources.github.criteria import CandidateRepository
from mcr.sources.github.replies import Failed, Json

_PAGE = 100
_CAP = 1000
_ATTEMPTS = 3
_FIRST_DAY = date(2007, 10, 1)  # No repository is older.


async def by_stars(client: Client, qualifiers: str, stars_over: int) -> AsyncGenerator[CandidateRepository, None]:
    """Most stars first, fetched only as far as they are read."""
    seen: set[str] = set()
    async for item in _descend(client, qualifiers, stars_over + 1):
        if item["full_name"] not in seen:
            seen.add(item["full_name"])
            spdx_id = (item["license"] or {}).get("spdx_id")
            yield CandidateRepository(
                repo=item["full_name"], stars=item["stargazers_count"], license=spdx_id, fork=item["fork"]
            )


async def _descend(client: Client, qualifiers: str, fewest: int) -> AsyncIterator[Json]:
    """Each search starts at the number of stars where the one before was cut off."""
    most: int | None = None
    while most is None or most >= fewest:
        query = f"{qualifiers} stars:{fewest}..{most or '*'}"
        first, reached = await _page(client, query, 1), fewest
        async for item in _results(client, query, first):
            reached = item["stargazers_count"]
            yield item
        if first["total_count"] <= _CAP:
            return
        if most is not None and reached >= most:  # More than one search's worth have exactly this many stars.
            async for item in _by_creation(client, f"{qualifiers} stars:{most}", _FIRST_DAY, datetime.now(UTC).date()):
                yield item
            reached = most - 1
        most = reached


async def _by_creation(client: Client, qualifiers: str, start: date, end: date) -> AsyncIterator[Json]:
    query = f"{qualifiers} created:{start}..{end}"
    first = await _page(client, query, 1)
    if first["total_count"] <= _CAP or start == end:
        parts = [_results(client, query, first)]
    else:
        middle = start + (end - start) // 2
        parts = [_by_creation(client, qualifiers, *span) for span in ((start, middle), (middle + timedelta(1), end))]
    for part in parts:
        async for item in part:
            yield item


async def _results(client: Client, query: str, first: Json) -> AsyncIterator[Json]:
    for start in range(0, min(first["total_count"], _CAP), _PAGE):
        for item in (await _page(client, query, start // _PAGE + 1) if start else first)["items"]:
            yield item


async def _page(client: Client, query: str, page: int) -> Json:
    for _ in range(_ATTEMPTS):
        reply = await client.search_repositories(q=query, sort="stars", order="desc", per_page=_PAGE, page=page)
        found: Json = reply.body
        if not isinstance(found, dict) or "items" not in found:
            raise McrError("the search's answer is not GitHub's; give --github-url as https://HOST/api/v3")
        if not found.get("incomplete_results"):
            return found
    raise Failed("GitHub's search keeps timing out, and a part of its results would miss repositories")
