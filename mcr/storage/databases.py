"""Reaching every table of an SQLite file, to take something out of the store or out of Prefect's database."""

import sqlite3
from pathlib import Path


def table_names(database: sqlite3.Connection) -> list[str]:
    return [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]


def connect_to_prefect(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=60, isolation_level=None)
    # Prefect's tables name these functions, so SQLite cannot copy them unless both exist.
    for function in ("GEN_RANDOM_UUID", "now"):
        database.create_function(function, 0, str)
    return database
