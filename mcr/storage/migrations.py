"""Bringing the store of an earlier release up to date. A step works on plain JSON, since the records move on."""

import json
import sqlite3
from collections.abc import Callable
from typing import Any

from mcr.records.hashing import digest
from mcr.storage.stored_keys import mask_stored_runs

_REVIEW_TEMPLATE_HASH = "a043b3e87bae073b"  # of the review prompt that wrote format 1


def _rewrite(database: sqlite3.Connection, table: str, change: Callable[[Any], Any]) -> None:
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone():
        for address, record in database.execute(f"SELECT key, record FROM {table}").fetchall():
            changed = json.dumps(change(json.loads(record)))
            database.execute(f"UPDATE {table} SET record = ? WHERE key = ?", (changed, address))


def _first_version(identity: dict[str, Any]) -> dict[str, Any]:
    """Its fingerprint is written down, so its reviews or verdicts keep their addresses."""
    fingerprint = digest(*(identity[field] for field in ("name", "model", "prompt_hash", "settings")))
    return identity | {"version": "v1", "stored_fingerprint": fingerprint, "migrated": True}


def _run_series(run: dict[str, Any]) -> dict[str, Any]:
    reviewer = _first_version(run["reviewer"])
    if reviewer["prompt_hash"]:
        reviewer["template_hash"] = _REVIEW_TEMPLATE_HASH
    if own := reviewer["settings"].get("version"):
        reviewer["version"] = f"v{own}" if str(own).isdecimal() else str(own)
    scopes = [scope | ({} if scope["split_by"] == "date" else {"split_date": None}) for scope in run["scopes"]]
    run |= {"reviewer": reviewer, "scopes": scopes}
    return {"runs": [run], "listed": {"1": [run]}}


def _note_served_models(database: sqlite3.Connection) -> None:
    """Format 1 kept the served model in the reply alone. A review has its reply's usage, to the microsecond."""
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'replies'").fetchone():
        return
    served: dict[str, set[str | None]] = {}
    for (record,) in database.execute("SELECT record FROM replies"):
        if (reply := json.loads(record)).get("stage") == "review":
            served.setdefault(json.dumps(reply["usage"]), set()).add(reply.get("served_by"))

    def with_model(review: dict[str, Any]) -> dict[str, Any]:
        names = served.get(json.dumps(review.get("usage")), set())
        return review | {"served_by": min(names, key=str)} if len(names) == 1 else review

    _rewrite(database, "reviews", with_model)


def _keep_every_version(database: sqlite3.Connection) -> None:
    """Format 1 held one version of each reviewer and judge."""
    _rewrite(database, "runs", _run_series)
    _rewrite(database, "judges", lambda judge: {"versions": [_first_version(judge)]})
    mask_stored_runs(database)
    _note_served_models(database)
    database.execute("DROP TABLE IF EXISTS saved_folders")  # Nothing reads it, and it names pull requests.


STEPS = (_keep_every_version,)  # The first step leads from format 1 to format 2.
STORE_FORMAT = len(STEPS) + 1
