"""`mcr check`: run every check over a workspace's dataset, or over bare files of rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from mcr import __version__
from mcr.changes.languages import check_languages
from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Manifest, Provenance, hash_with_row, row_files
from mcr.datasets.packing import is_packed, rows_file, unpack
from mcr.datasets.verification import damaged_files, intact_copy
from mcr.datasets.versions import BUILT, MANIFEST, folders_with_copies, locate, read_manifest, version_folder, versions
from mcr.display.progress import progress
from mcr.display.summary import CHECK_FAILED, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.labels.checks import labels, leaks, structure
from mcr.labels.checks.problems import Fault, Kind, Level, Pull
from mcr.labels.checks.reading import RowLine, read_pulls
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow
from mcr.settings.selection import Selection
from mcr.settings.workspace import DatasetSettings
from mcr.storage.files import read_json
from mcr.storage.workspace import Workspace

CHECKS = (
    structure.check_schema,
    structure.check_lifecycles,
    structure.check_ids,
    structure.check_evidence,
    leaks.check_leaks,
    labels.check_locations,
    labels.check_resolutions,
    labels.check_duplicates,
)
_OUR_ORIGINS = ("built", "mined")
_WARNINGS_SHOWN = 20


class CheckSettings(DatasetSettings, Selection):
    pass


class CheckProblem(Record):
    level: Level = "error"
    kind: Kind
    place: str  # This is written as FILE:LINE.
    task_id: str | None  # This is None where the line is too broken to tell.
    defect_id: str | None = None
    message: str

    def __str__(self) -> str:
        about = " ".join(filter(None, (self.task_id, self.defect_id)))
        return ": ".join(filter(None, (self.place, f"{self.level} [{self.kind}]", about, self.message)))


class CheckSummary(Summary):
    dataset: str
    annotator: str | None
    offline: bool
    pulls: int
    tasks: int
    errors: int
    warnings: int
    counts: dict[Kind, int]
    problems: tuple[CheckProblem, ...]  # Errors come first.

    @property
    def exit_status(self) -> int:
        return CHECK_FAILED if self.errors else 0

    def markdown(self) -> str:
        hidden = self.warnings - _WARNINGS_SHOWN
        counts = Counter((problem.kind, problem.level) for problem in self.problems)
        return paragraphs(
            "\n".join(f"- {plain(str(problem))}" for problem in self.problems[: self.errors + _WARNINGS_SHOWN]),
            f"{hidden} more warnings are not shown; --json lists all." if hidden > 0 else None,
            table(["Problem", "Level", "Count"], [(*row, count) for row, count in counts.items()]) if counts else None,
            f"Checked {plain(self.dataset)}{' (labelled offline)' if self.offline else ''}. "
            f"Pull requests: {self.pulls}. Tasks: {self.tasks}. Errors: {self.errors}. Warnings: {self.warnings}.",
            "`mcr audit` shows these labels first." if any(problem.defect_id for problem in self.problems) else None,
        )


def _pull(rows: list[DatasetRow], made: Provenance | None, labelled_by_mcr: bool) -> Pull:
    foreign_labels = bool(made and made.origin not in (*_OUR_ORIGINS, "mcr-bench"))
    rounds_dropped = bool(made and made.settings.get("vote") == "drop-task")
    return Pull(rows, foreign_labels, rounds_dropped, labelled_by_mcr)


def check_pull(rows: list[DatasetRow], made: Provenance | None, labelled_by_mcr: bool = False) -> Iterator[Fault]:
    pull = _pull(rows, made, labelled_by_mcr)
    return (fault for check in CHECKS for fault in check(pull))


class _Leaking(Record):
    pulls: dict[str, str]  # Each pull request is under the task's id.


def without_leaks(workspace: Workspace, dataset: Dataset) -> Dataset:
    """The dataset as reviewers, judges and scores get it: without the tasks in which `mcr check` finds a leak."""
    table, manifest = workspace.table("leaking_tasks", _Leaking), dataset.manifest
    if not (found := table.get(address := _leaks_address(dataset))):
        rounds = (sorted(rows, key=lambda row: row.round) for rows in replace(dataset, leaking={}).pulls())
        pulls = (_pull(rows, manifest.provenance, _is_labelled_by_mcr(rows, manifest)) for rows in rounds)
        if manifest.provenance.origin == "mcr-bench":
            pulls = (replace(pull, rows=[*map(_without_moved_shas, pull.rows)]) for pull in pulls)
        faults = (fault for pull in pulls for fault in leaks.check_leaks(pull) if fault.level == "error")
        table.put(address, found := _Leaking(pulls={fault.row.task_id: fault.row.pr for fault in faults}))
    return replace(dataset, leaking=found.pulls)


def _leaks_address(dataset: Dataset) -> str:
    return f"{dataset.label}/{dataset.manifest.hash}/{__version__}"


@contextmanager
def with_known_leaks(workspace: Workspace, dataset: Dataset, leaking: Mapping[str, str]) -> Iterator[None]:
    """Meanwhile these tasks count as the ones that leak, whatever today's checks would find."""
    table = workspace.table("leaking_tasks", _Leaking)
    table.put(_leaks_address(dataset), _Leaking(pulls=leaking))
    try:
        yield
    finally:
        table.delete(_leaks_address(dataset))


