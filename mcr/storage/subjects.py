"""Which pull request a record is about, where its address is only a hash. A removal finds the record by this."""

from collections.abc import Iterator

from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.storage.workspace import Workspace

TABLE = "subjects"


class _Noted(Record):
    pass


def subject_hash(subject: str) -> str:
    """A subject is the name of a pull request, or the id of one of its tasks."""
    return digest("subject", subject)[:16]


class Subjects:
    def __init__(self, workspace: Workspace) -> None:
        self._table = workspace.table(TABLE, _Noted)

    def note(self, subject: str, address: str) -> None:
        if not self._table.get(noted := f"{subject_hash(subject)}/{address}"):
            self._table.put(noted, _Noted())

    def all(self) -> Iterator[tuple[str, str]]:
        """Yields (the subject's hash, address)."""
        return (noted.partition("/")[::2] for noted, _ in self._table.items())
