"""Telling that the store is lost or emptied, before a command overwrites the last copy of its reviews."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from mcr.errors import McrError
from mcr.evaluation.runs.responses import ResponseRow
from mcr.evaluation.runs.snapshots import responses_names
from mcr.evaluation.runs.versions import RunSeries
from mcr.labels.checks.problems import Kind
from mcr.labels.checks.stage import CheckProblem
from mcr.records.reviews import Review
from mcr.storage.backup import Backup
from mcr.storage.files import read_records
from mcr.storage.workspace import Workspace

_RESTORABLE = "store.sqlite is lost or emptied, and this file is its last copy. `mcr runs` restores it"


def lost_reviews(workspace: Workspace) -> Iterator[CheckProblem]:
    """For `mcr check`, which mends nothing."""
    if (backup := Backup(workspace)).is_needed():
        yield CheckProblem(kind=Kind.LOST_REVIEWS, place=str(backup.path), task_id=None, message=_RESTORABLE)
    elif folders := list(workspace.root.glob("generated_results/*/")):
        for folder in only_in_responses(workspace, folders):
            yield CheckProblem(kind=Kind.LOST_REVIEWS, place=str(folder), task_id=None, message=lost_responses(folder))


def only_in_responses(workspace: Workspace, folders: Iterable[Path]) -> Iterator[Path]:
    """Yields the folders of responses that mcr wrote, and whose reviews the store lacks."""
    stored = () if workspace.table("reviews", Review).is_empty() else workspace.table("runs", RunSeries).values()
    known = {
        workspace.responses_folder(name)
        for series in stored
        for run, version, repeats in product(series.runs, (False, True), (False, True))
        for name in responses_names(run, run.spelt(version=version, repeats=repeats)).values()
    }
    for folder in sorted(set(folders) - known):
        if not folder.name.startswith("baseline_") and any(map(_holds_reviews, folder.glob("*/*.jsonl"))):
            yield folder


def _holds_reviews(path: Path) -> bool:
    """Users put other tools' responses in these folders too. Only ours have a status."""
    with suppress(McrError):
        return any(row.status == "ok" for row in read_records(path, ResponseRow))
    return False


def lost_responses(folder: Path) -> str:
    return (
        f"store.sqlite is lost or emptied, and {folder} holds the last copy of its reviews. Put the store back from a "
        "backup, or move that folder out of the workspace and score it with --reviewer file:PATH"
    )
