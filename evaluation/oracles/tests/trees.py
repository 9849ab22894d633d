"""Reading and changing a folder whose contents, links included, strangers and models control."""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

MAX_REVISION_BYTES = 16 * 2**20
_NOT_SOURCE = {".git", "__pycache__", ".venv", "node_modules", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


class BadPath(ValueError):
    pass


class TooLarge(Exception):
    pass


def inside(root: Path, path: str) -> Path:
    """The place that a relative path names, if it is in the tree, outside .git, and reached through no link."""
    parts = PurePosixPath(path).parts
    if not parts or parts[0].startswith("/") or "\0" in path or {"..", ".git"} & {part.lower() for part in parts}:
        raise BadPath(f"{path!r} is not a path inside the repository")
    if len(path) > 1000 or any(len(os.fsencode(part)) > 255 for part in parts):
        raise BadPath(f"{path[:80]!r} is too long for a path")
    place = root.resolve().joinpath(*parts)
    if place.is_symlink() or os.path.realpath(place) != str(place):
        raise BadPath(f"{path!r} is, or lies behind, a symbolic link")
    return place


def source_files(root: Path) -> Iterator[str]:
    """Regular files only, in order, without what tools leave behind."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - _NOT_SOURCE)
        files = (Path(folder, name) for name in sorted(set(names) - _NOT_SOURCE))
        yield from (file.relative_to(root).as_posix() for file in files if not file.is_symlink() and file.is_file())


def snapshot(root: Path) -> dict[str, bytes]:
    hashes = {}
    for path in source_files(root):
        with (root / path).open("rb") as file:
            hashes[path] = hashlib.file_digest(file, "sha256").digest()
    return hashes


def changes_since(before: Mapping[str, bytes], root: Path) -> dict[str, bytes | None]:
    """The files are compared without git, which would obey a .git/config that the fixer wrote."""
    after = snapshot(root)
    changed = [path for path in after if after[path] != before.get(path)]
    if sum((root / path).stat().st_size for path in changed) > MAX_REVISION_BYTES:
        raise TooLarge(f"the changed files are larger than the limit of {MAX_REVISION_BYTES // 2**20} MiB")
    deleted: dict[str, bytes | None] = {path: None for path in before if path not in after}
    return deleted | {path: (root / path).read_bytes() for path in changed}


def write_files(root: Path, files: Mapping[str, bytes | None]) -> None:
    """A file whose content is None is deleted."""
    for path, content in files.items():
        place = inside(root, path)
        if place.is_dir():
            shutil.rmtree(place)
        if content is None:
            place.unlink(missing_ok=True)
        else:
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(content)


def copy_entry(source: Path, target: Path) -> None:
    """Links stay links. Pipes and sockets are left out."""
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True, copy_function=lambda old, new: copy_entry(Path(old), Path(new)))
    elif source.is_symlink() or source.is_file():
        shutil.copy2(source, target, follow_symlinks=False)
