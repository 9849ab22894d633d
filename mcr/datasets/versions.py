"""Publishing and finding dataset versions.

Every version is a folder, `dataset/<name>/<version>/`. The built dataset's latest is also copied to `dataset/`,
where other tools read it and people may edit it. An edit there becomes a version of its own.
"""

import logging
import shutil
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from math import inf
from pathlib import Path
from typing import Any

from mcr.datasets.card import CARD, card
from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Manifest, Provenance, describe, file_hash, row_files, today
from mcr.datasets.packing import NOTE, is_packed, pack, stays_plain
from mcr.datasets.removals import Removals
from mcr.datasets.verification import restore
from mcr.errors import McrError, unknown
from mcr.records.base import FORMAT_VERSION
from mcr.records.tasks import DatasetRow
from mcr.storage.files import copy_text, read_json, read_records, record_writers, write_json, write_text
from mcr.storage.workspace import Workspace, folder_name

BUILT = "built"
MANIFEST = "manifest.json"
_CHANGES = ("added", "changed", "removed")
UNPACKED = 3  # This many of the newest versions stay as plain files.

Tallies = Mapping[str, Mapping[str, int]]

log = logging.getLogger(__name__)


def dataset_names(workspace: Workspace) -> list[str]:
    names = {BUILT, *(folder.name for folder in workspace.datasets.glob("*/"))}
    return sorted(name for name in names if versions(workspace, name))


def versions(workspace: Workspace, name: str) -> list[int]:
    """A version that has lost some of its files still counts, so that an older one is never taken for the latest."""
    folders = {path.parent.name for path in (workspace.datasets / name).glob("*/*.json*")}
    numbers = {int(folder) for folder in folders if folder.isdecimal()}
    if name == BUILT and (copied := _copied_manifest(workspace)):
        numbers.add(copied.version)
    return sorted(numbers)


def version_folder(workspace: Workspace, name: str, version: int) -> Path:
    return workspace.datasets / name / str(version)


def folders_with_copies(workspace: Workspace, name: str) -> list[Path]:
    """Where the same file as one of a version's may be."""
    return [workspace.datasets, *sorted((workspace.datasets / name).glob("*/"))]


def read_manifest(workspace: Workspace, name: str, version: int) -> Manifest:
    """The copy in `dataset/` stands in for a manifest that is lost."""
    path = version_folder(workspace, name, version) / MANIFEST
    if path.exists():
        return read_json(path, Manifest)
    if (copied := _copied_manifest(workspace)) and (copied.name, copied.version) == (name, version):
        return copied
    raise McrError(
        f"{path} was deleted, so {name}@{version} cannot be verified. Put it back, or move {path.parent} elsewhere "
        "and run the command that made the dataset again; stored labels are not paid for twice."
    )


def _copied_manifest(workspace: Workspace) -> Manifest | None:
    path = workspace.datasets / MANIFEST
    return read_json(path, Manifest) if path.exists() else None


def locate(workspace: Workspace, wanted: str | None) -> tuple[str, int]:
    """The name and version that `NAME[@VERSION]` means."""
    name, _, version = (wanted or "").partition("@")
    names = dataset_names(workspace)
    if not names:
        _refuse_foreign_files(workspace)
        raise McrError(f"{workspace.root} holds no dataset; make one with build, import or mine. `mcr status` says how")
    if not name and len(names) > 1:
        raise McrError(f"{workspace.root} holds several datasets; choose one with --dataset: {', '.join(names)}")
    if name and name not in names:
        raise McrError(unknown("dataset", name, names))
    name = name or names[0]
    known = [str(number) for number in versions(workspace, name)]
    number = version.lower().removeprefix("v") or known[-1]
    if number not in known:
        raise McrError(f"{name} has no version {version!r}; choose from: {', '.join(known)}")
    return name, int(number)


def _refuse_foreign_files(workspace: Workspace) -> None:
    """Refuses files that the built dataset's copy would replace, such as MCR-Bench's own dataset/ folder."""
    if found := min(workspace.datasets.glob("*.jsonl"), default=None):
        raise McrError(f"{found} was not built here; move it elsewhere, and open it with `mcr import mcr-bench PATH`")


def open_dataset(workspace: Workspace, wanted: str | None = None) -> Dataset:
    """A version with all its rows as they were published."""
    if locate(workspace, wanted)[0] == BUILT:
        _reconcile_copy(workspace)
    dataset = open_version(workspace, *locate(workspace, wanted))
    dataset.require_intact(dataset.manifest.files)
    return dataset


def latest(workspace: Workspace, name: str) -> Dataset | None:
    """Opens the latest version for a command that makes the next one, and so may not need its damaged files."""
    if not versions(workspace, name):
        return None
    if name == BUILT:
        _reconcile_copy(workspace)
    return open_version(workspace, name, versions(workspace, name)[-1])


