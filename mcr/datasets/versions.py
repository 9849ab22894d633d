"""Publishing and finding dataset versions.

Every version is a folder, `dataset/<name>/<version>/`. The built dataset's latest is also copied to `dataset/`,
where other tools read it and people may edit it: an edit there becomes a version of its own.
"""

import logging
import shutil
from collections.abc import Iterable
from math import inf
from pathlib import Path

from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Manifest, Provenance, describe, file_hashes
from mcr.errors import McrError, unknown
from mcr.records.base import FORMAT_VERSION
from mcr.records.tasks import DatasetRow
from mcr.storage.files import atomic_write, read_json, read_records, record_writers, write_json
from mcr.storage.workspace import Workspace, folder_name

BUILT = "built"
MANIFEST = "manifest.json"

log = logging.getLogger(__name__)


def dataset_names(workspace: Workspace) -> list[str]:
    return sorted(folder.name for folder in workspace.datasets.glob("*/") if versions(workspace, folder.name))


def versions(workspace: Workspace, name: str) -> list[int]:
    folders = (path.parent.name for path in (workspace.datasets / name).glob(f"*/{MANIFEST}"))
    return sorted(int(folder) for folder in folders if folder.isdecimal())


def locate(workspace: Workspace, wanted: str | None) -> tuple[str, int]:
    """The name and version that `NAME[@VERSION]` means."""
    name, _, version = (wanted or "").partition("@")
    names = dataset_names(workspace)
    if not names:
        _refuse_foreign_files(workspace)
        raise McrError(f"{workspace.root} holds no dataset; run `mcr build`, `mcr import`, `mcr mine` or `mcr demo`")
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
    """Such as MCR-Bench's own dataset/ folder, which the built dataset's copy would replace."""
    if found := min(workspace.datasets.glob("*.jsonl"), default=None):
        raise McrError(f"{found} was not built here; move it elsewhere, and open it with `mcr import mcr-bench PATH`")


def open_dataset(workspace: Workspace, wanted: str | None = None) -> Dataset:
    if locate(workspace, wanted)[0] == BUILT:
        _reconcile_copy(workspace)
    return _open(workspace, *locate(workspace, wanted))


def latest(workspace: Workspace, name: str) -> Dataset | None:
    return open_dataset(workspace, name) if versions(workspace, name) else None


def _open(workspace: Workspace, name: str, version: int) -> Dataset:
    folder = workspace.datasets / name / str(version)
    manifest = read_json(folder / MANIFEST, Manifest)
    if file_hashes(folder) != manifest.files:
        log.warning("%s was edited, so its manifest is brought up to date.", folder)
        manifest = manifest.replace(**dict(describe(folder)))
        write_json(folder / MANIFEST, manifest)
    return Dataset(folder, manifest)


def publish(
    workspace: Workspace, name: str, rows: Iterable[DatasetRow], provenance: Provenance, *, draft: bool = False
) -> Dataset:
    """Store rows, in order and with each pull request's together, as the next version. No change, no new version."""
    if folder_name(name) != name:
        raise McrError(f"{name!r} cannot name a dataset; use letters, digits, '.', '-' and '_'")
    with workspace.lock("publish"):
        last = latest(workspace, name)
        if name == BUILT and not last:
            _refuse_foreign_files(workspace)
        return _publish(workspace, name, rows, provenance, last, draft)


def _publish(
    workspace: Workspace, name: str, rows: Iterable[DatasetRow], made: Provenance, last: Dataset | None, draft: bool
) -> Dataset:
    staging = workspace.datasets / ".staging"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        with record_writers() as writer_of:
            for row in rows:
                writer_of(staging / f"{row.language}.jsonl").write(row.replace(schema_version=FORMAT_VERSION))
        contents = describe(staging)
        same = last and (last.manifest.hash, last.manifest.provenance.annotator) == (contents.hash, made.annotator)
        if last and same and (draft or not last.manifest.draft):
            return last
        version = last.manifest.version + (not last.manifest.draft) if last else 1
        earlier = _open(workspace, name, version - 1).manifest if version - 1 in versions(workspace, name) else None
        manifest = Manifest(**dict(contents), name=name, version=version, draft=draft, provenance=made).since(earlier)
        write_json(staging / MANIFEST, manifest)
        dataset = Dataset(workspace.datasets / name / str(version), manifest)
        if name == BUILT:
            # With no manifest beside them, the copies are known to be stale and are not taken for edits.
            (workspace.datasets / MANIFEST).unlink(missing_ok=True)
        dataset.folder.parent.mkdir(exist_ok=True)
        if dataset.folder.exists():
            dataset.folder.rename(staging / "draft")
        staging.rename(dataset.folder)
        shutil.rmtree(dataset.folder / "draft", ignore_errors=True)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    if name == BUILT:
        _write_copy(workspace, dataset)
    return dataset


def _write_copy(workspace: Workspace, dataset: Dataset) -> None:
    (workspace.datasets / MANIFEST).unlink(missing_ok=True)
    for path in workspace.datasets.glob("*.jsonl"):
        if path.stem not in dataset.manifest.files:
            path.unlink()
    for name in (*(f"{language}.jsonl" for language in dataset.manifest.files), MANIFEST):
        source = (dataset.folder / name).open(encoding="utf-8", newline="")
        with source, atomic_write(workspace.datasets / name) as copy:
            shutil.copyfileobj(source, copy)


def _reconcile_copy(workspace: Workspace) -> None:
    top = workspace.datasets
    with workspace.lock("publish"):
        copied = read_json(top / MANIFEST, Manifest) if (top / MANIFEST).exists() else None
        if copied and file_hashes(top) == copied.files:
            return
        last = _open(workspace, BUILT, versions(workspace, BUILT)[-1])
        if copied:
            last = _publish_edits(workspace, last)
        _write_copy(workspace, last)


def _publish_edits(workspace: Workspace, last: Dataset) -> Dataset:
    """Neither a deleted file nor rows in another order are an edit."""
    try:
        describe(workspace.datasets)
    except McrError as error:
        raise McrError(f"{error}\nMend the file, or delete it to get back that of {last.label}.") from None
    paths = {path.name: path for folder in (last.folder, workspace.datasets) for path in folder.glob("*.jsonl")}
    place = {pr: number for number, pr in enumerate(last.manifest.pulls)}

    def in_order(path: Path) -> list[DatasetRow]:
        return sorted(read_records(path, DatasetRow), key=lambda row: (place.get(row.pr, inf), row.pr, row.round))

    rows = (row for name in sorted(paths) for row in in_order(paths[name]))
    made = last.manifest.provenance
    edited = made.replace(details=made.details | {"edited": True})
    dataset = _publish(workspace, BUILT, rows, edited, last, last.manifest.draft)
    if dataset is not last:
        from mcr.datasets.card import write_card  # it imports this module, and the audit's

        write_card(workspace, dataset)
        log.warning("The files in %s were edited, so they become %s.", workspace.datasets, dataset.label)
    return dataset
