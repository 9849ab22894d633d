"""People's rulings on findings, which follow their defects through rewordings, merges and rebuilds."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby

from mcr.datasets.dataset import Dataset
from mcr.labels.corrections.decisions import Decision, Decisions, merged_into
from mcr.labels.lives import WholeKey
from mcr.records.base import Record
from mcr.records.reviews import Finding
from mcr.records.tasks import Defect
from mcr.storage.workspace import Workspace


class PairLabel(Record):
    """A person's ruling on whether a finding and a defect are the same problem. It overrides every judge."""

    task_id: str
    finding: Finding
    defect: Defect
    same: bool

    @property
    def address(self) -> str:
        return f"{self.task_id} {self.finding.content_hash} {self.defect.content_hash}"


def followed_labels(workspace: Workspace, dataset: Dataset, stored: Iterable[PairLabel]) -> dict[str, list[PairLabel]]:
    """Returns the rulings by task. The rows are read only where there are rulings."""
    by_task = defaultdict(list)
    for label in stored:
        by_task[label.task_id].append(label)
    if not by_task:
        return {}
    decisions, followed = Decisions(workspace, dataset.name), {}
    for pr, rounds in groupby(dataset.rows(), key=lambda row: row.pr):
        key = WholeKey(list(rounds))
        for at, row in enumerate(key.rows):
            if row.task_id in by_task:
                followed[row.task_id] = _followed(by_task[row.task_id], key, at, decisions.settled(pr))
    return followed


def _followed(labels: list[PairLabel], key: WholeKey, at: int, final: Mapping[str, Decision]) -> list[PairLabel]:
    """A ruling on today's words prevails over one on earlier words. A match with a duplicate prevails over both."""
    entries = {life.defect_id: life.entries[at] for life in key.lives}
    reworded, current, merged = [], [], []
    for label in labels:
        name = label.defect.defect_id
        if label.defect.content_hash in key.lives_by_hash[at]:
            current.append(label)
        elif name in entries:
            reworded.append(label.replace(defect=entries[name]))
        elif label.same and (kept := entries.get(merged_into(name, final))):
            merged.append(label.replace(defect=kept))
    return list({label.address: label for label in (*reworded, *current, *merged)}.values())
