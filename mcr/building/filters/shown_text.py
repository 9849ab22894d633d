"""The tasks that were published with undated text in them, by a user who vouched for it or by an earlier release.

Withholding that text in a refresh would change these tasks, and all their reviews would be paid for again.
"""

from collections.abc import Iterator
from functools import cached_property

from mcr.building.filters.rules import whole_history
from mcr.building.rounds.rows import SHOWN_UNDATED, WITHHELD
from mcr.datasets.versions import BUILT, open_version, versions
from mcr.records.hashing import digest
from mcr.records.pulls import PullRequest
from mcr.records.tasks import DatasetRow, PullHistory
from mcr.storage.files import read_records
from mcr.storage.workspace import Workspace


class ShownText:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def kept_in(self, history: PullHistory, pull: PullRequest, bots: tuple[str, ...]) -> PullHistory:
        """Only the very wording that was published stays. A task whose text has changed since is withheld."""
        published = any(WITHHELD in row.caveats and row.task_id in self._hashes for row in history.rounds)
        if not (whole := whole_history(pull, bots) if published else None):
            return history
        pairs = zip(history.rounds, whole.rounds, strict=True)
        rounds = (shown if _text_hash(shown) in self._hashes.get(row.task_id, ()) else row for row, shown in pairs)
        return history.replace(rounds=tuple(rounds))

    @cached_property
    def _hashes(self) -> dict[str, set[str]]:
        hashes: dict[str, set[str]] = {}
        for row in self._published():
            if not set(SHOWN_UNDATED).isdisjoint(row.caveats):
                hashes.setdefault(row.task_id, set()).add(_text_hash(row))
        return hashes

    def _published(self) -> Iterator[DatasetRow]:
        """The filtered files tell what a row said before it was edited by hand."""
        if not (numbers := versions(self._workspace, BUILT)):
            return
        dataset = open_version(self._workspace, BUILT, numbers[-1])
        yield from () if dataset.damage else dataset.rows()
        for path in map(self._workspace.filtered_file, dataset.manifest.files):
            for history in read_records(path, PullHistory) if path.exists() else ():
                yield from history.rounds if history.pr in dataset.manifest.pulls else ()


def _text_hash(row: DatasetRow) -> str:
    return digest(row.pr_title, row.pr_description, row.linked_issues, [each.body for each in row.events_up_to_round])
