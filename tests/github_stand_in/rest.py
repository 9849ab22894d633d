"""The REST endpoints that selecting and crawling use."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from .world import Repository, World

MOST_RESULTS = 1000


@dataclass
class Response:
    status: int
    body: Any = None  # JSON, or bytes as they are
    headers: dict[str, str] = field(default_factory=dict)


def refusal(status: int, message: str, **headers: str) -> Response:
    return Response(status, {"message": message}, {name.replace("_", "-"): value for name, value in headers.items()})


def answer(world: World, base_url: str, path: str, parameters: dict[str, str], accept: str) -> Response:
    if path == "/search/repositories":
        return _search(world, parameters)
    match = re.fullmatch(r"/(?:repos/([^/]+/[^/]+)|repositories/(\d+))/(.+)", path)
    if not match:
        return refusal(404, "Not Found")
    name, identity, rest = match.groups()
    by_id = (each for each in world.repositories.values() if str(each.id) == identity)
    repository = world.repositories.get(name.lower()) if name else next(by_id, None)
    if not repository:
        return refusal(404, "Not Found")
    if name and name.lower() != repository.name.lower():
        return refusal(301, "Moved Permanently", location=f"{base_url}/repositories/{repository.id}/{rest}")
    if repository.forbidden:
        return refusal(403, "Resource protected by organization SAML enforcement.")
    if rest == "contributors":
        return _contributors(repository, base_url, parameters)
    if (found := repository.answers.get(rest)) is None:
        return refusal(404, "Not Found")
    if "json" not in accept:  # only the answer to an oversized diff is modelled for that media type
        return refusal(406, "Sorry, the diff exceeded the maximum number of lines (20000)")
    return Response(200, found[_page(parameters)] if isinstance(found, list) else found)


def _page(parameters: dict[str, str]) -> slice:
    size, page = min(int(parameters.get("per_page", 30)), 100), int(parameters.get("page", 1))
    return slice((page - 1) * size, page * size)


def _contributors(repository: Repository, base_url: str, parameters: dict[str, str]) -> Response:
    if repository.contributors is None:
        return refusal(403, "The history or contributor list is too large to list contributors for this repository.")
    if not repository.contributors:
        return Response(204, b"")
    size = min(int(parameters.get("per_page", 30)), 100)
    pages = -(-repository.contributors // size)
    url = f"{base_url}/repositories/{repository.id}/contributors?per_page={size}&page="
    links = {"link": f'<{url}2>; rel="next", <{url}{pages}>; rel="last"'} if pages > 1 else {}
    return Response(200, [{"login": f"user{n}"} for n in range(min(size, repository.contributors))], links)


def _search(world: World, parameters: dict[str, str]) -> Response:
    if _page(parameters).start >= MOST_RESULTS:
        return refusal(422, "Only the first 1000 search results are available")
    qualifiers = dict(word.split(":", 1) for word in shlex.split(parameters["q"]))
    found = list({each.id: each for each in world.repositories.values() if _matches(each, qualifiers)}.values())
    if parameters.get("sort") == "stars":
        found.sort(key=lambda each: each.stars, reverse=parameters.get("order") != "asc")
    items = [each.search_item() for each in found[:MOST_RESULTS][_page(parameters)]]
    return Response(200, {"total_count": len(found), "incomplete_results": False, "items": items})


def _matches(repository: Repository, qualifiers: dict[str, str]) -> bool:
    return (
        repository.language.lower() == qualifiers["language"].lower()
        and (not repository.fork or qualifiers.get("fork") == "true")
        and _within(repository.stars, qualifiers.get("stars", "*"))
        and _within(repository.created, qualifiers.get("created", "*"))
    )


def _within(value: Any, span: str) -> bool:
    low, high = span.split("..") if ".." in span else (span, span)
    return (low == "*" or value >= type(value)(low)) and (high == "*" or value <= type(value)(high))
