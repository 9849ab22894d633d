"""What a dataset version holds and how it was made."""

import hashlib
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from mcr import __version__
from mcr.errors import McrError
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.hashing import digest
from mcr.records.tasks import DatasetRow
from mcr.storage.files import read_numbered


class Provenance(Record):
    origin: str  # This is "built", "mined", or the format that was imported.
    annotator: str | None = None
    served_by: tuple[str, ...] = ()  # These exact models answered for the annotator.
    prompt_hashes: dict[str, str] = {}
    settings: dict[str, Any] = {}
    details: dict[str, Any] = {}  # This holds what only this origin has, such as the funnel.
    tool_version: str = __version__

    @property
    def offline(self) -> bool:
        """Did heuristics label any of it? Languages that were built apart can have different annotators."""
        return "offline" in (self.annotator or "").split(", ")

    @property
    def places(self) -> dict[str, str]:
        """Where each repository of a mined dataset is on this machine, by the `repo` of its rows."""
        return {repo: each["repository"] for repo, each in self.details.get("repositories", {}).items()}


class PullEntry(Record):
    hash: str
    language: str
    tasks: int
    first_push: date | None = None


class Contents(Record):
    hash: str
    files: dict[str, str]  # This is the SHA-256 of each language's file.
    pulls: dict[str, PullEntry]


class Manifest(Contents):
    format_version: FormatVersion = FORMAT_VERSION
    name: str
    version: int
    published: date | None = None  # The date is in UTC. An earlier release did not record it.
    draft: bool = False  # Work was missing; the run that finishes it replaces this version.
    provenance: Provenance
    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    removals: tuple[str, ...] = ()  # The removals with these ids took pull requests out of it after it was published.

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"

    def since(self, earlier: Contents | None) -> "Manifest":
        before = earlier.pulls if earlier else {}
        return self.replace(
            added=tuple(pr for pr in self.pulls if pr not in before),
            changed=tuple(pr for pr in self.pulls if pr in before and before[pr].hash != self.pulls[pr].hash),
            removed=tuple(pr for pr in before if pr not in self.pulls),
        )


def today() -> date:
    return datetime.now(UTC).date()


def row_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jsonl"))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_with_row(so_far: str, row: DatasetRow) -> str:
    """Adds one row to a pull request's hash, which starts as the empty string."""
    return digest(so_far, row.to_json())


def describe(paths: list[Path]) -> Contents:
    """Read `<lang>.jsonl` files. The hash is of the rows, so saving a file another way changes nothing."""
    files = {path.stem: file_hash(path) for path in paths}
    pulls: dict[str, PullEntry] = {}
    task_ids: set[str] = set()
    for path in paths:
        for line, row in read_numbered(path, DatasetRow):
            if row.task_id in task_ids:
                raise McrError(f"{path}:{line}: task {row.task_id!r} appears twice")
            task_ids.add(row.task_id)
            first_push = row.pushed_at.date() if row.pushed_at else None
            entry = pulls.get(row.pr) or PullEntry(hash="", language=path.stem, tasks=0, first_push=first_push)
            pulls[row.pr] = entry.replace(hash=hash_with_row(entry.hash, row), tasks=entry.tasks + 1)
    return Contents(hash=digest(pulls), files=files, pulls=pulls)
