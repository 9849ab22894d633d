"""What was removed for good, so that it stays out. Only hashes are kept, since the names were to go too."""

import re
from collections.abc import Iterable
from datetime import date

from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.hashing import digest
from mcr.storage.files import read_records, write_records
from mcr.storage.workspace import Workspace


class Removal(Record):
    format_version: FormatVersion = FORMAT_VERSION
    id: str
    date: date
    marks: tuple[str, ...]


def plain_name(name: str) -> str:
    """`owner/name#12` or `owner/name` in lower case, also where a task id spells it as `owner__name-12`."""
    return re.sub(r"^([^/]+?)__([^/]+)-(\d+)$", r"\1/\2#\3", name).lower()


def name_mark(name: str) -> str:
    return digest("name", plain_name(name))


def id_mark(repo_id: int, number: int | None = None) -> str:
    return digest("id", repo_id, number)


def head_mark(number: int, head_sha: str, *, whole_repository: bool = False) -> str:
    """Returns a mark that identifies a pull request, or the repository that it is in, under any later name."""
    return digest("head", number, head_sha, whole_repository)


def commit_mark(sha: str) -> str:
    return digest("commit", sha)


class Removals:
    def __init__(self, workspace: Workspace) -> None:
        self._path = workspace.removals_file
        self.all = list(read_records(self._path, Removal)) if self._path.exists() else []
        self._marks = {mark for removal in self.all for mark in removal.marks}

    def has(self, *marks: str) -> bool:
        return not self._marks.isdisjoint(marks)

    def has_repository(self, name: str, repo_id: int | None = None) -> bool:
        return bool(self._marks) and self.has(name_mark(name), *([] if repo_id is None else [id_mark(repo_id)]))

    def has_pull(self, pr: str, repo_id: int | None = None, head_sha: str | None = None) -> bool:
        if not self._marks:
            return False
        repo, _, number = plain_name(pr).partition("#")
        marks = [name_mark(pr)]
        if number.isdecimal():
            marks += [id_mark(repo_id, int(number))] if repo_id is not None else []
            marks += [head_mark(int(number), head_sha)] if head_sha else []
        return self.has(*marks) or self.has_repository(repo, repo_id)

    def add(self, removal: Removal) -> None:
        self.all = [*(each for each in self.all if each.id != removal.id), removal]
        self._marks.update(removal.marks)
        write_records(self._path, self.all)

    def holding(self, marks: Iterable[str]) -> Removal | None:
        """The earlier removal of all these, which an interruption may have left unfinished."""
        wanted = set(marks)
        return next((removal for removal in self.all if wanted <= set(removal.marks)), None)
