"""A release as a ZIP file. One that a colleague sent is untrusted, so each name and size is checked first."""

import os
import platform
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import Field

import mcr
from mcr.datasets.manifest import file_hash
from mcr.errors import McrError, unknown
from mcr.evaluation.runs.versions import Identity, Run
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.hashing import digest
from mcr.settings.scoring import ScoreSettings
from mcr.storage.files import atomic_write, read_json, write_json
from mcr.storage.workspace import Workspace

INDEX, REVIEWS, PAIR_LABELS = "release.json", "reviews.jsonl", "pair_labels.jsonl"
SCORES, REPORT, DATASET = "scores.json", "report.html", "dataset"
OUTCOMES, ORACLE_SCORES = "outcomes.json", "oracle_scores.json"  # These are of the oracles other than human review.
DERIVED = (REPORT, SCORES, ORACLE_SCORES)  # These are worked out from the other files.
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,79}"
MOST_BYTES = 16 * 2**30  # The limit is on the unpacked size.
MOST_RATIO = 200  # This limits the ratio of unpacked to packed size, once the release is larger than this many MiB.

_LIBRARIES = ("jinja2", "numpy", "pydantic", "scipy")
_NEEDED = {INDEX, REVIEWS, PAIR_LABELS, OUTCOMES, *DERIVED, f"{DATASET}/manifest.json", f"{DATASET}/README.md"}
_ROWS = re.compile(rf"{DATASET}/[a-z0-9][a-z0-9-]{{0,40}}\.jsonl")


@cache
def installation_hash() -> str:
    """Stands for all that shapes a report's bytes. It is worked out, since a version number can be left unchanged."""
    # The folders of a clone are links, which `rglob` does not follow.
    walked = os.walk(Path(mcr.__file__).parent, followlinks=True)
    paths = (Path(folder, name) for folder, _, names in walked for name in names)
    sources = sorted(file_hash(path) for path in paths if path.suffix in (".py", ".html", ".css", ".js"))
    system = platform.python_version(), platform.platform(), zlib.ZLIB_RUNTIME_VERSION
    return digest(sources, [version(name) for name in _LIBRARIES], system)


class Amendment(Record):
    """A removal that took pull requests out of a release, and what the release said until then."""

    removal: str
    date: date
    pull_requests: int
    earlier_hash: str
    earlier_figures: dict[str, float | None]


class Release(Record):
    format_version: FormatVersion = FORMAT_VERSION
    name: Annotated[str, Field(pattern=f"^{NAME}$")]
    date: date
    tool_version: str = mcr.__version__  # This version of mcr gave the figures and the report.
    installation: str  # Only an installation with this hash is sure to write the same report and sentences.
    leaking: dict[str, str] = {}  # These tasks were left out, which no later check changes. Each has its pull request.
    settings: ScoreSettings
    runs: tuple[Run, ...]
    judges: tuple[Identity, ...]
    amendments: tuple[Amendment, ...] = ()
    files: dict[str, str] = {}  # This is the SHA-256 of each other file.


def release_hash(folder: Path) -> str:
    """The index holds the hash of each other file, so this stands for the whole release."""
    return digest(file_hash(folder / INDEX))


def release_file(workspace: Workspace, name: str) -> Path:
    return workspace.releases / f"{name}.zip"


def release_files(workspace: Workspace) -> list[Path]:
    return sorted(workspace.releases.glob("*.zip"))


def find_release(workspace: Workspace, wanted: str) -> Path:
    """`wanted` is the name of a release in the workspace, or a file."""
    known = {path.stem: path for path in release_files(workspace)}
    if wanted in known or Path(wanted).is_file():
        return known.get(wanted, Path(wanted))
    raise McrError(f"{unknown('release', wanted, known)} (and no file has that name)")


def hashes_in(folder: Path) -> dict[str, str]:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: file_hash(paths[name]) for name in sorted(paths) if name != INDEX}


def write_archive(release: Release, folder: Path, path: Path) -> None:
    """Equal content gives an equal file, as the entries carry no time."""
    write_json(folder / INDEX, release := release.replace(files=hashes_in(folder)))
    with atomic_write(path) as file, ZipFile(file.buffer, "w") as archive:
        for name in (INDEX, *release.files):
            entry = ZipInfo(name)
            entry.compress_type, entry.external_attr = ZIP_DEFLATED, 0o644 << 16
            entry.file_size = (folder / name).stat().st_size
            with (folder / name).open("rb") as source, archive.open(entry, "w") as target:
                shutil.copyfileobj(source, target)


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[Release, Path]]:
    """The release and a temporary folder of its files. An error names the place inside the release."""
    with TemporaryDirectory(prefix="mcr-release-") as scratch:
        try:
            with ZipFile(path) as archive:
                _check_entries(path, archive.infolist())
                archive.extractall(scratch)
        except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
            raise McrError(f"{path}: not a release of mcr, or a damaged one ({error})") from None
        try:
            yield read_json(Path(scratch, INDEX), Release), Path(scratch)
        except McrError as error:
            raise McrError(str(error).replace(scratch, str(path))) from None


def _check_entries(path: Path, entries: list[ZipInfo]) -> None:
    names = [entry.filename for entry in entries]
    if lacking := _NEEDED - set(names):
        raise McrError(f"{path}: not a release of mcr; it lacks {min(lacking)}")
    for entry in entries:
        if not (entry.filename in _NEEDED or _ROWS.fullmatch(entry.filename)):
            raise McrError(f"{path}: {entry.filename[:200]!r} has no place in a release")
        if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or entry.flag_bits & 1:
            raise McrError(f"{path}: {entry.filename} is encrypted, or compressed in a way that mcr does not use")
    if len(set(names)) < len(names):
        raise McrError(f"{path}: two of its files have one name")
    size, limit = sum(entry.file_size for entry in entries), MOST_RATIO * max(path.stat().st_size, 2**20)
    if size > (limit := min(limit, MOST_BYTES)):
        raise McrError(f"{path}: it unpacks to {size // 2**20} MiB, and the limit for this file is {limit // 2**20}")


def altered_files(release: Release, folder: Path) -> list[str]:
    found = hashes_in(folder)
    return sorted(name for name in found.keys() | release.files.keys() if found.get(name) != release.files.get(name))