def open_version(workspace: Workspace, name: str, version: int) -> Dataset:
    """Restores what it can. Reading a file that stays damaged is an error."""
    folder, manifest = version_folder(workspace, name, version), read_manifest(workspace, name, version)
    if not (folder / MANIFEST).exists():
        write_json(folder / MANIFEST, manifest)
        log.warning("%s was deleted, and is restored from its copy in %s.", folder / MANIFEST, workspace.datasets)
    if is_packed(folder):
        return Dataset(folder, manifest)
    return Dataset(folder, manifest, restore(folder, manifest, folders_with_copies(workspace, name)))


def publish(
    workspace: Workspace,
    name: str,
    rows: Iterable[DatasetRow],
    provenance: Provenance,
    *,
    draft: bool = False,
    tallies: Tallies | None = None,
) -> Dataset:
    """Store rows, in order and with each pull request's together, as the next version. No change, no new version.

    The version's card is written either way, with `tallies` of the corrections.
    """
    if folder_name(name) != name:
        raise McrError(f"{name!r} cannot name a dataset; use letters, digits, '.', '-' and '_'")
    with workspace.lock("publish"):
        last = latest(workspace, name)
        if name == BUILT and not last:
            _refuse_foreign_files(workspace)
        dataset = _store(workspace, name, rows, provenance, last, draft, replace_draft=True)
        _write_card_and_copy(workspace, dataset, tallies or {})
        for number in versions(workspace, name)[:-UNPACKED]:
            folder = version_folder(workspace, name, number)
            with suppress(McrError):  # A damaged old version must not stop a new one.
                if not (is_packed(folder) or stays_plain(folder, manifest := read_json(folder / MANIFEST, Manifest))):
                    pack(folder, manifest)
        return dataset


def _store(
    workspace: Workspace,
    name: str,
    rows: Iterable[DatasetRow],
    made: Provenance,
    last: Dataset | None,
    draft: bool,
    replace_draft: bool,
) -> Dataset:
    staging = workspace.datasets / ".staging"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        with record_writers() as writer_of:
            removals = Removals(workspace)
            kept = (row for row in rows if not (removals.has_pull(row.pr) or removals.has_repository(row.repo or "")))
            for row in _with_first_language(kept, _first_languages(workspace, name)):
                writer_of(staging / f"{row.language}.jsonl").write(row.replace(schema_version=FORMAT_VERSION))
        contents = describe(row_files(staging))
        if last and last.damage:
            last = Dataset(last.folder, last.manifest, restore(last.folder, last.manifest, [staging]))
        same = last and (last.manifest.hash, last.manifest.provenance.annotator) == (contents.hash, made.annotator)
        if last and same and (draft or not last.manifest.draft):
            return last
        version = last.manifest.version + (not (last.manifest.draft and replace_draft)) if last else 1
        earlier = read_manifest(workspace, name, version - 1) if version - 1 in versions(workspace, name) else None
        manifest = Manifest(**dict(contents), name=name, version=version, draft=draft, provenance=made)
        manifest = manifest.replace(published=today()).since(earlier)
        write_json(staging / MANIFEST, manifest)
        dataset = Dataset(version_folder(workspace, name, version), manifest)
        dataset.folder.parent.mkdir(exist_ok=True)
        _take_place(staging, dataset.folder, last.manifest if last else manifest)
        return dataset
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _take_place(staging: Path, folder: Path, replaced: Manifest) -> None:
    """Whatever else the folder holds, such as a user's notes or an edited file that was set aside, stays in it."""
    own = {CARD, NOTE, *(f"{language}.jsonl" for language in replaced.files), *(it.name for it in staging.iterdir())}
    if folder.exists():
        shutil.copytree(
            folder,
            staging,
            symlinks=True,
            ignore=lambda place, _: own if Path(place) == folder else (),
            dirs_exist_ok=True,
        )
        folder.rename(staging / ".earlier")
    staging.rename(folder)
    shutil.rmtree(folder / ".earlier", ignore_errors=True)


def _first_languages(workspace: Workspace, name: str) -> dict[str, str]:
    """The language of each pull request in the first version that held it."""
    first: dict[str, str] = {}
    for number in reversed(versions(workspace, name)):
        with suppress(McrError):  # A damaged old version must not stop a new one.
            first |= {pr: entry.language for pr, entry in read_manifest(workspace, name, number).pulls.items()}
    return first


def _with_first_language(rows: Iterable[DatasetRow], first: dict[str, str]) -> Iterable[DatasetRow]:
    for row in rows:
        language = row.first_language or first.get(row.pr, row.language)
        yield row if language == row.language else row.replace(first_language=language)


def rewritten(dataset: Dataset, folder: Path, without: Set[str]) -> Manifest:
    """Write a version's rows into `folder`, but for these pull requests. Gives the manifest of what was written."""
    manifest = dataset.manifest
    folder.mkdir(parents=True, exist_ok=True)
    with record_writers() as writer_of:
        for row in dataset.rows_of(manifest.pulls.keys() - without):
            writer_of(folder / f"{manifest.pulls[row.pr].language}.jsonl").write(row)
    contents = describe(row_files(folder))
    names = {*without, *({pr.partition("#")[0] for pr in without} - {pr.partition("#")[0] for pr in contents.pulls})}
    lists = {name: tuple(pr for pr in getattr(manifest, name) if pr not in without) for name in _CHANGES}
    made = manifest.provenance.replace(details=_without_entries(manifest.provenance.details, names))
    return manifest.replace(**dict(contents), **lists, provenance=made)


