"""Finding a benchmark's files."""

from pathlib import Path

from mcr.errors import McrError


def find_files(path: Path, *patterns: str) -> list[Path]:
    """Returns the path if it is a file, or else the matches of the first pattern that has any."""
    if not path.exists():
        raise McrError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    for pattern in patterns:
        if found := sorted(file for file in path.glob(pattern) if not file.name.startswith(".")):
            return found
    raise McrError(f"{path} holds no {patterns[0]}; give the benchmark's folder or one of its files")
