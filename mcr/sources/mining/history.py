"""A local repository's commits and their diffs, read many at a time."""

import logging
import os
import re
import shutil
import tempfile
import uuid
import weakref
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from mcr.changes.syntax import Syntax
from mcr.errors import McrError
from mcr.programs.git import borrow_objects, git, lacks_objects
from mcr.sources.mining.changes import FileChange, Version, file_changes
from mcr.storage.files import read_text

IGNORE_FILE = ".git-blame-ignore-revs"
_BATCH = 200
_LAST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_WORKERS = min(os.cpu_count() or 1, 4)
_END = "#end"  # Diff-tree echoes a line that names no commit, and no line of a diff starts like this.
_DIFF = ("diff-tree", "--stdin", "--no-commit-id", "--root", "-r", "-p", "-M", "-c", "--combined-all-paths")

log = logging.getLogger(__name__)


class GitCommit(NamedTuple):
    sha: str
    parents: tuple[str, ...]
    time: datetime
    message: str
    depth: int  # This is 0 for HEAD, and more than any of its children's.

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0].strip()

    @property
    def body(self) -> str:
        return self.message.partition("\n")[2].strip()

    @property
    def is_merge(self) -> bool:
        return len(self.parents) > 1

    def is_before(self, day: date | None) -> bool:
        return bool(day and self.time.date() < day)


