"""Fetching all that a pull request holds but its patches."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from mcr.github.client import Client
from mcr.github.replies import Failed, GitHubError, Json, Refused, Reply

BATCH = 10
_HISTORIES_A_QUERY = 50


async def fetch_details(client: Client, ids: list[str]) -> AsyncIterator[tuple[str, Json | GitHubError]]:
    """Each pull request with every page and edit, or what went wrong with it. A batch that fails is halved."""
    if not ids:
        return
    try:
        reply = await client.query("Details", {"ids": ids}, can_shrink=len(ids) > 1)
        outcomes = [_outcome(reply, place) for place in range(len(ids))]
        pulls = [outcome for outcome in outcomes if isinstance(outcome, dict)]
        await _follow_pages(client, pulls)
        await _add_edits(client, [text for pull in pulls for text in _edited_texts(pull)])
    except Failed as error:
        if len(ids) == 1:
            yield ids[0], error
            return
        for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :]):
            async for pair in fetch_details(client, half):
                yield pair
    else:
        for pair in zip(ids, outcomes, strict=True):
            yield pair


def _outcome(reply: Reply, place: int) -> Json | GitHubError:
    for error in reply.errors:
        path = error.get("path") or ["nodes", place]
        # A link can lead to an issue in a repository that the token cannot see.
        if path[1:2] != [place] or (error["type"] != "SERVICE_UNAVAILABLE" and _is_in_a_link(path)):
            continue
        if error["type"] == "FORBIDDEN":
            raise Refused(403, f"{error['message']}; the token must read contents, issues and pull requests")
        return Refused(404, error["message"]) if error["type"] == "NOT_FOUND" else Failed(error["message"])
    node: Json | None = reply.body["data"]["nodes"][place]
    return node or Refused(404, "it is gone from GitHub")


def _is_in_a_link(path: list[str | int]) -> bool:
    return path[2:3] in (["issues"], ["events"]) and len(path) > 4


def _objects(value: Any) -> Iterator[Json]:
    """Every object in a JSON value, parents first, so that pages added to a parent are walked too."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _objects(child)


async def _follow_pages(client: Client, nodes: list[Json]) -> None:
    for node in _objects(nodes):
        for name, connection in node.items():
            while isinstance(connection, dict) and connection.get("pageInfo", {}).get("hasNextPage"):
                variables = {"id": node["id"], "after": connection["pageInfo"]["endCursor"]}
                reply = await client.query(f"More_{name}", variables)
                page = (reply.body["data"]["node"] or {}).get(name)
                if not page or (reply.errors and name not in ("issues", "events")):
                    raise Failed(f"a page of {name} is missing: {reply.message}")
                connection["nodes"] += page["nodes"]
                connection["pageInfo"] = page["pageInfo"]


def _edited_texts(pull: Json) -> Iterator[Json]:
    """Bots rewrite their status comments without end, and no task shows those."""
    for node in _objects(pull):
        is_status = "fullDatabaseId" in node and "state" not in node and _by_bot(node)
        if node.get("lastEditedAt") and not is_status:
            yield node


def _by_bot(node: Json) -> bool:
    return bool(node.get("author")) and node["author"]["__typename"] == "Bot"


async def _add_edits(client: Client, texts: list[Json]) -> None:
    for start in range(0, len(texts), _HISTORIES_A_QUERY):
        some = texts[start : start + _HISTORIES_A_QUERY]
        reply = await client.query("Edits", {"ids": [text["id"] for text in some]})
        if any(error["type"] == "SERVICE_UNAVAILABLE" for error in reply.errors):
            raise Failed(reply.message)
        histories = reply.body["data"]["nodes"]
        await _follow_pages(client, histories)
        for text, history in zip(some, histories, strict=True):
            text.update(history or {})
