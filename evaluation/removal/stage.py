"""`mcr remove`: say what will go, and then take it out of everything."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from mcr.datasets.dataset import Dataset
from mcr.datasets.differences import some_of
from mcr.datasets.manifest import Manifest, today
from mcr.datasets.packing import drop_unused_rows
from mcr.datasets.removals import Removal, Removals
from mcr.datasets.versions import dataset_names, latest, open_version, read_manifest, versions, withdraw
from mcr.display.summary import Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.releases.archive import DATASET, release_files, unpacked
from mcr.evaluation.releases.stage import amend, manifest_in
from mcr.evaluation.removal import records
from mcr.evaluation.removal.files import Files, erase_from_prefect
from mcr.evaluation.removal.target import Target, find_target
from mcr.records.hashing import digest
from mcr.settings.calls import CallSettings
from mcr.settings.workspace import WorkspaceSettings
from mcr.storage.backup import Backup
from mcr.storage.workspace import Workspace


class RemovalSettings(WorkspaceSettings, CallSettings):
    """Of the call settings, only the places of request and answer files are read."""


class RemovalSummary(Summary):
    removed: bool  # This is False where the command only says what would go.
    removal: str
    pull_requests: tuple[str, ...]
    tasks: int
    versions: tuple[str, ...]
    releases: tuple[str, ...]
    records: dict[str, int]  # This counts the records by table of the store.
    untraced: dict[str, int]  # Nothing ties this many of the records to any pull request.
    deleted_files: tuple[Path, ...]
    shortened_files: tuple[Path, ...]
    own_files: tuple[Path, ...]  # These files name the target, but they are the user's, so they stay.

    def markdown(self) -> str:
        places = {
            "Dataset versions": self.versions,
            "Releases, whose figures and hashes change": self.releases,
            "Files that go": [str(path) for path in self.deleted_files],
            "Files that lose rows": [str(path) for path in self.shortened_files],
            "Your own files that name it, and stay": [str(path) for path in self.own_files],
        }
        found = f"{some_of(self.pull_requests)}, with {self.tasks} tasks"
        untraced = ", ".join(f"{count} {name}" for name, count in self.untraced.items())
        return paragraphs(
            plain(f"{'Removed' if self.removed else 'To be removed'} for good: {found}.")
            if self.pull_requests
            else "The workspace holds no such pull request; check the name.",
            "\n".join(plain(f"- {place}: {some_of(names)}") for place, names in places.items() if names),
            table(["In the store", "Records"], self.records.items()) if self.records else None,
            f"Among these are {untraced} that nothing ties to any pull request, so they may be its. Labels, reviews "
            "and verdicts of the other pull requests stay; only work that was left unfinished is paid for again."
            if untraced
            else None,
            f"This is the removal {self.removal}, and later refreshes keep to it. `mcr report` writes the report anew. "
            "Copies that you sent out, and the folders that you read from, are yours to replace."
            if self.removed
            else "Nothing has changed yet. To go ahead, which cannot be undone, add --yes.",
        )


def remove(
    settings: RemovalSettings, typed: Sequence[str], batch_files: Sequence[Path] = (), *, confirmed: bool
) -> RemovalSummary:
    workspace = settings.workspace
    if not workspace.exists:
        raise McrError(f"{workspace.root} is no workspace; choose one with --dir")
    with ExitStack() as held:
        # No command that is under way may write the target back.
        others = sorted(path.name for path in workspace.root.glob(".locks/* *"))
        for name in ("build", "select", "release", *others, "publish") if confirmed else ():
            held.enter_context(workspace.lock(name))
        Backup(workspace).restore()
        datasets = list(_every_version(workspace))
        target = find_target(workspace, typed, datasets)
        releases = _releases_with(workspace, target)
        stored = records.find_records(workspace, target, datasets)
        files = Files(workspace, target, stored)
        files.plan(filter(None, (*batch_files, settings.write_requests, settings.read_answers)))
        datasets = [each for each in datasets if _named_in(each, target)]
        removals = Removals(workspace)
        earlier = removals.holding(target.asked_marks)
        removal = earlier or Removal(id=digest(target.asked_marks)[:8], date=today(), marks=())
        summary = RemovalSummary(
            removed=confirmed,
            removal=removal.id,
            pull_requests=sorted(target.pulls),
            tasks=len(target.task_ids),
            versions=[each.label for each in datasets if not target.pulls.isdisjoint(each.manifest.pulls)],
            releases=[path.stem for path in releases],
            records={name: len(found) for name, found in sorted(stored.addresses.items()) if found},
            untraced=stored.untraced,
            deleted_files=files.deleted,
            shortened_files=files.shortened,
            own_files=files.left,
        )
        if confirmed:
            removals.add(removal := removal.replace(marks=tuple(sorted({*removal.marks, *target.marks}))))
            _erase(removal, files, datasets, releases)
        return summary


def _erase(removal: Removal, files: Files, datasets: Sequence[Dataset], releases: Sequence[Path]) -> None:
    """Everything else is traced from the datasets, so they go last.

    The same command can then finish an interrupted removal.
    """
    workspace, target = files.workspace, files.target
    (backup := Backup(workspace)).path.unlink(missing_ok=True)
    for path in releases:
        amend(path, target.pulls, removal)
    files.erase()
    erase_from_prefect(workspace, target)
    records.erase_records(workspace, files.records)
    records.forget_cases(workspace, {pr for each in _every_manifest(workspace) for pr in each.pulls} - target.pulls)
    for dataset in datasets:
        after = withdraw(workspace, dataset, _named_in(dataset, target), removal.id)
        records.follow_hash(workspace, dataset.manifest.hash, after.manifest.hash)
    for name in dataset_names(workspace):
        kept = (open_version(workspace, name, number).manifest for number in versions(workspace, name))
        drop_unused_rows(workspace.datasets / name, kept)
    records.compact(workspace)
    backup.path.unlink(missing_ok=True)  # Another command may have written it meanwhile.
    backup.save()


def _named_in(dataset: Dataset, target: Target) -> set[str]:
    """The target's pull requests and repositories that a version's manifest names."""
    manifest, made = dataset.manifest, dataset.manifest.provenance
    names = (*manifest.pulls, *manifest.removed, *made.places, *made.details.get("licenses", ()))
    return set(filter(target.has, (*names, *made.details.get("not_annotated", ()))))


def _every_version(workspace: Workspace) -> Iterator[Dataset]:
    for name in dataset_names(workspace):
        latest(workspace, name)  # An edit of the files in `dataset/` becomes a version first.
        for number in versions(workspace, name):
            dataset = open_version(workspace, name, number)
            dataset.require_intact(dataset.manifest.files)
            yield dataset


def _every_manifest(workspace: Workspace) -> Iterator[Manifest]:
    return (
        read_manifest(workspace, name, each) for name in dataset_names(workspace) for each in versions(workspace, name)
    )


def _releases_with(workspace: Workspace, target: Target) -> list[Path]:
    """A release may hold what no version does any more."""
    found = []
    for path in release_files(workspace):
        with unpacked(path) as (_, folder):
            manifest = manifest_in(folder)
            pulls = {pr for pr in manifest.pulls if target.has(pr)}
            for rows in Dataset(folder / DATASET, manifest).pulls_of(pulls - target.pulls):
                target.add_rows(rows)
            found += [path] if pulls else []
    return found
