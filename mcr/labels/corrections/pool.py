"""Problems that reviewers reported and the answer key lacked."""

from collections import Counter
from typing import Literal

from mcr.labels.corrections.decisions import pull_prefix
from mcr.labels.corrections.tracks import Track
from mcr.records.base import Sparse
from mcr.storage.workspace import Workspace


class Pooled(Sparse):
    pr: str
    track: Track
    findings: tuple[str, ...]  # These are the content hashes of the findings merged into it.
    # "queued" is not validated yet. "known" is in the answer key already, perhaps in another round. "taste" is true of
    # the code, but no defect.
    status: Literal["queued", "accepted", "rejected", "taste", "known"]
    reason: str = ""
    undecided_by: tuple[str, ...] = ()  # These validators could not tell.

    @property
    def defect_id(self) -> str:
        return self.track.first.defect_id


class Pool:
    def __init__(self, workspace: Workspace, dataset_name: str) -> None:
        self._table, self._name = workspace.table("pool", Pooled), dataset_name

    def save(self, entry: Pooled) -> None:
        self._table.put(pull_prefix(self._name, entry.pr) + entry.defect_id, entry)

    def of(self, pr: str) -> list[Pooled]:
        return list(self._table.values(pull_prefix(self._name, pr)))

    def tally(self) -> dict[str, int]:
        return Counter(entry.status for entry in self._table.values(pull_prefix(self._name, None)))
