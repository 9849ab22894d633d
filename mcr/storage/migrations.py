"""Bringing the store of an earlier release up to date. A step works on plain JSON, since the records move on."""

import json
import sqlite3
from collections.abc import Callable
from typing import Any

from mcr.records.hashing import digest
from mcr.storage.stored_api_keys import mask_stored_runs

_REVIEW_TEMPLATE_HASH = "a043b3e87bae073b"  # This is the hash of the review prompt that wrote format 1.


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
    by_role: dict[tuple[str, str], dict[str, None]] = {}  # The models are in the order in which they first answered.
    for (record,) in database.execute("SELECT record FROM replies ORDER BY rowid"):
        if (reply := json.loads(record))["stage"] == "review":
            served.setdefault(json.dumps(reply["usage"]), set()).add(reply["served_by"])
        if reply["served_by"]:
            by_role.setdefault((reply["stage"], reply["model"]), {})[reply["served_by"]] = None

    def with_model(review: dict[str, Any]) -> dict[str, Any]:
        names = served.get(json.dumps(review.get("usage")), set())
        return review | {"served_by": min(names, key=str)} if len(names) == 1 else review

    def with_models(stage: str, identity: dict[str, Any]) -> dict[str, Any]:
        return identity | {"served_by": list(by_role.get((stage, identity["model"]), ()))}

    _rewrite(database, "reviews", with_model)
    _rewrite(database, "runs", lambda run: run | {"reviewer": with_models("review", run["reviewer"])})
    _rewrite(database, "judges", lambda judge: with_models("judge", judge))


def _keep_every_version(database: sqlite3.Connection) -> None:
    """Format 1 held one version of each reviewer and judge."""
    _note_served_models(database)
    _rewrite(database, "runs", _run_series)
    _rewrite(database, "judges", lambda judge: {"versions": [_first_version(judge)]})
    mask_stored_runs(database)
    database.execute("DROP TABLE IF EXISTS saved_folders")  # Nothing reads it, and it names pull requests.


STEPS = (_keep_every_version,)  # The first step leads from format 1 to format 2.
STORE_FORMAT = len(STEPS) + 1
