"""The repositories of a mined dataset. Mining one of them again leaves the others' rows as they are."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mcr.datasets.dataset import Dataset
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow
from mcr.sources.mining.history import History
from mcr.storage.workspace import folder_name


class MinedRepository(Record):
    repository: str  # where it is on this machine
    head: str | None = None
    funnel: dict[str, int] = {}
    annotator: str = ""
    prompt_hashes: dict[str, str] = {}
    finished: bool = True


def own_name(root: Path) -> str:
    return folder_name(root.name.removesuffix(".git"))


class MinedSoFar:
    """What a dataset holds, seen from the repository that is being mined now."""

    def __init__(self, name: str, last: Dataset | None, history: History) -> None:
        self._last, self._history = last, history
        self.repositories = _recorded(last) if last else {}  # by the `repo` of their rows
        self._commits: dict[str, set[str]] = {repo: set() for repo in self.repositories}
        for pr in last.manifest.pulls if last else ():
            repo, _, sha = pr.rpartition("-")
            self._commits.setdefault(repo, set()).add(sha)
        self.repo = next(filter(self._is_this, self.repositories), None) or self._new_name(name)
        # A fork shares commits with a repository that was mined before, and those stay with that one.
        self.taken = {sha for repo, commits in self._commits.items() if repo != self.repo for sha in commits}

    def _is_this(self, repo: str) -> bool:
        """A repository is known by its commits, as it can move and another can take its place."""
        commits = self._commits[repo]
        shared = {sha for sha in commits if sha in self._history.commits}
        return bool(shared) and (shared == commits or self.repositories[repo].repository == str(self._history.root))

    def _new_name(self, dataset_name: str) -> str:
        if not self.repositories:
            return dataset_name
        name = own_name(self._history.root)
        return f"{name}-{self._history.head[:7]}" if name.lower() in map(str.lower, self.repositories) else name

    def merged(self, own: Iterable[DatasetRow]) -> Iterator[DatasetRow]:
        """Earlier rows stay unless this history holds their commit, so a shallow clone loses none either."""
        for repo in dict.fromkeys([*self.repositories, self.repo]):
            if repo == self.repo:
                yield from own
            kept = {sha for sha in self._commits.get(repo, ()) if repo != self.repo or sha not in self._history.commits}
            if self._last and kept:
                yield from (row for row in self._last.rows() if row.repo == repo and row.head_sha in kept)


def _recorded(dataset: Dataset) -> dict[str, MinedRepository]:
    """A dataset of an earlier release has one repository, which the manifest itself describes."""
    made = dataset.manifest.provenance
    own: dict[str, Any] = {"annotator": made.annotator or "", "prompt_hashes": made.prompt_hashes}
    stored = made.details.get("repositories") or {dataset.name: made.details | own}
    return {repo: MinedRepository.model_validate(fields) for repo, fields in stored.items()}