def _without_moved_shas(row: DatasetRow) -> DatasetRow:
    """MCR-Bench's comments carry the head that GitHub moved them to. No prompt shows it, and it tells no answer."""
    events = (each if each.event_type == "commit" else each.replace(commit_sha=None) for each in row.events_up_to_round)
    return row.replace(events_up_to_round=tuple(events))


def leak_notice(count: int) -> str | None:
    if not count:
        return None
    return f"Tasks left out because they leak their answers: {count}. `mcr check` names them and the leaks."


def check_dataset(
    settings: CheckSettings, path: Path | None = None, found: Iterable[CheckProblem] = ()
) -> CheckSummary:
    """`found` holds the problems that a later part of the pipeline has found in the workspace."""
    label, manifest, files, problems = _at_path(path) if path else _in_workspace(settings)
    problems += found
    check_languages(settings.language, (file.stem for file in files))
    files = [file for file in files if not settings.language or file.stem in settings.language]
    places: dict[str, str] = {}
    names: dict[object, str] = {}
    pulls = 0
    for lines in progress(read_pulls(files), "check"):
        pulls += lines[0].row is not None
        problems += _check_lines(lines, manifest, places)
        problems += _under_another_name(lines, names)
    if path and not places and not any(problem.task_id for problem in problems):
        cause = f"{problems[0].place}: {problems[0].message}" if problems else f"{path} holds no dataset rows"
        raise McrError(f"{cause}; give a .jsonl file with one task on each line, or the folder that has them")
    errors = sum(problem.level == "error" for problem in problems)
    return CheckSummary(
        dataset=label,
        annotator=manifest.provenance.annotator if manifest else None,
        offline=bool(manifest and manifest.provenance.offline),
        pulls=pulls,
        tasks=len(places),
        errors=errors,
        warnings=len(problems) - errors,
        counts=Counter(problem.kind for problem in problems),
        problems=tuple(sorted(problems, key=lambda problem: problem.level)),
    )


class _Checked(NamedTuple):
    label: str
    manifest: Manifest | None
    files: list[Path]
    problems: list[CheckProblem]  # These are problems of the files themselves.


def _at_path(path: Path) -> _Checked:
    beside = (path if path.is_dir() else path.parent) / MANIFEST
    manifest = read_json(beside, Manifest) if beside.exists() else None
    return _Checked(str(path), manifest, row_files(path) if path.is_dir() else [path], [])


def _in_workspace(settings: DatasetSettings) -> _Checked:
    """The built dataset's latest version is read from `dataset/`, where people edit it."""
    workspace, manifest = settings.workspace, None
    name, version = locate(workspace, settings.dataset)
    numbers = versions(workspace, name)
    with suppress(McrError):  # It is among the problems.
        manifest = read_manifest(workspace, name, version)
        unpack(version_folder(workspace, name, version), manifest)
    own = row_files(version_folder(workspace, name, version))
    files = {path.stem: path for path in own if not manifest or path.stem in manifest.files}
    if name == BUILT and version == numbers[-1]:
        files |= {path.stem: path for path in row_files(workspace.datasets)}
    damage = [
        CheckProblem(
            level="error" if number == version else "warning",
            kind=Kind.DAMAGED_VERSION,
            place=str(path),
            task_id=None,
            message=cause,
        )
        for number in numbers
        for path, cause in _damage(workspace, name, number)
    ]
    return _Checked(f"{name}@{version}", manifest, [files[language] for language in sorted(files)], damage)


