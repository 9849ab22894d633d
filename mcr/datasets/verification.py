"""A published version never changes, so its files are held against its manifest and put back where they differ."""

import logging
from collections.abc import Iterable
from pathlib import Path

from mcr.datasets.manifest import Manifest, describe, file_hash
from mcr.errors import McrError
from mcr.storage.files import copy_text

log = logging.getLogger(__name__)


def damaged_files(folder: Path, manifest: Manifest) -> dict[str, str]:
    """What happened to each language's file that no longer holds the published rows."""
    paths = {language: folder / f"{language}.jsonl" for language in manifest.files}
    return {
        language: f"{path} was {'edited' if path.exists() else 'deleted'}"
        for language, path in paths.items()
        if not _is_intact(path, manifest)
    }


def intact_copy(language: str, manifest: Manifest, folders: Iterable[Path]) -> Path | None:
    paths = (folder / f"{language}.jsonl" for folder in folders)
    return next((path for path in paths if _is_intact(path, manifest)), None)


def restore(folder: Path, manifest: Manifest, others: list[Path]) -> dict[str, str]:
    """Mend the version from the files in other folders. Returns the damage that remains."""
    remaining = {}
    for language, damage in damaged_files(folder, manifest).items():
        if not (copy := intact_copy(language, manifest, others)):
            remaining[language] = damage
            continue
        path, kept = folder / copy.name, ""
        if path.exists():
            edited = path.replace(path.with_name(f"{path.name}.edited-{file_hash(path)[:8]}"))
            kept = f" The edited file is now {edited}."
        copy_text(copy, path)
        log.warning("%s, and is restored because a published version never changes.%s", damage, kept)
    return remaining


def _is_intact(path: Path, manifest: Manifest) -> bool:
    """A file that was only saved another way, as git does with line endings, holds the same rows."""
    if not path.is_file():
        return False
    if file_hash(path) == manifest.files[path.stem]:
        return True
    try:
        found = describe([path]).pulls
    except McrError:
        return False
    return found == {pr: entry for pr, entry in manifest.pulls.items() if entry.language == path.stem}
