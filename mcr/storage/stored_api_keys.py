"""Format 1 named a run or fixer after its whole command, API key included. This takes the API keys out."""

import html
import json
import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from mcr.records.hashing import digest
from mcr.records.reviews import Finding
from mcr.storage.databases import connect_to_prefect, table_names
from mcr.storage.files import folder_name
from mcr.storage.masking import is_secret_name, masked_command, masked_output, replacements

_NO_PROSE = ("model", "served_by", "stage", "status", "state", "previous_state", "task_id", "defect")


def mask_stored_runs(database: sqlite3.Connection) -> None:
    """Their fingerprints are written down by now, so their reviews keep their addresses."""
    database.execute("PRAGMA secure_delete = ON")
    names, commands, passed = dict[str, str](), list[str](), dict[str, str]()
    for address, record in _records(database, "runs"):
        [run] = json.loads(record)["runs"]
        name, settings = run["reviewer"]["name"], run["reviewer"]["settings"]
        secret_names = filter(is_secret_name, settings.get("pass_env") or ())
        passed |= {each: os.environ[each] for each in secret_names if each in os.environ}
        typed = {field: settings[field] for field in ("command", "wrapper") if settings.get(field)}
        if any(masked_command(command) != command for command in typed.values()):
            commands += typed.values()
            settings |= {field: masked_command(command) for field, command in typed.items()}
            run["reviewer"]["name"] = names[name] = masked_command(name) if name.startswith("command:") else name
            database.execute("DELETE FROM runs WHERE key = ?", (address,))
            _add_run(database, address.removesuffix(name) + names[name], run)
    for address, record in _records(database, "oracle_test_fixers"):
        fixer = json.loads(record)
        if (name := fixer["name"]).startswith("command:") and masked_command(name) != name:
            commands.append(name)
            names[name] = masked_command(name)
            fingerprint = digest(*(fixer[field] for field in ("name", "model", "prompt_hash", "settings")))
            masked = json.dumps(fixer | {"name": names[name], "stored_fingerprint": fingerprint})
            database.execute("UPDATE oracle_test_fixers SET record = ? WHERE key = ?", (masked, address))
    if not (names or passed):
        return
    root = Path(database.execute("PRAGMA database_list").fetchone()[2]).parent
    renamed = {old: new for old, new in names.items() if old != new}
    _replace_everywhere(
        database, renamed | {json.dumps(old)[1:-1]: json.dumps(new)[1:-1] for old, new in renamed.items()}
    )
    masks = replacements(passed, *commands, keep_words=True)
    long_masks = {value: mask for value, mask in masks.items() if len(value) >= 8}  # A short one may be a word too.
    _mask_answers(database, long_masks)
    _mask_files(root, renamed, long_masks)


def _mask_answers(database: sqlite3.Connection, masks: Mapping[str, str]) -> None:
    """A tool may have put its API key in a finding, and a judge may have quoted that."""

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: each if name in _NO_PROSE else masked(each) for name, each in value.items()}
        if isinstance(value, list):
            return [masked(each) for each in value]
        return masked_output(value, masks) if isinstance(value, str) else value

    def with_its_hash(finding: dict[str, Any]) -> dict[str, Any]:
        if masked(finding) == finding:
            return finding
        return finding | {"judged_as": Finding.model_validate(finding).content_hash}

    for table in ("reviews", "pair_labels", "verdicts", "addressed_outcomes", "replies") if masks else ():
        for address, text in _records(database, table):
            if masked_output(text, masks) == text:
                continue
            record = json.loads(text)
            if table == "reviews":
                record["findings"] = [*map(with_its_hash, record["findings"])]
            elif table == "pair_labels":
                record["finding"] = with_its_hash(record["finding"])
            database.execute(f"UPDATE {table} SET record = ? WHERE key = ?", (json.dumps(masked(record)), address))


def _records(database: sqlite3.Connection, table: str) -> list[tuple[str, str]]:
    return database.execute(f"SELECT key, record FROM {table}").fetchall() if table in table_names(database) else []


def _add_run(database: sqlite3.Connection, address: str, run: dict[str, Any]) -> None:
    """Runs that differed only in their API key now share a name, so they become versions."""
    stored = database.execute("SELECT record FROM runs WHERE key = ?", (address,)).fetchone()
    runs = [*(json.loads(stored[0])["runs"] if stored else []), run]
    run["reviewer"]["version"] = f"v{len(runs)}"
    series = json.dumps({"runs": runs, "listed": {"1": runs}})
    database.execute("INSERT OR REPLACE INTO runs VALUES (?, ?)", (address, series))


def _replace_everywhere(database: sqlite3.Connection, changes: Mapping[str, str]) -> None:
    for table in table_names(database):
        for (column,) in database.execute("SELECT name FROM pragma_table_info(?)", (table,)).fetchall():
            update = f'UPDATE OR REPLACE "{table}" SET "{column}" = replace("{column}", :old, :new)'
            where = f"""typeof("{column}") = 'text' AND instr("{column}", :old)"""
            database.executemany(f"{update} WHERE {where}", [{"old": old, "new": new} for old, new in changes.items()])


def _mask_files(root: Path, renamed: Mapping[str, str], long_masks: Mapping[str, str]) -> None:
    for old, new in renamed.items():
        for lock in root.glob(f".locks/*{folder_name(old)}"):
            lock.unlink()
        for source in root.glob(f"*/{folder_name(old)}"):
            taken = sum(1 for _ in source.parent.glob(f"{folder_name(new)}*"))
            source.rename(source.with_name(folder_name(new) + (f"-{taken + 1}" if taken else "")))
    changes = {spell(old): spell(new) for old, new in renamed.items() for spell in (str, html.escape)} | dict(
        long_masks
    )
    reports = "*.json", "*.csv", "*.md", "*.html", "*/*.csv"
    for pattern in (*reports, "logs/*/*.log", "oracles/*/*/*.*", "generated_results/*/*/*.jsonl"):
        for path in filter(Path.is_file, root.glob(pattern)):
            text = path.read_bytes().decode(errors="surrogateescape")
            if (masked := masked_output(text, changes)) == text:
                continue
            if path.suffix == ".html":  # The report also holds the names compressed. `mcr report` writes it anew.
                path.unlink()
            else:
                path.write_bytes(masked.encode(errors="surrogateescape"))
    if (prefect := root / "prefect" / "prefect.db").is_file():
        with closing(connect_to_prefect(prefect)) as flow_runs:
            _replace_everywhere(flow_runs, {**renamed, **long_masks})
            flow_runs.execute("VACUUM")
            flow_runs.execute("PRAGMA wal_checkpoint(TRUNCATE)")