class GitHistory:
    """All that HEAD reaches. The repository may be bare, and is never written to."""

    def __init__(self, path: Path) -> None:
        self.root = _root(path)
        self.head = _head(self.root)
        # Attributes, grafts and config change git's diffs and parents, and differ from one clone to the next.
        self._view = Path(tempfile.mkdtemp(prefix="history-"))
        weakref.finalize(self, shutil.rmtree, self._view, ignore_errors=True)
        borrow_objects(self.root, self._view, bare=True)
        self.commits = {commit.sha: commit for commit in self._read_commits()}  # Children come before their parents.
        self.unreadable: set[str] = set()  # These are the unreadable commits met so far. Their diffs come out empty.
        self._sorted = sorted(self.commits)
        self.syntax = lru_cache(maxsize=16)(self._syntax)  # A formatter's commit is asked about many lines of a file.

    def git(self, *arguments: str, input: str | None = None) -> str:
        """Run in a repository of our own that has the same objects, but no refs."""
        try:
            return git(self._view, *arguments, input=input)
        except McrError as error:
            raise McrError(str(error).replace(str(self._view), str(self.root))) from None

    def resolve(self, name: str) -> GitCommit | None:
        """The one commit whose sha starts with these seven or more digits."""
        start = bisect_left(self._sorted, name.lower())
        found = [sha for sha in self._sorted[start : start + 2] if len(name) >= 7 and sha.startswith(name.lower())]
        return self.commits[found[0]] if len(found) == 1 else None

    @cached_property
    def ignored(self) -> frozenset[str]:
        """The commits that the project has declared to be mere reformatting."""
        commits = []
        for number, line in enumerate(self._ignore_file().splitlines(), 1):
            name = line.partition("#")[0].strip()
            if name and not re.fullmatch(r"[0-9a-fA-F]{7,64}", name):
                raise McrError(f"{self.root / IGNORE_FILE}:{number}: not a commit's sha; give one sha a line")
            commits.append(self.resolve(name))
        return frozenset(commit.sha for commit in commits if commit)

    def changes(self, sha: str, context: str) -> list[FileChange]:
        [(_, diff)] = self._diff_batch([sha], [context])
        return file_changes(diff)

    def diffs(self, shas: Iterable[str], *options: str, ahead: int = _WORKERS) -> Iterator[tuple[str, str]]:
        """Each commit with its diff, in the order given. Git starts at once, and works some batches `ahead`."""
        remaining, pool = iter(shas), ThreadPoolExecutor(_WORKERS)
        batches = iter(lambda: list(islice(remaining, _BATCH)), [])
        started = (pool.submit(self._diff_batch, batch, options) for batch in batches)
        waiting = deque(islice(started, ahead))

        def results() -> Iterator[tuple[str, str]]:
            try:
                while waiting:
                    waiting.extend(islice(started, 1))
                    yield from waiting.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)

        return results()

    def texts(self, blobs: Iterable[str | None]) -> dict[str | None, str]:
        """The content of each blob that exists."""
        boundary, request = uuid.uuid4().hex, "".join(f"{blob}\n" for blob in set(blobs) if blob and blob.strip("0"))
        output = self.git("cat-file", f"--batch={boundary} %(objectname) ", input=request)
        parts = (part.partition(" \n") for part in output.split(f"{boundary} ")[1:])
        return {blob: text.removesuffix("\n") for blob, _, text in parts}

    def _syntax(self, version: Version) -> Syntax:
        return Syntax(version.path or "", self.texts([version.blob]).get(version.blob, ""))

    def _ignore_file(self) -> str:
        """Reads the file from the work tree, or else from HEAD. The text is empty where neither has it."""
        if (self.root / IGNORE_FILE).is_file():
            return read_text(self.root / IGNORE_FILE, errors="replace")
        entry = self.git("ls-tree", self.head, "--", IGNORE_FILE).split()
        return self.git("cat-file", "blob", entry[2]).removeprefix("\ufeff") if entry[1:2] == ["blob"] else ""

    def _read_commits(self) -> Iterator[GitCommit]:
        fields = self.git("rev-list", "--topo-order", "--format=%x00%H %P%x00%ct%x00%B", self.head)
        parts = f"{fields}commit ".split("\0")[1:]
        for depth, (names, time, message) in enumerate(zip(parts[::3], parts[1::3], parts[2::3], strict=True)):
            sha, *parents = names.split()
            text = message.rpartition("\ncommit ")[0].replace("\r\n", "\n").strip()
            seconds = int(time) if time and int(time) < _LAST_TIME else 0  # Git stores any number, or none.
            yield GitCommit(sha, tuple(parents), datetime.fromtimestamp(seconds, UTC), text, depth)

    def _diff_batch(self, shas: list[str], options: Sequence[str]) -> list[tuple[str, str]]:
        # Told its parents, git gives the same answer when a batch holds a commit twice.
        request = "".join(f"{' '.join((sha, *self.commits[sha].parents))}\n{_END}\n" for sha in shas)
        try:
            output = self.git(*_DIFF, *options, input=request)
        except McrError as error:
            if "unable to read" not in str(error):
                raise
            if half := len(shas) // 2:
                return self._diff_batch(shas[:half], options) + self._diff_batch(shas[half:], options)
            if shas[0] not in self.unreadable:
                log.warning("Commit %s cannot be read, and is left out: %s", shas[0][:12], error)
            self.unreadable.add(shas[0])
            return [(shas[0], "")]
        diffs = f"\n{output}".split(f"\n{_END}")[:-1]
        return [(sha, f"{diff[1:]}\n" if diff else "") for sha, diff in zip(shas, diffs, strict=True)]


def _root(path: Path) -> Path:
    if not path.is_dir():
        raise McrError(f"{path}: no such folder; give the path of a local git repository")
    asked = ("--is-shallow-repository", "--is-inside-work-tree", "--absolute-git-dir")
    shallow, in_work_tree, folder = git(path, "rev-parse", *asked).splitlines()
    if shallow == "true":
        raise McrError(
            f"{path} is a shallow clone, so old lines would be blamed on the wrong commit; "
            "run `git fetch --unshallow` there first"
        )
    if in_work_tree == "true":
        return Path(git(path, "rev-parse", "--show-toplevel").removesuffix("\n"))
    return Path(folder).parent if Path(folder).name == ".git" else Path(folder)


def _head(root: Path) -> str:
    if not (head := git(root, "rev-list", "--max-count=1", "--ignore-missing", "HEAD", "--").strip()):
        raise McrError(f"{root}: HEAD has no commits; check out the branch to mine")
    partial = re.search(r"^(remote\..*\.promisor=true|extensions\.partialclone=)", git(root, "config", "--list"), re.M)
    if partial and lacks_objects(root, head):
        raise McrError(f"{root} is a partial clone and lacks old files; clone it again without --filter")
    return head
