"""GitHub's schema, and its rules for pages, node limits and points."""

import base64
import json
import os
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import graphql

Json = dict[str, Any]

PACKAGE = "@octokit/graphql-schema@16.0.0"
MOST_NODES = 500_000


class QueryError(Exception):
    """One entry of an answer's `errors`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Capped(list[Any]):
    """A list that GitHub counts in full but gives only in part."""

    def __init__(self, items: list[Any], cap: int, total: int) -> None:
        super().__init__(items[:cap])
        self.total = max(total, len(items))


@cache
def github_schema() -> graphql.GraphQLSchema:
    """Fetched once with `npm pack`, into the user's cache folder."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mcr")
    archive = folder / f"{PACKAGE.lstrip('@').replace('/', '-').replace('@', '-')}.tgz"
    if not archive.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            subprocess.run(
                ["npm", "pack", "--loglevel=error", PACKAGE], cwd=scratch, check=True, stdout=subprocess.PIPE
            )
            Path(scratch, archive.name).replace(archive)
    with tarfile.open(archive) as package:
        file = package.extractfile("package/schema.graphql")
        assert file
        return graphql.build_schema(file.read().decode(), assume_valid=True, no_location=True)


@cache
def checked(query: str) -> tuple[graphql.DocumentNode, list[graphql.GraphQLError]]:
    document = graphql.parse(query)
    return document, graphql.validate(github_schema(), document)


def points(document: graphql.DocumentNode, operation: str | None, variables: Json) -> int:
    """The documented formula: each connection once for every parent that it could have, divided by 100."""
    root, definition = github_schema().query_type, graphql.get_operation_ast(document, operation)
    if not definition:
        raise QueryError("INVALID", f"No operation named {operation!r}")
    fragments = {each.name.value: each for each in document.definitions if each.kind == "fragment_definition"}  # type: ignore[attr-defined]
    connections = list(_connections(definition, root, 1, fragments, variables))
    if (nodes := sum(parents * size for parents, size in connections)) > MOST_NODES:
        raise QueryError("MAX_NODE_LIMIT_EXCEEDED", f"This query requests up to {nodes:,} possible nodes.")
    return max(round(sum(parents for parents, _ in connections) / 100), 1)


def _connections(node: Any, owner: Any, parents: int, fragments: Json, variables: Json) -> Iterator[tuple[int, int]]:
    for selection in node.selection_set.selections:
        if selection.kind != "field":
            fragment = fragments[selection.name.value] if selection.kind == "fragment_spread" else selection
            narrowed = github_schema().type_map[fragment.type_condition.name.value]
            yield from _connections(fragment, narrowed, parents, fragments, variables)
        elif selection.selection_set:
            kind: Any = graphql.get_named_type(owner.fields[selection.name.value].type)
            given = {
                each.name.value: graphql.value_from_ast_untyped(each.value, variables)
                for each in selection.arguments or ()
            }
            size = len(given["ids"]) if "ids" in given else 1
            if kind.name.endswith("Connection"):
                size = _page_size(selection, given)
                yield parents, size
            yield from _connections(selection, kind, parents * size, fragments, variables)


def _page_size(selection: Any, given: Json) -> int:
    name = selection.name.value
    if "first" not in given:
        if any(each.name.value != "totalCount" for each in selection.selection_set.selections):
            raise QueryError("MISSING_PAGINATION_BOUNDARIES", f"You must provide a `first` value for `{name}`.")
        return 0
    if not 1 <= given["first"] <= 100:
        raise QueryError("EXCESSIVE_PAGINATION", f"Requesting {given['first']} records on `{name}` exceeds 100.")
    return int(given["first"])


def resolve(source: Json, info: Any, **arguments: Any) -> Any:
    """Objects are dictionaries, and a connection is a list or a function of its filters. A field not served fails."""
    value = source[info.field_name]
    first, after = arguments.pop("first", 0), arguments.pop("after", None)
    if callable(value):
        value = value(**arguments)
    kind: Any = graphql.get_named_type(info.return_type)
    return _page(value, first, after) if kind.name.endswith("Connection") and value is not None else value


def _page(items: list[Any], first: int, after: str | None) -> Json:
    """A cursor holds the last item's place in the order, so it outlives changes to the items before it."""
    places = [item.get("place", [at]) if isinstance(item, dict) else [at] for at, item in enumerate(items)]
    start = json.loads(base64.b64decode(after)) if after else None
    rest = [(place, item) for place, item in zip(places, items, strict=True) if start is None or place > start]
    page = rest[:first]
    cursor = base64.b64encode(json.dumps(page[-1][0]).encode()).decode() if page else None
    return {
        "totalCount": items.total if isinstance(items, Capped) else len(items),
        "nodes": [item for _, item in page],
        "pageInfo": {"hasNextPage": len(rest) > first, "endCursor": cursor},
    }
