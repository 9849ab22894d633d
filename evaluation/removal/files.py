"""Finds the files that hold what is removed, except datasets and releases.

A file of rows loses those rows, and any other file is deleted.
"""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from mcr.evaluation.removal.records import Records, wipe_free_pages
from mcr.evaluation.removal.target import Target, candidate_files
from mcr.models.batch.files import REQUESTS_SUFFIX
from mcr.models.cost.dry_run import COPY_PREFIX
from mcr.storage.databases import connect_to_prefect, table_names
from mcr.storage.files import atomic_write, folder_name
from mcr.storage.workspace import Workspace

_REPORTS = re.compile(r"report\.(html|md)|report.*\.(csv|parquet)|scores\.json")
_PREFECT_TEXTS = ("artifact", "artifact_collection", "log", "events")


@dataclass
class Files:
    """`plan` fills the lists, and `erase` acts on them."""

    workspace: Workspace
    target: Target
    records: Records
    deleted: list[Path] = field(default_factory=list)
    shortened: list[Path] = field(default_factory=list)
    left: list[Path] = field(default_factory=list)  # These are the user's own files that name the target.

    def plan(self, batch_places: Iterable[Path]) -> None:
        root = self.workspace.root
        # A clone holds every pull request, so it is deleted and later made again.
        for repo in self.target.homes | self.target.repos:
            self.deleted += root.glob(f"mirrors/{folder_name(repo.lower())}.git")
            self.deleted += root.glob(f"environments/{folder_name(repo)}-{'[0-9a-f]' * 12}")
        folders = {folder_name(repo) for repo in self.target.repos}
        self.deleted += (path for path in self.workspace.crawled.glob("*/") if path.name.lower() in folders)
        self.deleted += candidate_files(self.workspace, self.target)
        if self.target.pulls:  # An interrupted command leaves these behind.
            self.deleted += (*root.glob(f"{COPY_PREFIX}*"), *root.glob("dataset/.staging"))
        outside = (path for place in batch_places for path in (place, *place.glob("*.jsonl")) if path.is_file())
        for path in dict.fromkeys((*self._walk(), *(it for it in outside if not _is_in(it, root)))):
            if path not in self.deleted:
                self._plan_file(path)

    def _walk(self) -> Iterator[Path]:
        root = self.workspace.root
        apart = {root / "mirrors", root / "environments", *self.deleted}
        for parent, folders, names in os.walk(root):
            folders[:] = sorted(name for name in folders if name[0] != "." and Path(parent, name) not in apart)
            paths = (Path(parent, name) for name in sorted(names) if not re.search(r"\.(sqlite|db)(-\w+)?$", name))
            yield from (path for path in paths if path.is_file() and not path.is_symlink())

    def _plan_file(self, path: Path) -> None:
        workspace, target = self.workspace, self.target
        is_own, is_rows = workspace.owns(path), ".jsonl" in path.name or path.name == "server.log"
        is_published = _is_in(path, workspace.datasets) or _is_in(path, workspace.releases)
        if is_own and path.suffix == ".partial":
            self.deleted += [path] if target.pulls else []
        elif is_published and ".edited-" not in path.name:
            return
        elif is_rows and (is_own or _is_batch_file(path)):
            self.shortened += [path] if any(self._goes(path, line) for line in _lines(path)) else []
        elif path.stem.isdecimal() and "__" in path.parent.name:  # The file holds one crawled or saved pull request.
            if target.has(f"{path.parent.name.replace('__', '/', 1)}#{path.stem}"):
                (self.deleted if is_own else self.left).append(path)
        elif target.task_ids and _is_report(path, is_own):
            self.deleted.append(path)
        elif self._is_log(path) or any(map(target.mention.search, _lines(path))):
            (self.deleted if is_own else self.left).append(path)

    def _is_log(self, path: Path) -> bool:
        name = re.sub(r"(\.\d+)?\.log$", "", path.name)
        return path.suffix == ".log" and name in map(folder_name, self.target.task_ids)

    def _goes(self, path: Path, line: str) -> bool:
        """A row of another pull request may mention the target, so a row is removed only if it belongs to the
        target.
        """
        target, records = self.target, self.records
        try:
            row = json.loads(line)
        except ValueError:
            row = None
        if not isinstance(row, dict):
            return bool(target.mention.search(line))
        if address := str(row.get("custom_id") or row.get("address") or ""):
            # Requests can be written again for free, so any that may be the target's is deleted.
            is_unknown = path.name.endswith(REQUESTS_SUFFIX) and bool(target.pulls) and address not in records.others
            stored = (records.theirs, records.addresses["replies"], records.addresses["reviews"])
            return is_unknown or any(address in each for each in stored)
        pr = row.get("pr") or f"{row.get('repo')}#{row.get('pr_number')}"
        return (
            target.has(str(pr))
            or str(row.get("task_id")) in target.task_ids
            or str(row.get("head_sha") if "fix_sha" in row else "") in target.shas
        )

    def erase(self) -> None:
        for path in self.shortened:
            with atomic_write(path) as file:
                kept = (line for line in _lines(path) if not self._goes(path, line))
                file.buffer.writelines(line.encode(errors="surrogateescape") for line in kept)
        for path in sorted(self.deleted, key=lambda path: _is_in(path, self.workspace.crawled)):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def _is_in(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", errors="surrogateescape", newline="\n") as file:
        yield from file


def _is_batch_file(path: Path) -> bool:
    return any('"custom_id"' in line for line in _lines(path))


def _is_report(path: Path, is_own: bool) -> bool:
    """A page holds its pull requests compressed, where no search finds them."""
    if is_own and _REPORTS.fullmatch(path.name):
        return True
    return path.suffix in (".html", ".htm") and any('id="listing"' in line for line in _lines(path))


def erase_from_prefect(workspace: Workspace, target: Target) -> None:
    """Deletes the summaries and log lines that name the target.

    Elsewhere, as in a run's parameters, only the name is erased.
    """
    if not (path := workspace.prefect / "prefect.db").is_file():
        return
    with closing(connect_to_prefect(path)) as database:
        database.create_function("names", 1, lambda it: isinstance(it, str) and bool(target.mention.search(it)))
        database.create_function("unnamed", 1, lambda text: target.mention.sub("[removed]", text))
        database.execute("PRAGMA secure_delete = ON")
        for table in table_names(database):
            for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,)).fetchall():
                change = f'UPDATE OR REPLACE "{table}" SET "{column}" = unnamed("{column}")'
                action = f'DELETE FROM "{table}"' if table in _PREFECT_TEXTS else change
                database.execute(f'{action} WHERE names("{column}")')
        wipe_free_pages(database, path)
