"""Where things are in a workspace."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from filelock import FileLock, Timeout

from mcr.storage.files import folder_name as folder_name
from mcr.storage.store import R, ReadOnlyTable, Table, in_todays_format

UNSANDBOXED = "@unsandboxed"  # It ends the name of such a run, so that it shows wherever the run does.

log = logging.getLogger(__name__)

_IGNORE_HEADING = "# Written by mcr: a workspace holds answer keys and private code. To commit a file, use git add -f."
_OWN_ENTRIES = (
    *(".locks/", "crawled/", "dataset/", "environments/", "filtered/", "generated_results/", "mined/", "mirrors/"),
    *("logs/", "oracles/", "prefect/", "prompts/", "sample/", "selected/", "copies/", "releases/"),
    *("report.html", "report.md", "scores.json", "report*.csv", "report*.parquet", "store.sqlite*"),
)


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def crawled(self) -> Path:
        return self.root / "crawled"

    def pull_file(self, repo: str, number: int) -> Path:
        return self.crawled / folder_name(repo) / f"{number}.json"

    def pull_files(self) -> list[Path]:
        """The files are ordered by repository, then number."""
        paths = (path for path in self.crawled.glob("*/*.json") if path.stem.isdecimal())
        return sorted(paths, key=lambda path: (path.parent.name, int(path.stem)))

    def skipped_file(self, source: str) -> Path:
        """The rejections of a source's pull requests that never became a record."""
        return self.crawled / folder_name(source) / "skipped.jsonl"

    def unfinished_file(self, source: str) -> Path:
        """It names the source, and is there from the start of a crawl until all its pull requests are stored."""
        return self.crawled / f"{folder_name(source.lower())}.unfinished"

    def unfinished_crawls(self) -> list[str]:
        return sorted(path.read_text(encoding="utf-8").strip() for path in self.crawled.glob("*.unfinished"))

    def filtered_file(self, language: str) -> Path:
        return self.root / "filtered" / language / "filtered_prs.jsonl"

    @property
    def rejected_file(self) -> Path:
        return self.root / "filtered" / "rejected.jsonl"

    @property
    def funnel_file(self) -> Path:
        return self.root / "filtered" / "funnel.json"

    @property
    def datasets(self) -> Path:
        return self.root / "dataset"

    @property
    def removals_file(self) -> Path:
        return self.root / "removed.jsonl"

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    def prompts_file(self, language: str) -> Path:
        return self.root / "prompts" / f"{language}_prompts.jsonl"

    def responses_folder(self, reviewer: str) -> Path:
        return self.root / "generated_results" / folder_name(reviewer.removesuffix(UNSANDBOXED))

    def responses_file(self, reviewer: str, language: str) -> Path:
        return self.responses_folder(reviewer) / language / f"{language}_responses.jsonl"

    @property
    def prefect(self) -> Path:
        return self.root / "prefect"

    @property
    def exists(self) -> bool:
        return (self.root / "store.sqlite").is_file() or (self.root / ".locks").is_dir()

    def owns(self, path: Path) -> bool:
        """Did mcr write it? A workspace may also hold the user's own files."""
        if not path.is_relative_to(self.root):
            return False
        first = path.relative_to(self.root).parts[0]
        return any(fnmatch(first, entry.rstrip("/")) for entry in (*_OWN_ENTRIES, ".*.partial"))

    def hide_from_git(self) -> None:
        """Where the workspace is also the user's own folder, only mcr's entries are hidden."""
        path = self.root / ".gitignore"
        before = path.read_bytes() if path.is_file() else b""
        if _IGNORE_HEADING.encode() in before or path.is_symlink():
            return
        is_shared = before or (self.root / ".git").exists() or Path.cwd().is_relative_to(self.root.resolve())
        lines = [_IGNORE_HEADING, *([f"/{entry}" for entry in _OWN_ENTRIES] if is_shared else ["*"]), ""]
        self.root.mkdir(parents=True, exist_ok=True)
        if os.access(self.root, os.W_OK):  # A read-only workspace can still be read.
            with path.open("a", encoding="utf-8") as file:
                file.write("\n".join(["", *lines] if before else lines))

    def table(self, name: str, model: type[R]) -> Table[R]:
        self.hide_from_git()
        return Table(self.root / "store.sqlite", name, model)

    @contextmanager
    def read_only(self) -> Iterator["Workspace"]:
        """The same workspace, with tables that leave it as it is."""
        with in_todays_format(self.root / "store.sqlite") as database:
            yield _ReadOnlyWorkspace(self.root, database)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Take turns with other processes. A thread that holds the lock may take it again."""
        self.hide_from_git()
        lock = FileLock(self.root.resolve() / ".locks" / name, is_singleton=True)
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.warning("Waiting for another %s in %s to finish.", name, self.root)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def locks(self, work: str, names: Iterable[str]) -> Iterator[None]:
        """One lock for each name. They are taken in order, so that two commands never wait for each other."""
        with ExitStack() as held:
            for name in sorted(map(folder_name, names)):
                held.enter_context(self.lock(f"{work} {name}"))
            yield


@dataclass(frozen=True)
class _ReadOnlyWorkspace(Workspace):
    database: Path

    def table(self, name: str, model: type[R]) -> Table[R]:
        return ReadOnlyTable(self.database, name, model)