def _without_entries(details: Any, names: Set[str]) -> Any:
    if not isinstance(details, dict):
        return details
    return {name: _without_entries(value, names) for name, value in details.items() if name not in names}


def withdraw(workspace: Workspace, dataset: Dataset, pulls: Set[str], removal_id: str) -> Dataset:
    """Take pull requests out of a published version for good. It keeps its number, and gets another hash."""
    staging = workspace.datasets / ".staging"
    shutil.rmtree(staging, ignore_errors=True)
    manifest, was_packed = rewritten(dataset, staging, pulls), is_packed(dataset.folder)
    if manifest.pulls != dataset.manifest.pulls:
        manifest = manifest.replace(removals=(*manifest.removals, removal_id))
    write_json(staging / MANIFEST, manifest)
    write_text(staging / CARD, card(Dataset(staging, manifest), {}) + "\n")
    is_copied = (copied := _copied_manifest(workspace)) and copied.label == manifest.label
    if is_copied:  # Otherwise an interruption would make its files look like an edit.
        for path in (*row_files(workspace.datasets), workspace.datasets / MANIFEST):
            path.unlink()
    _take_place(staging, dataset.folder, dataset.manifest)
    if was_packed:
        pack(dataset.folder, manifest)
    if is_copied:
        _write_copy(workspace, Dataset(dataset.folder, manifest))
    return Dataset(dataset.folder, manifest)


def _write_card_and_copy(workspace: Workspace, dataset: Dataset, tallies: Tallies) -> None:
    write_text(dataset.folder / CARD, card(dataset, tallies) + "\n")
    if dataset.name == BUILT:
        _write_copy(workspace, dataset)


def _write_copy(workspace: Workspace, dataset: Dataset) -> None:
    """The manifest comes last. Until then each file matches one of the two versions, and is not taken for an edit."""
    for path in row_files(workspace.datasets):
        if path.stem not in dataset.manifest.files:
            path.unlink()
    for name in (*(f"{language}.jsonl" for language in dataset.manifest.files), CARD):
        if (dataset.folder / name).exists():
            copy_text(dataset.folder / name, workspace.datasets / name)
    write_json(workspace.datasets / MANIFEST, dataset.manifest)


def _reconcile_copy(workspace: Workspace) -> None:
    """Publish what was edited in `dataset/`, and write again what is missing or out of date there."""
    with workspace.lock("publish"):
        numbers, copied = versions(workspace, BUILT), _copied_manifest(workspace)
        found = {path.stem: file_hash(path) for path in row_files(workspace.datasets)}
        if copied and (copied.version, copied.files) == (numbers[-1], found):
            return
        last = open_version(workspace, BUILT, numbers[-1])
        known = [last.manifest, *([copied] if copied else (read_manifest(workspace, BUILT, n) for n in numbers))]
        edited = [name for name in found if all(found[name] != manifest.files.get(name) for manifest in known)]
        if edited:
            _publish_edits(workspace, last, [workspace.datasets / f"{name}.jsonl" for name in edited])
        elif not last.damage:
            _write_copy(workspace, last)


def _publish_edits(workspace: Workspace, last: Dataset, edited: list[Path]) -> None:
    """Rows in another order are no edit. `last` stays even if it is a draft, as builds learn the edits from it."""
    if last.damage:
        raise McrError(
            f"{min(last.damage.values())}, so the edits in {edited[0]} cannot be told from what {last.label} held. "
            f"Put the original back, or move {edited[0]} elsewhere and annotate again, which pays nothing twice."
        )
    files = {path.stem: path for path in (*(last.folder / f"{each}.jsonl" for each in last.manifest.files), *edited)}
    paths = [files[language] for language in sorted(files)]
    try:
        if empty := next((path for path in edited if not any(read_records(path, DatasetRow))), None):
            raise McrError(f"{empty}:1: holds no rows, as when saving it has failed")
        describe(sorted(paths, key=lambda path: path in edited))
    except McrError as error:
        raise McrError(f"{error}\nMend the file, or delete it to get back that of {last.label}.") from None
    place = {pr: number for number, pr in enumerate(last.manifest.pulls)}

    def in_order(path: Path) -> list[DatasetRow]:
        return sorted(read_records(path, DatasetRow), key=lambda row: (place.get(row.pr, inf), row.pr, row.round))

    rows = (row for path in paths for row in in_order(path))
    made = last.manifest.provenance
    made = made.replace(details=made.details | {"edited": True, "edited_from": last.label})
    dataset = _store(workspace, BUILT, rows, made, last, last.manifest.draft, replace_draft=False)
    if dataset is last:
        _write_copy(workspace, last)
    else:
        _write_card_and_copy(workspace, dataset, {})
        log.warning("The files in %s were edited, so they become %s.", workspace.datasets, dataset.label)
