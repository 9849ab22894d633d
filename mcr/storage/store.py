"""Records under their addresses, in the workspace's SQLite file. Each write is committed at once."""

import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar

from filelock import FileLock

from mcr.errors import McrError
from mcr.records.base import Record
from mcr.storage.migrations import STEPS, STORE_FORMAT

R = TypeVar("R", bound=Record)


class Table(Generic[R]):
    """Safe to share between threads, and to open in several processes of one machine."""

    def __init__(self, database: Path, name: str, model: type[R]) -> None:
        database.parent.mkdir(parents=True, exist_ok=True)
        self._name, self._model, self._lock = name, model, threading.Lock()
        self._connection = sqlite3.connect(database, timeout=60, isolation_level=None, check_same_thread=False)
        # SQLite does not wait its turn when it switches a new file to WAL.
        with FileLock(database.with_name(".locks") / database.name):
            [(version,)] = self._run("PRAGMA user_version")
            if version > STORE_FORMAT:
                raise McrError(f"{database}: format {version} was written by a newer mcr; upgrade mcr")
            if not version:
                self._run("PRAGMA journal_mode = WAL")
                self._run(f"PRAGMA user_version = {STORE_FORMAT}")
            elif version < STORE_FORMAT:
                self._migrate(version)
            self._run("PRAGMA synchronous = NORMAL")
            self._run(f"CREATE TABLE IF NOT EXISTS {name} (key TEXT PRIMARY KEY, record TEXT NOT NULL)")

    def _migrate(self, version: int) -> None:
        """In one transaction, so that an interruption leaves the store as it was."""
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

    def delete(self, address: str) -> None:
        self._run(f"DELETE FROM {self._name} WHERE key = ?", address)

    def items(self, prefix: str = "") -> Iterator[tuple[str, R]]:
        """In the order of their addresses, a page at a time."""
        query = f"SELECT key, record FROM {self._name} WHERE key >= ? AND key < ? ORDER BY key LIMIT 200"
        start = prefix
        while page := self._run(query, start, prefix + "\U0010ffff"):
            yield from ((address, self._model.model_validate_json(record)) for address, record in page)
            start = page[-1][0] + "\x01"

    def values(self, prefix: str = "") -> Iterator[R]:
        return (record for _, record in self.items(prefix))

    def __del__(self) -> None:
        if hasattr(self, "_connection"):
            self._connection.close()
