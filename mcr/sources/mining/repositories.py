"""The repositories of a mined dataset. Mining some of them again leaves the others' rows as they are."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from mcr.datasets.dataset import Dataset
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow
from mcr.sources.mining.history import GitHistory
from mcr.storage.workspace import folder_name


class MinedRepository(Record):
    repository: str  # This is where it is on this machine.
    head: str | None = None
    funnel: dict[str, int] = {}
    annotator: str = ""
    prompt_hashes: dict[str, str] = {}
    finished: bool = True


def own_name(root: Path) -> str:
    return folder_name(root.name.removesuffix(".git"))


class MinedSoFar:
    """What a dataset holds, beside the histories that are being mined into it now. Both go by the `repo` of rows."""

    def __init__(self, dataset_name: str, last: Dataset | None, histories: Sequence[GitHistory]) -> None:
        self._last = last
        self.repositories = _recorded(last) if last else {}
        self._commits: dict[str, set[str]] = {repo: set() for repo in self.repositories}
        for pr in last.manifest.pulls if last else ():
            repo, _, sha = pr.rpartition("-")
            self._commits.setdefault(repo, set()).add(sha)
        names = self._recognised(histories)
        if len(histories) == 1 and not self.repositories:
            names[histories[0]] = dataset_name
        for history in histories:
            if history not in names:
                names[history] = _new_name(history, [*self.repositories, *names.values()])
        self.histories = {names[history]: history for history in histories}

    def _recognised(self, histories: Sequence[GitHistory]) -> dict[GitHistory, str]:
        """A repository is known by its commits, as it can move. Of two forks, the one at the old place comes first."""
        names: dict[GitHistory, str] = {}
        for has_moved in (False, True):
            for history in histories:
                for repo, recorded in self.repositories.items():
                    held = [sha in history.commits for sha in self._commits[repo]]
                    is_same = any(held) and (all(held) if has_moved else recorded.repository == str(history.root))
                    if is_same and repo not in names.values():
                        names.setdefault(history, repo)
        return names

    def taken_from(self, repo: str) -> set[str]:
        """A fork shares commits with a repository that was mined before it, and those stay with that one."""
        return {sha for other, commits in self._commits.items() if other != repo for sha in commits}

    def replace_commits(self, repo: str, shas: Iterable[str]) -> None:
        """Earlier tasks stay unless the history holds their commit, so mining another branch loses none."""
        self._commits[repo] = {*self._out_of_reach(repo), *shas}

    def _out_of_reach(self, repo: str) -> set[str]:
        return self._commits.get(repo, set()) - self.histories[repo].commits.keys()

    def merged(self, fresh: Mapping[str, Iterable[DatasetRow]]) -> Iterator[DatasetRow]:
        for repo, commits in self._commits.items():
            yield from fresh.get(repo, ())
            kept = self._out_of_reach(repo) if repo in fresh else commits
            if self._last and kept:
                yield from (row for row in self._last.rows() if row.repo == repo and row.head_sha in kept)


def _new_name(history: GitHistory, used: list[str]) -> str:
    name = own_name(history.root)
    choices = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(choice for choice in choices if choice.lower() not in map(str.lower, used))


def _recorded(dataset: Dataset) -> dict[str, MinedRepository]:
    """A dataset of an earlier release has one repository, which the manifest itself describes."""
    made = dataset.manifest.provenance
    own: dict[str, Any] = {"annotator": made.annotator or "", "prompt_hashes": made.prompt_hashes}
    stored = made.details.get("repositories") or {dataset.name: made.details | own}
    return {repo: MinedRepository.model_validate(fields) for repo, fields in stored.items()}
