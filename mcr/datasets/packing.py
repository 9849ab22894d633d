"""Old versions share their rows, so that a workspace grows with its data and not with the number of refreshes.

A packed version keeps its manifest and card. Each of its pull requests is a file in `dataset/<name>/rows/`, named by
the hash that the manifest gives it, and so held once however many versions have it.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import groupby
from pathlib import Path

from mcr.datasets.manifest import Manifest, file_hash, hash_with_row
from mcr.display.commands import suggested
from mcr.errors import McrError
from mcr.records.tasks import DatasetRow
from mcr.storage.files import atomic_write, read_records, write_records, write_text

NOTE = "PACKED.txt"
KEEP = "KEEP"  # A file of this name in a version's folder, or in `dataset/`, keeps the plain files for good.


def is_packed(folder: Path) -> bool:
    return (folder / NOTE).exists()


def rows_file(folder: Path, pull_hash: str) -> Path:
    return folder.parent / "rows" / f"{pull_hash}.jsonl"


def packed_rows(folder: Path, manifest: Manifest, pr: str) -> list[DatasetRow]:
    path = rows_file(folder, manifest.pulls[pr].hash)
    if (rows := _intact_rows(path)) is None:
        raise McrError(f"{path} holds {pr} of {manifest.label}, and was edited or deleted; put the original back")
    return rows


def _intact_rows(path: Path) -> list[DatasetRow] | None:
    rows = list(read_records(path, DatasetRow)) if path.exists() else []
    return rows if reduce(hash_with_row, rows, "") == path.stem else None


def stays_plain(folder: Path, manifest: Manifest) -> bool:
    """mcr 0.1.0 recorded no date, and promised that the files of each version stay."""
    return manifest.published is None or any((each / KEEP).exists() for each in (folder, folder.parents[1]))


def pack(folder: Path, manifest: Manifest) -> None:
    """The files go only if they can be written again byte for byte, so one that was edited or saved anew stays."""
    paths = [folder / f"{language}.jsonl" for language in manifest.files]
    if is_packed(folder) or not all(path.is_file() and file_hash(path) == manifest.files[path.stem] for path in paths):
        return
    for pr, rows in _pulls(paths):
        if _intact_rows(path := rows_file(folder, manifest.pulls[pr].hash)) is None:
            write_records(path, rows)
            if _intact_rows(path) is None:
                return
    note = (
        f"The rows are in ../rows/. {suggested('check', dataset=manifest.label)} writes them here again, "
        "as <lang>.jsonl.\n"
    )
    write_text(folder / NOTE, note)
    for path in paths:
        path.unlink()


def _pulls(paths: list[Path]) -> Iterator[tuple[str, Iterator[DatasetRow]]]:
    return groupby((row for path in paths for row in read_records(path, DatasetRow)), key=lambda row: row.pr)


def drop_unused_rows(dataset_folder: Path, manifests: Iterable[Manifest]) -> None:
    used = {entry.hash for manifest in manifests for entry in manifest.pulls.values()}
    for path in dataset_folder.glob("rows/*.jsonl"):
        if path.stem not in used:
            path.unlink()


def unpack(folder: Path, manifest: Manifest) -> None:
    if not is_packed(folder):
        return
    for language in manifest.files:
        with atomic_write(folder / f"{language}.jsonl") as file:
            for pr in (pr for pr, entry in manifest.pulls.items() if entry.language == language):
                file.writelines(row.to_json() + "\n" for row in packed_rows(folder, manifest, pr))
    write_text(folder / KEEP, "These files were asked for, so no refresh packs them while this file is here.\n")
    (folder / NOTE).unlink()
