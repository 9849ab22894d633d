"""A second copy of each run's reviews in plain files, from which a lost store gets them back."""

import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, product
from pathlib import Path

from mcr.errors import McrError
from mcr.evaluation.runs.responses import ResponseRow
from mcr.evaluation.runs.versions import Run, RunSeries
from mcr.labels.checks.problems import Kind
from mcr.labels.checks.stage import CheckProblem
from mcr.records.base import Record
from mcr.records.reviews import Review
from mcr.storage.files import read_json, read_records, write_json, write_records
from mcr.storage.workspace import Workspace, folder_name

_FOLDER = "copies"
_RESTORABLE = (
    "store.sqlite is lost or emptied, and this folder holds the last copy of these reviews. The next review, judge or "
    "score restores them, but verdicts will be paid for again unless you put the store back from a backup"
)

log = logging.getLogger(__name__)


class CopiedSeries(Record):
    address: str
    series: RunSeries


class CopiedReview(Record):
    address: str
    review: Review


class Copies:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._root = workspace, workspace.root / _FOLDER
        self._runs, self._reviews = workspace.table("runs", RunSeries), workspace.table("reviews", Review)

    def write(self, dataset: str, run: Run, series: RunSeries, reviews: Iterable[tuple[str, Review]]) -> None:
        copied = (CopiedReview(address=address, review=review) for address, review in reviews)
        write_records(self._file(dataset, run), copied)
        self.update(dataset, run.series_name, series)

    def _folder(self, dataset: str, series_name: str) -> Path:
        return self._root / folder_name(dataset) / folder_name(series_name)

    def _file(self, dataset: str, run: Run) -> Path:
        return self._folder(dataset, run.series_name) / f"{folder_name(f'{run.reviewer.version}-x{run.repeats}')}.jsonl"

    def update(self, dataset: str, name: str, series: RunSeries) -> None:
        """Only a series that has copies is noted."""
        if not series.runs:
            shutil.rmtree(self._folder(dataset, name), ignore_errors=True)
        elif (folder := self._folder(dataset, name)).is_dir():
            write_json(folder / "runs.json", CopiedSeries(address=f"{dataset}/{name}", series=series))

    def move(self, dataset: str, run: Run, renamed: Run | None) -> None:
        """With None, the run's copy is deleted."""
        if not renamed:
            self._file(dataset, run).unlink(missing_ok=True)
        elif (source := self._file(dataset, run)).is_file():
            self._folder(dataset, renamed.series_name).mkdir(exist_ok=True)
            source.replace(self._file(dataset, renamed))

    def remove(self, dataset: str) -> None:
        shutil.rmtree(self._root / folder_name(dataset), ignore_errors=True)

    def restorable(self) -> Iterator[Path]:
        """The folders of copies whose runs or reviews the store lacks."""
        for path in sorted(self._root.glob("*/*/runs.json")):
            firsts = (each for file in path.parent.glob("*.jsonl") for each in islice(_read(file), 1))
            lacks_reviews = any(not self._reviews.get(each.address) for each in firsts)
            if lacks_reviews or not self._runs.get(read_json(path, CopiedSeries).address):
                yield path.parent

    def restore(self) -> None:
        for folder in list(self.restorable()):
            copied = read_json(folder / "runs.json", CopiedSeries)
            for path in folder.glob("*.jsonl"):
                # The first review shows whether a file has been restored, so it goes in last.
                for each in (each for part in ((1, None), (1,)) for each in islice(_read(path), *part)):
                    if not self._reviews.get(each.address):
                        self._reviews.put(each.address, each.review)
            if not self._runs.get(copied.address):
                self._runs.put(copied.address, copied.series)
            log.warning("store.sqlite had lost the reviews of %s; they are back from %s.", copied.address, folder)

    def only_in_responses(self, folders: Iterable[Path]) -> Iterator[Path]:
        """Of these folders of responses, those that mcr wrote, and whose reviews neither the store nor a copy holds."""
        copied = (read_json(path, CopiedSeries).series for path in self._root.glob("*/*/runs.json"))
        stored = self._runs.values() if any(self._reviews.values()) else ()
        known = {
            self._workspace.responses_folder(run.spelt(version=version, repeats=repeats))
            for series in (*copied, *stored)
            for run, version, repeats in product(series.runs, (False, True), (False, True))
        }
        for folder in sorted(set(folders) - known):
            if not folder.name.startswith("baseline_") and any(map(_holds_reviews, folder.glob("*/*.jsonl"))):
                yield folder


def _holds_reviews(path: Path) -> bool:
    """Users put other tools' responses in these folders too. Only ours have a status."""
    with suppress(McrError):
        return any(row.status == "ok" for row in read_records(path, ResponseRow))
    return False


def _read(path: Path) -> Iterator[CopiedReview]:
    return read_records(path, CopiedReview)


def lost_reviews(workspace: Workspace) -> Iterator[CheckProblem]:
    """For `mcr check`, which mends nothing."""
    folders = list(workspace.root.glob("generated_results/*/"))
    if not (folders or (workspace.root / _FOLDER).is_dir()):
        return
    copies = Copies(workspace)
    causes = dict.fromkeys(copies.restorable(), _RESTORABLE)
    causes |= {folder: lost_responses(folder) for folder in copies.only_in_responses(folders)}
    for folder, cause in causes.items():
        yield CheckProblem(kind=Kind.LOST_REVIEWS, place=str(folder), task_id=None, message=cause)


def lost_responses(folder: Path) -> str:
    return (
        f"store.sqlite is lost or emptied, and {folder} holds the last copy of its reviews. Put the store back from a "
        "backup, or move that folder out of the workspace and score it with --reviewer file:PATH"
    )
