"""Fetching all that a pull request holds but its patches. Each answer is stored on arrival."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from typing import Any

from mcr.records.base import Record
from mcr.sources.github.client import Client
from mcr.sources.github.replies import Failed, GitHubError, GitHubReply, Json, Refused
from mcr.sources.github.scanning import Scanned
from mcr.storage.workspace import Workspace

_HISTORIES_A_QUERY = 50
_Found = dict[Scanned, Json | GitHubError]


class _Stored(Record):
    node: Json  # This is as GitHub gave it, with the pages and edits that have come so far.


class DetailsFetcher:
    def __init__(self, client: Client, workspace: Workspace) -> None:
        self._client, self._stored = client, workspace.table("github_details", _Stored)
        self.fetched = 0

    async def fetch(self, pulls: list[Scanned]) -> _Found:
        """Each pull request with every page and edit, or what went wrong with it."""
        found: _Found = {pull: stored for pull in pulls if (stored := self._current(pull))}
        stale = {pull.id: pull for pull in pulls if pull not in found}
        async for node_id, node in _fetch_nodes(self._client, "Details", list(stale)):
            found[stale[node_id]] = node
            if isinstance(node, dict):
                self._stored.put(stale[node_id].key, _Stored(node=node))
                self.fetched += 1
        await self._follow_pages(found)
        await self._add_edits(found)
        await self._follow_pages(found)  # The edits have pages too.
        return found

    def _current(self, pull: Scanned) -> Json | None:
        stored = self._stored.get(pull.key)
        return stored.node if stored and datetime.fromisoformat(stored.node["updatedAt"]) >= pull.updated_at else None

    async def _follow_pages(self, found: _Found) -> None:
        for pull, node in _unfailed(found):
            try:
                for parent in _objects(node):
                    for name, value in parent.items():
                        while isinstance(value, dict) and value.get("pageInfo", {}).get("hasNextPage"):
                            await _add_page(self._client, parent, name)
                            self._stored.put(pull.key, _Stored(node=node))
            except Failed as error:
                found[pull] = error

    async def _add_edits(self, found: _Found) -> None:
        texts = [
            (pull, node, text) for pull, node in _unfailed(found) for text in _objects(node) if _needs_history(text)
        ]
        ids = list(dict.fromkeys(text["id"] for _, _, text in texts))  # Two pull requests can link one issue.
        for start in range(0, len(ids), _HISTORIES_A_QUERY):
            async for text_id, history in _fetch_nodes(self._client, "Edits", ids[start : start + _HISTORIES_A_QUERY]):
                for pull, node, text in (each for each in texts if each[2]["id"] == text_id):
                    if isinstance(history, Failed):
                        found[pull] = history
                    else:
                        text.update(history if isinstance(history, dict) else {"edits": None})
                        self._stored.put(pull.key, _Stored(node=node))


def _unfailed(found: _Found) -> list[tuple[Scanned, Json]]:
    return [(pull, node) for pull, node in found.items() if isinstance(node, dict)]


async def _fetch_nodes(client: Client, operation: str, ids: list[str]) -> AsyncIterator[tuple[str, Json | GitHubError]]:
    """A query that fails is halved, and later ones keep that size."""
    sizes = client.working_sizes
    size = size_before = sizes.get(operation, len(ids))
    while batch := ids[:size]:
        try:
            reply = await client.query(operation, {"ids": batch}, can_shrink=len(batch) > 1)
        except Failed as error:
            if len(batch) > 1:
                size = (len(batch) + 1) // 2
                continue
            size = size_before  # This one fails at any size, so the size was not at fault.
            yield batch[0], error
        else:
            for place, node_id in enumerate(batch):
                yield node_id, _node_or_error(reply, place)
        ids = ids[len(batch) :]
    if size < size_before:
        sizes[operation] = size


def _node_or_error(reply: GitHubReply, place: int) -> Json | GitHubError:
    for error in reply.errors:
        path = error.get("path") or ["nodes", place]
        # A link can lead to an issue in a repository that the token cannot see.
        in_a_link = path[2:3] in (["issues"], ["events"]) and len(path) > 4
        if path[1:2] != [place] or (in_a_link and error["type"] != "SERVICE_UNAVAILABLE"):
            continue
        if error["type"] == "FORBIDDEN":
            raise Refused(403, f"{error['message']}; the token must read contents, issues and pull requests")
        return Refused(404, error["message"]) if error["type"] == "NOT_FOUND" else Failed(error["message"])
    node: Json | None = reply.body["data"]["nodes"][place]
    return node or Refused(404, "it is gone from GitHub")


async def _add_page(client: Client, parent: Json, name: str) -> None:
    connection = parent[name]
    reply = await client.query(f"More_{name}", {"id": parent["id"], "after": connection["pageInfo"]["endCursor"]})
    page = ((reply.body.get("data") or {}).get("node") or {}).get(name)
    passing = any(error["type"] == "SERVICE_UNAVAILABLE" for error in reply.errors)
    if not page or passing or (reply.errors and name not in ("issues", "events")):
        raise Failed(f"a page of {name} is missing: {reply.message}")
    connection["nodes"] += page["nodes"]
    connection["pageInfo"] = page["pageInfo"]


def _objects(value: Any) -> Iterator[Json]:
    """Every object in a JSON value, parents first, so that pages added to a parent are walked too."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _objects(child)


def _needs_history(node: Json) -> bool:
    """Bots rewrite their status comments without end, and no task shows those."""
    in_conversation = "fullDatabaseId" in node and "state" not in node
    is_status = in_conversation and (node.get("author") or {}).get("__typename") == "Bot"
    return bool(node.get("lastEditedAt")) and "edits" not in node and not is_status
