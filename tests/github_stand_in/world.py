"""The repositories that the stand-in holds."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from .pulls import MOST_COMMITS, MOST_FILES, PullObjects, merge_parent
from .schema import Capped, Json, QueryError

MOST_FILES_COMPARED = 300


@dataclass
class Repository:
    """Its figures meet the default selection criteria, unless they are changed."""

    id: int
    name: str
    language: str = "Python"
    stars: int = 500
    license: str | None = "MIT"
    fork: bool = False
    created: str = "2012-01-01"
    pull_requests: int = 2000
    open_issues: int = 10
    closed_issues: int = 90
    contributors: int | None = 40  # None: too many to list
    idle_years: tuple[int, ...] = ()  # 0 is the last 365 days
    forbidden: bool = False
    pulls: dict[int, Json] = field(default_factory=dict)
    answers: dict[str, Any] = field(default_factory=dict)  # by REST path, such as "compare/BASE...HEAD"

    def search_item(self) -> Json:
        spdx = self.license and {"spdx_id": self.license}
        return {"full_name": self.name, "stargazers_count": self.stars, "license": spdx, "fork": self.fork}

    def node(self) -> Json:
        def pull_requests(orderBy: Json | None = None, headRefName: str = "", states: Any = None) -> Capped:
            assert orderBy in (None, {"field": "UPDATED_AT", "direction": "DESC"}) and states in (None, ["MERGED"])
            pulls = sorted(self.pulls.values(), key=lambda pull: pull["place"])
            pulls = [it for it in pulls if headRefName in ("", it["headRefName"]) and (it["mergedAt"] or not states)]
            return Capped(pulls, len(pulls), self.pull_requests)

        def history(since: str, until: str) -> list[Json]:
            years_back = (datetime.now(UTC) - datetime.fromisoformat(until)).days // 365
            return [] if years_back in self.idle_years else [{"oid": "0" * 40}]

        return {
            "databaseId": self.id,
            "nameWithOwner": self.name,
            "licenseInfo": self.license and {"spdxId": self.license},
            "pullRequests": pull_requests,
            "issues": lambda states: Capped([], 0, self.open_issues if states == ["OPEN"] else self.closed_issues),
            "defaultBranchRef": {"target": {"__typename": "Commit", "oid": "0" * 40, "history": history}},
        }


class World:
    def __init__(self) -> None:
        self.repositories: dict[str, Repository] = {}  # by lower-case name, earlier names included
        self.nodes: dict[str, Any] = {}
        self._last_id = 0

    def repository(self, name: str, **figures: Any) -> Repository:
        """Make a repository, or change its figures."""
        if name.lower() not in self.repositories:
            self._last_id += 1
            self.repositories[name.lower()] = Repository(self._last_id, name)
        repository = self.repositories[name.lower()]
        vars(repository).update(figures)
        return repository

    def rename(self, name: str, new_name: str) -> None:
        self.repositories[new_name.lower()] = repository = self.repositories[name.lower()]
        repository.name = new_name

    def delete(self, name: str) -> None:
        del self.repositories[name.lower()]

    def add(self, saved: Json) -> None:
        """Add or replace a pull request, as of its `updated_at`."""
        pull = saved["pull"]
        repository = self.repository(pull["base"]["repo"]["full_name"])
        repository.pulls[pull["number"]] = PullObjects(saved, repository.node(), self.nodes).pull_request()
        repository.answers |= {f"commits/{each['sha']}": each for each in saved["commits"] if "files" in each}
        files = saved["compare"].get(pull["head"]["sha"], {}).get("files", [])
        repository.answers[f"pulls/{pull['number']}/files"] = files[:MOST_FILES]
        shas = [commit["sha"] for commit in saved["commits"]]
        for key, comparison in sorted(saved["compare"].items(), key=lambda pair: "..." in pair[0]):
            head = key.rpartition("...")[2]
            commits = saved["commits"][: shas.index(head) + 1][:MOST_COMMITS] if head in shas else []
            served = {"commits": commits} | comparison | {"files": comparison["files"][:MOST_FILES_COMPARED]}
            bases = [merge_parent(pull) if pull.get("merged_at") else None, pull["base"]["sha"]]
            for pair in [key] if "..." in key else [f"{base}...{head}" for base in bases if base]:
                repository.answers[f"compare/{pair}"] = served

    def query_root(self) -> Json:
        return {
            "repository": self._repository_node,
            "node": lambda id: self._node(id),
            "nodes": lambda ids: [self._node(each) for each in ids],
        }

    def _node(self, identity: str) -> Any:
        return self.nodes.get(identity) or QueryError(
            "NOT_FOUND", f"Could not resolve to a node with the id '{identity}'"
        )

    def _repository_node(self, owner: str, name: str, followRenames: bool) -> Json:
        repository = self.repositories.get(f"{owner}/{name}".lower())
        if not repository:
            raise QueryError("NOT_FOUND", f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        if repository.forbidden:
            raise QueryError("FORBIDDEN", "Resource protected by organization SAML enforcement.")
        return repository.node()
