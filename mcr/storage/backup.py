"""A second copy of the store, from which a lost or emptied one gets back all that was paid for or typed in."""

import logging
import sqlite3
from contextlib import closing

from mcr.records.base import Record
from mcr.storage.store import NOTES
from mcr.storage.workspace import Workspace

log = logging.getLogger(__name__)


class Backup:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._store = workspace, workspace.root / "store.sqlite"
        self.path = workspace.root / "copies" / "store.db"

    def is_needed(self) -> bool:
        """Has the store lost a whole table, from which mcr never deleted anything? This writes nothing."""
        if not (copied := self._copied_tables()):
            return False
        with self._workspace.read_only() as workspace:
            shrunk = {name for name, _ in workspace.table(NOTES, Record).items()}
            return any(workspace.table(name, Record).is_empty() for name in copied.keys() - shrunk)

    def restore(self) -> None:
        """Records that were stored since the loss stay."""
        if not self.is_needed():
            return
        with self._workspace.lock("backup"):
            for name in (names := self._copied_tables()):
                self._workspace.table(name, Record)
            with closing(sqlite3.connect(self._store, timeout=60)) as store, store:
                store.execute("ATTACH ? AS copied", (str(self.path),))
                for name in names:
                    store.execute(f'INSERT OR IGNORE INTO main."{name}" SELECT * FROM copied."{name}" ORDER BY rowid')
        log.warning("%s was lost or emptied, and is restored from %s.", self._store, self.path)

    def save(self) -> None:
        """Copy the store if it has changed. A store that has lost records never replaces the copy."""
        if not self._store.is_file() or self.is_needed():
            return
        if not (notes := self._workspace.table(NOTES, Record)).get("was copied"):
            notes.put("was copied", Record())  # Only a new store lacks this, whatever else it has gained.
        partial = self.path.with_name(".store.partial")
        with self._workspace.lock("backup"), closing(sqlite3.connect(self._store, timeout=60)) as store:
            if _tables(store) == self._copied_tables():
                return
            try:
                self.path.parent.mkdir(exist_ok=True)
                partial.unlink(missing_ok=True)
                with closing(sqlite3.connect(partial)) as copy:
                    store.backup(copy)
                    copy.execute("PRAGMA journal_mode = DELETE")  # This way, reading the copy leaves no log beside it.
                partial.replace(self.path)
            except (OSError, sqlite3.OperationalError) as error:
                partial.unlink(missing_ok=True)
                log.warning("The work is stored, but %s could not be written: %s", self.path, error)

    def _copied_tables(self) -> dict[str, tuple[int, int]]:
        """Returns no tables where the copy is missing or damaged."""
        try:
            with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?immutable=1&mode=ro", uri=True)) as copy:
                return _tables(copy)
        except sqlite3.DatabaseError:
            return {}


def _tables(database: sqlite3.Connection) -> dict[str, tuple[int, int]]:
    """Returns each table that has rows, with its count and its last row number. Any write changes one of the two."""
    names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    sizes = {name: database.execute(f'SELECT count(*), max(rowid) FROM "{name}"').fetchone() for name in names}
    return {name: size for name, size in sizes.items() if size[0] and name.isidentifier()}
