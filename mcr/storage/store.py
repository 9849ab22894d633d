"""Records under their addresses, in the workspace's SQLite file. Each write is committed at once."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, TypeVar

from filelock import FileLock

from mcr.errors import McrError
from mcr.records.base import Record
from mcr.storage.migrations import STEPS, STORE_FORMAT

R = TypeVar("R", bound=Record)

# This table names the tables that mcr has deleted from, since their being empty is no sign of a loss.
NOTES = "store_notes"


class Table(Generic[R]):
    """Safe to share between threads, and to open in several processes of one machine."""

    def __init__(self, database: Path, name: str, model: type[R]) -> None:
        database.parent.mkdir(parents=True, exist_ok=True)
        self._name, self._model, self._lock = name, model, threading.Lock()
        self._connection = sqlite3.connect(database, timeout=60, isolation_level=None, check_same_thread=False)
        # SQLite does not wait its turn when it switches a new file to WAL.
        with FileLock(database.with_name(".locks") / database.name):
            [(version,)] = self._run("PRAGMA user_version")
            _refuse_newer(database, version)
            if not version:
                self._run("PRAGMA journal_mode = WAL")
                self._run(f"PRAGMA user_version = {STORE_FORMAT}")
            elif version < STORE_FORMAT:
                self._migrate(version)
            self._run("PRAGMA synchronous = NORMAL")
            self._run(f"CREATE TABLE IF NOT EXISTS {name} (key TEXT PRIMARY KEY, record TEXT NOT NULL)")

    def _migrate(self, version: int) -> None:
        """The migration is one transaction, so that an interruption leaves the store as it was."""
        with self._connection:
            self._run("BEGIN IMMEDIATE")
            for step in STEPS[version - 1 :]:
                step(self._connection)
            self._run(f"PRAGMA user_version = {STORE_FORMAT}")
        self._run("VACUUM")  # The file's free pages may still hold what a step took out, such as an API key.
        self._run("PRAGMA wal_checkpoint(TRUNCATE)")

    def _run(self, statement: str, *values: str) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def get(self, address: str) -> R | None:
        found = self._run(f"SELECT record FROM {self._name} WHERE key = ?", address)
        return self._model.model_validate_json(found[0][0]) if found else None

    def put(self, address: str, record: R) -> None:
        self._run(f"INSERT OR REPLACE INTO {self._name} VALUES (?, ?)", address, record.to_json())

    def is_empty(self) -> bool:
        return not self._run(f"SELECT 1 FROM {self._name} LIMIT 1")

    def delete(self, address: str) -> None:
        self._run(f"CREATE TABLE IF NOT EXISTS {NOTES} (key TEXT PRIMARY KEY, record TEXT NOT NULL)")
        self._run(f"INSERT OR IGNORE INTO {NOTES} VALUES (?, '{{}}')", self._name)
        self._run(f"DELETE FROM {self._name} WHERE key = ?", address)

    def items(self, prefix: str = "") -> Iterator[tuple[str, R]]:
        """Records come in the order of their addresses, a page at a time."""
        query = f"SELECT key, record FROM {self._name} WHERE key >= ? AND key < ? ORDER BY key LIMIT 200"
        start = prefix
        while page := self._run(query, start, prefix + "\U0010ffff"):
            yield from ((address, self._model.model_validate_json(record)) for address, record in page)
            start = page[-1][0] + "\x01"

    def values(self, prefix: str = "") -> Iterator[R]:
        return (record for _, record in self.items(prefix))

    def totals(self, by: Sequence[str], summed: Sequence[str]) -> list[Any]:
        """For each value of the fields `by`: those values, a count, and each summed field's total and count."""
        groups, numbers = ([f"json_extract(record, '$.{field}')" for field in fields] for fields in (by, summed))
        names = [f"field{place}" for place in range(len(groups) + len(numbers))]
        grouped = ", ".join(names[: len(by)])
        columns = ", ".join([grouped, "count(*)", *(f"total({name}), count({name})" for name in names[len(by) :])])
        # The LIMIT keeps the inner query apart, so that SQLite sorts these fields and not whole records.
        fields = f"fields({', '.join(names)}) AS (SELECT {', '.join(groups + numbers)} FROM {self._name} LIMIT -1)"
        return self._run(f"WITH {fields} SELECT {columns} FROM fields GROUP BY {grouped} ORDER BY {grouped}")

    def __del__(self) -> None:
        if hasattr(self, "_connection"):
            self._connection.close()


class ReadOnlyTable(Table[R]):
    def __init__(self, database: Path, name: str, model: type[R]) -> None:
        self._name, self._model, self._lock = name, model, threading.Lock()
        self._connection = _connect_to_read(database)
        if not self._run("SELECT 1 FROM sqlite_master WHERE name = ?", name):
            self._run(f"CREATE TEMP TABLE {name} (key TEXT PRIMARY KEY, record TEXT NOT NULL)")

    def put(self, address: str, record: R) -> None:
        """What a reader works out on its way is not kept."""


def _connect_to_read(database: Path) -> sqlite3.Connection:
    """With no log beside it nobody is writing, and SQLite must be told so or it would leave a log of its own."""
    mode = "mode=ro" if database.with_name(f"{database.name}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{database.resolve().as_uri()}?{mode}", uri=True, timeout=60, isolation_level=None)


@contextmanager
def in_todays_format(database: Path) -> Iterator[Path]:
    """The store itself, or a migrated copy if an earlier release wrote it, or an empty one if there is none."""
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, database.name)
        if database.is_file():
            with closing(_connect_to_read(database)) as original:
                [(version,)] = original.execute("PRAGMA user_version")
                _refuse_newer(database, version)
                if version < STORE_FORMAT:
                    with closing(sqlite3.connect(copy)) as target:
                        original.backup(target)
        if database.is_file() and not copy.exists():
            yield database
        else:
            Table(copy, "runs", Record)  # Opening a table migrates the store.
            yield copy


def _refuse_newer(database: Path, version: int) -> None:
    if version > STORE_FORMAT:
        raise McrError(f"{database}: format {version} was written by a newer mcr; upgrade mcr")