def _damage(workspace: Workspace, name: str, version: int) -> Iterator[tuple[Path, str]]:
    """A check mends nothing, but says whether opening the version would."""
    folder, mended = (
        version_folder(workspace, name, version),
        f"the next command that opens {name}@{version} restores it",
    )
    try:
        manifest = read_manifest(workspace, name, version)
    except McrError as error:
        yield folder / MANIFEST, str(error).removeprefix(f"{folder / MANIFEST} ")
        return
    if not (folder / MANIFEST).exists():
        yield folder / MANIFEST, f"was deleted; {mended}"
    if is_packed(folder):
        lost = [pr for pr, entry in manifest.pulls.items() if not rows_file(folder, entry.hash).exists()]
        yield from ((rows_file(folder, manifest.pulls[pr].hash), f"held {pr}, and was deleted") for pr in lost)
        return
    for language, damage in damaged_files(folder, manifest).items():
        path, copy = folder / f"{language}.jsonl", intact_copy(language, manifest, folders_with_copies(workspace, name))
        advice = mended if copy else "put the original back, or run the command that made the dataset again"
        yield path, f"{damage.removeprefix(f'{path} ')} after it was published; {advice}"


def _check_lines(lines: list[RowLine], manifest: Manifest | None, places: dict[str, str]) -> Iterator[CheckProblem]:
    """`places` gathers where each task was first seen."""
    rows: list[DatasetRow] = []
    for place, task_id, row, cause in lines:
        if row is None:
            yield CheckProblem(kind=Kind.SCHEMA, place=place, task_id=task_id, message=cause)
        elif (first := places.setdefault(row.task_id, place)) != place or (rows and rows[-1].round == row.round):
            cause = f"is also at {first}" if first != place else f"is the same round as {rows[-1].task_id}"
            yield CheckProblem(kind=Kind.DUPLICATE_TASK, place=place, task_id=task_id, message=cause)
        else:
            rows.append(row)
    if not rows:
        return
    made = manifest.provenance if manifest else None
    for kind, row, message, defect, level in check_pull(rows, made, _is_labelled_by_mcr(rows, manifest)):
        task_id, defect_id = row.task_id, defect.defect_id if defect else None
        yield CheckProblem(
            level=level, kind=kind, place=places[task_id], task_id=task_id, defect_id=defect_id, message=message
        )


def _under_another_name(lines: list[RowLine], names: dict[object, str]) -> Iterator[CheckProblem]:
    """A rename leaves a pull request's number, heads and comment ids as they were. `names` gathers those seen."""
    for place, task_id, row, _ in lines:
        key = row.ground_truth if row else None
        if row and key and row.pr_number is not None and row.head_sha:
            comments = {str(each) for defect in key.defects for each in defect.comment_ids}
            comments |= {event.github_id for event in key.discussion if event.github_id}
            if comments and (first := names.setdefault((row.pr_number, row.head_sha, min(comments)), row.pr)) != row.pr:
                cause = f"{row.pr} is {first} under another name, so it counts twice; building keeps the first name"
                yield CheckProblem(kind=Kind.DUPLICATE_PULL, place=place, task_id=task_id, message=cause)
                return


def _is_labelled_by_mcr(rows: list[DatasetRow], manifest: Manifest | None) -> bool:
    """Edited rows do not count as labelled by mcr, whether or not the edit has become a version yet."""
    pr = rows[0].pr
    if not (manifest and manifest.provenance.origin in _OUR_ORIGINS and pr in manifest.pulls):
        return False
    if manifest.provenance.details.get("edited") and pr in manifest.changed + manifest.added:
        return False
    return manifest.pulls[pr].hash == reduce(hash_with_row, rows, "")
