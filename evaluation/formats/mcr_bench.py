"""Reads and writes MCR-Bench's `<lang>.jsonl` files.

Reading a row adds fields to it and regularises its labels, so the row as it came is kept in the workspace too. Export
gives that back for as long as the dataset's row is unchanged.
"""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import RootModel, ValidationError

from mcr.changes.diffs import parse_diff
from mcr.changes.file_kinds import language_of_diff
from mcr.changes.languages import LANGUAGES, language_code
from mcr.datasets.anonymiser import Anonymiser
from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.evaluation.formats.files import find_files
from mcr.records.base import FORMAT_VERSION, Record
from mcr.records.hashing import digest
from mcr.records.tasks import DatasetRow
from mcr.storage.files import explain, read_numbered, record_writers
from mcr.storage.store import Table
from mcr.storage.workspace import Workspace

Fields = dict[str, Any]

_TASK_ID = re.compile(r"(?:(?P<owner>[^/]+?)__(?P<name>[^/]+)-(?P<number>\d{1,9})|.*)_round(?P<round>\d{1,9})")
_OFFICIAL_ROW = {"pr_title", "pr_description", "linked_issues", "events_up_to_round", "code_diff"}
_OFFICIAL_DEFECT = {"title": "", "description": "", "taxonomy": None, "severity": None, "previous_state": None}
_NOWHERE = {"file": "unknown", "lines": "unknown"}

log = logging.getLogger(__name__)


class _Original(Record):
    fields: Fields


def _originals(workspace: Workspace) -> Table[_Original]:
    return workspace.table("official_rows", _Original)


def _address(row: DatasetRow) -> str:
    return digest(row.replace(schema_version=FORMAT_VERSION).to_json())


def _read(path: Path) -> Iterator[tuple[str, Fields, DatasetRow]]:
    for file in find_files(path, "*.jsonl", "dataset/*.jsonl", "MCR-bench/dataset/*.jsonl"):
        for line, given in read_numbered(file, RootModel[Fields]):
            try:
                yield f"{file}:{line}", given.root, _completed(given.root, file.stem)
            except ValidationError as error:
                raise McrError(f"{file}:{line}: {explain(error)}") from None


def _completed(fields: Fields, file_name: str) -> DatasetRow:
    """An official row names its repository, number and round only in its id, and its language in its file's name."""
    row = DatasetRow.model_validate(fields)
    derived: Fields = {"language": language_code(file_name)}
    if derived["language"] not in LANGUAGES:
        derived["language"] = language_of_diff(parse_diff(row.whole_diff)) or "unknown"
    if named := _TASK_ID.fullmatch(row.task_id):
        derived["round"] = int(named["round"])
        if named["owner"]:
            derived |= {"repo": f"{named['owner']}/{named['name']}", "pr_number": int(named["number"])}
    return row.replace(**{name: value for name, value in derived.items() if name not in fields})


def read_rows(path: Path, workspace: Workspace) -> Iterator[DatasetRow]:
    """Every file is checked before this returns. Rows then pass through the store, so memory holds only their order."""
    places: dict[str, str] = {}
    for place, _, row in _read(path):
        if (first := places.setdefault(row.task_id, place)) != place:
            raise McrError(f"{place}: task {row.task_id!r} appears twice; the first is at {first}")
    return _in_order(path, workspace) if places else iter(())


def _in_order(path: Path, workspace: Workspace) -> Iterator[DatasetRow]:
    originals = _originals(workspace)
    languages: dict[str, str] = {}
    rounds: dict[str, list[tuple[int, str]]] = {}
    for _, fields, row in _read(path):
        address = _address(row.replace(language=languages.setdefault(row.pr, row.language)))
        originals.put(address, _Original(fields=fields))
        rounds.setdefault(row.pr, []).append((row.round, address))
    for pr, addresses in rounds.items():
        for original in filter(None, (originals.get(address) for _, address in sorted(addresses))):
            yield _completed(original.fields, languages[pr]).replace(language=languages[pr])


def write_folder(folder: Path, dataset: Dataset, workspace: Workspace, anonymiser: Anonymiser | None) -> dict[str, int]:
    """Gives the number of rows in each file."""
    originals, counts = _originals(workspace), Counter[str]()
    with record_writers() as writer_of:
        for row in dataset.rows():
            file, original = folder / f"{row.language}.jsonl", originals.get(_address(row))
            fields = original.fields if original else _with_official_fields(row)
            writer_of(file).write(anonymiser.json(fields, row.pr) if anonymiser else fields)
            counts[str(file)] += 1
    for other in sorted({str(file) for file in folder.glob("*.jsonl")} - counts.keys()):
        log.warning("%s was there already, and is no part of this export.", other)
    return counts


def _with_official_fields(row: DatasetRow) -> Fields:
    """The official scripts need every official field.

    Our own fields stay too, so that importing the row loses nothing.
    """
    fields = row.model_dump(mode="json", exclude_unset=True)
    fields = row.model_dump(mode="json", include=_OFFICIAL_ROW - fields.keys()) | fields
    fields["code_diff"] = row.code_diff.model_dump(mode="json")
    key = fields["ground_truth"]
    key["defects_count"] = len(key["defects"])
    key["defects"] = [
        _OFFICIAL_DEFECT | defect | {"location": _NOWHERE | (defect.get("location") or {})} for defect in key["defects"]
    ]
    return {"task_id": row.task_id} | fields
