"""`mcr check`: run every check over a workspace's dataset, or over bare files of rows."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mcr.checks import leaks, structure, suspicions
from mcr.checks.problems import Fault, Kind, Level, Pull
from mcr.checks.reading import Broken, Placed, read_pulls
from mcr.datasets.manifest import Manifest, Provenance
from mcr.datasets.versions import BUILT, MANIFEST, locate, versions
from mcr.errors import McrError, unknown
from mcr.files import read_json
from mcr.languages import LANGUAGES
from mcr.progress import progress
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow
from mcr.settings import Settings
from mcr.summary import CHECK_FAILED, Summary, paragraphs, plain, table

CHECKS = (
    structure.check_schema,
    structure.check_lifecycles,
    structure.check_ids,
    structure.check_evidence,
    leaks.check_leaks,
    suspicions.check_locations,
    suspicions.check_resolutions,
    suspicions.check_duplicates,
)
_ORIGINS_WITH_OUR_LABELS = ("built", "mined", "mcr-bench")
_SHOWN_OF_A_KIND = {"error": 20, "warning": 3}


class Problem(Record):
    level: Level
    kind: Kind
    place: str  # FILE:LINE
    task_id: str | None  # None where the line is too broken to tell
    defect_id: str | None = None
    message: str

    def __str__(self) -> str:
        about = " ".join(filter(None, (self.task_id, self.defect_id)))
        return ": ".join(filter(None, (self.place, f"{self.level} [{self.kind}]", about, self.message)))


class CheckSummary(Summary):
    dataset: str
    annotator: str | None
    pulls: int
    tasks: int
    errors: int
    warnings: int
    counts: dict[Kind, int]
    problems: tuple[Problem, ...]

    @property
    def exit_status(self) -> int:
        return CHECK_FAILED if self.errors else 0

    def markdown(self) -> str:
        shown = [
            problem
            for kind in self.counts
            for problem in [found for found in self.problems if found.kind == kind][: _SHOWN_OF_A_KIND[kind.level]]
        ]
        hidden = len(self.problems) - len(shown)
        counts = [(kind, kind.level, count) for kind, count in self.counts.items()]
        return paragraphs(
            "\n".join(f"- {plain(str(problem))}" for problem in shown),
            f"{hidden} more are not shown; --json lists all." if hidden else None,
            table(["Problem", "Level", "Count"], counts) if counts else None,
            f"Checked {plain(self.dataset)}{' (labelled offline)' if self.annotator == 'offline' else ''}. "
            f"Pull requests: {self.pulls}. Tasks: {self.tasks}. Errors: {self.errors}. Warnings: {self.warnings}.",
            "`mcr audit` shows the labels with warnings first." if self.warnings else None,
        )


def check_pull(rows: list[DatasetRow], made: Provenance | None) -> Iterator[Fault]:
    own_labels = bool(made and made.origin not in _ORIGINS_WITH_OUR_LABELS)
    pull = Pull(rows, own_labels, rounds_dropped=bool(made and made.settings.get("vote") == "drop-task"))
    return (fault for check in CHECKS for fault in check(pull))


def check_dataset(settings: Settings, path: Path | None = None) -> CheckSummary:
    label, source = (str(path), path) if path else _in_workspace(settings)
    folder = source if source.is_dir() else source.parent
    made = read_json(folder / MANIFEST, Manifest).provenance if (folder / MANIFEST).exists() else None
    files = sorted(source.glob("*.jsonl")) if source.is_dir() else [source]
    for language in set(settings.language) - set(known := [*LANGUAGES, *(file.stem for file in files)]):
        raise McrError(unknown("language", language, known))
    files = [file for file in files if not settings.language or file.stem in settings.language]
    problems: list[Problem] = []
    places: dict[str, str] = {}
    pulls = 0
    for read in progress(read_pulls(files), "check"):
        if isinstance(read, Broken):
            problems.append(_problem(Kind.SCHEMA, *read))
        else:
            pulls += 1
            problems += _check_placed(read, made, places)
    if path and not (places or problems):
        raise McrError(f"{path} holds no dataset rows; give a .jsonl file, or the folder that has them")
    kinds = Counter(problem.kind for problem in problems)
    errors = sum(problem.level == "error" for problem in problems)
    return CheckSummary(
        dataset=label,
        annotator=made.annotator if made else None,
        pulls=pulls,
        tasks=len(places),
        errors=errors,
        warnings=len(problems) - errors,
        counts={kind: kinds[kind] for kind in Kind if kinds[kind]},
        problems=tuple(sorted(problems, key=lambda problem: problem.level)),
    )


def _in_workspace(settings: Settings) -> tuple[str, Path]:
    """The built dataset's latest version is read from `dataset/`, where people edit it."""
    workspace = settings.workspace
    name, version = locate(workspace, settings.dataset)
    is_copied = name == BUILT and version == versions(workspace, name)[-1] and (workspace.datasets / MANIFEST).exists()
    return f"{name}@{version}", workspace.datasets if is_copied else workspace.datasets / name / str(version)


def _check_placed(placed: list[Placed], made: Provenance | None, places: dict[str, str]) -> Iterator[Problem]:
    """`places` gathers where each task was first seen."""
    rows: list[DatasetRow] = []
    for place, row in placed:
        if row.task_id in places:
            yield _problem(Kind.DUPLICATE_TASK, place, row.task_id, f"is also at {places[row.task_id]}")
            continue
        places[row.task_id] = place
        if rows and rows[-1].round == row.round:
            yield _problem(Kind.DUPLICATE_TASK, place, row.task_id, f"is the same round as {rows[-1].task_id}")
        else:
            rows.append(row)
    for fault in check_pull(rows, made) if rows else ():
        task_id, defect_id = fault.row.task_id, fault.defect.defect_id if fault.defect else None
        yield _problem(fault.kind, places[task_id], task_id, fault.message, defect_id)


def _problem(kind: Kind, place: str, task_id: str | None, message: str, defect_id: str | None = None) -> Problem:
    return Problem(level=kind.level, kind=kind, place=place, task_id=task_id, defect_id=defect_id, message=message)
