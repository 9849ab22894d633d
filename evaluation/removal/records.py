"""The store's records of what is removed. Most addresses are hashes, so each kind is traced in its own way."""

import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain, product
from pathlib import Path
from typing import Any

from mcr.datasets.dataset import Dataset, with_cases_among
from mcr.errors import McrError
from mcr.evaluation.oracles.reviews import change_requests
from mcr.evaluation.oracles.tests.defects import human_comment, raised_in
from mcr.evaluation.oracles.tests.records import Store, revision_address
from mcr.evaluation.oracles.tests.settings import fixers_table
from mcr.evaluation.removal.target import Target
from mcr.evaluation.runs.results import Case, Results, Run
from mcr.evaluation.runs.versions import JudgeSeries, RunSeries
from mcr.models.replies import ERASED
from mcr.records.hashing import digest
from mcr.records.reviews import Finding
from mcr.storage import subjects
from mcr.storage.databases import table_names
from mcr.storage.workspace import Workspace

_OF_NO_PULL = ("runs", "judges", "served_models")
_OF_TESTS = ("oracle_test_drafts", "oracle_test_validations", "oracle_test_revisions", "oracle_test_outcomes")
# These records lose their words, but stay for their cost or their ruling.
_EMPTIED: dict[str, dict[str, Any]] = {
    "replies": {"content": "", "refusal": "", "id": "", "finish_reason": ERASED},
    "addressed_outcomes": {"reason": ""},
}


@dataclass
class Records:
    # The addresses are listed by table.
    addresses: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    untraced: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # Nothing tells whose these are.
    # These addresses are known to be the target's, whether stored or not.
    theirs: set[str] = field(default_factory=set)
    others: set[str] = field(default_factory=set)  # These addresses are known to be another pull request's.


def _connect(workspace: Workspace) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(workspace.root / "store.sqlite", timeout=60, isolation_level=None))


def find_records(workspace: Workspace, target: Target, datasets: Sequence[Dataset]) -> Records:
    found = Records()
    hashes = {subjects.subject_hash(each) for each in (*target.pulls, *target.task_ids)}
    for subject, address in subjects.Subjects(workspace).all():
        (found.theirs if subject in hashes else found.others).add(address)
    for pr, address in chain(_reviews_and_verdicts(workspace, datasets), _paid_for_tests(workspace, datasets)):
        (found.theirs if pr in target.pulls else found.others).add(address)
    parts = {*hashes, *map(digest, target.pulls)}
    with _connect(workspace) as database:
        tables = [table for table in table_names(database) if table not in _OF_NO_PULL]
        for table in tables:
            for address, record in database.execute(f'SELECT key, record FROM "{table}"'):
                is_known = address in found.theirs or parts.intersection(address.split("/"))
                if is_known or _is_of(target, table, address, record):
                    found.addresses[table].add(address)
        # What cannot be traced may be the target's, so it goes too.
        hashed = ["reviews", "verdicts", *_EMPTIED, *(_OF_TESTS if found.addresses["oracle_test_suites"] else ())]
        for table in (table for table in hashed if table in tables and target.pulls):
            for address, record in database.execute(f'SELECT key, record FROM "{table}"'):
                if address not in found.others and address not in found.theirs and not _is_emptied(table, record):
                    found.addresses[table].add(address)
                    found.untraced[table] += 1
    return found


def _is_emptied(table: str, record: str) -> bool:
    return table in _EMPTIED and _EMPTIED[table].items() <= json.loads(record).items()


def _reviews_and_verdicts(workspace: Workspace, datasets: Sequence[Dataset]) -> Iterator[tuple[str, str]]:
    """Yields (pull request, address) for every version of every dataset, reviewer and judge."""
    seen: set[tuple[str, str]] = set()
    for dataset in datasets:
        results, prefix, entries = Results(workspace, dataset), f"{dataset.name}/", dataset.manifest.pulls
        series = list(workspace.table("runs", RunSeries).values(prefix))
        runs = {run.answers: run for each in series for some in (each.runs, *each.listed.values()) for run in some}
        judges = [judge for each in workspace.table("judges", JudgeSeries).values(prefix) for judge in each.versions]
        unread = {pr for pr, entry in entries.items() if runs and (dataset.name, entry.hash) not in seen}
        seen.update((dataset.name, entries[pr].hash) for pr in unread)
        for case, run in ((case, run) for case in map(Case, dataset.rows_of(unread)) for run in runs.values()):
            if run.history != "people" and case.row.task_id in results.dataset.leaking:
                continue
            addresses = list(filter(None, (results.review_address(run, case, each) for each in range(run.repeats))))
            reviews = filter(None, map(results.stored_review, addresses))
            addresses += [
                results.verdict_address(judge, case.row.task_id, it) for it, judge in product(reviews, judges)
            ]
            yield from ((case.row.pr, address) for address in addresses)


def _paid_for_tests(workspace: Workspace, datasets: Sequence[Dataset]) -> Iterator[tuple[str, str]]:
    """Yields (pull request, address) for the tests oracle's drafts and revisions.

    The first release noted no subject.
    """
    fixers = list(fixers_table(workspace).values())
    for dataset in datasets if fixers else ():
        results, store, pulls_by_text = Results(workspace, dataset), Store(workspace, dataset), defaultdict(set)
        runs = results.all_runs()
        for row, suite in store.suites():
            case = Case(row)
            for text in (*(test.code for test in suite.tests), *(fate.detail for fate in suite.fates)):
                pulls_by_text[text].add(row.pr)
            asked = () if row.task_id in results.dataset.leaking else runs
            reviews = (results.review(run, case, repeat) for run in asked for repeat in range(run.repeats))
            controls = list[Finding](), [human_comment(row, defect) for defect in raised_in(row)]
            for findings, fixer in product([*controls, *map(change_requests, filter(None, reviews))], fixers):
                yield row.pr, revision_address(fixer, case, findings)
        for address, drafts in store.drafts.items():
            texts = (draft.code if draft.testable else draft.reasoning for draft in drafts.tries)
            yield from ((pr, address) for text in texts for pr in pulls_by_text[text])


def _is_of(target: Target, table: str, address: str, record: str) -> bool:
    if table.startswith("github_") and (ids := re.match(r"(\d+)(?:#(\d+)$|:|$)", address)):
        if {(int(ids[1]), None), (int(ids[1]), ids[2] and int(ids[2]))} & target.github_ids:
            return True
        return address.rpartition("...")[2] in target.shas
    if table == "mined_labels":
        return address.partition("/")[0] in target.shas
    if table == "annotations":  # The first release named no pull request in these.
        candidates = (each for kind in ("candidates", "refused") for each in json.loads(record)[kind])
        return any(target.comment_ids.intersection(each["comment_ids"]) for each in candidates)
    if table == "official_rows":
        return str(json.loads(record)["fields"].get("task_id")) in target.task_ids
    return bool(target.mention.search(record if table == "leaking_tasks" else address))


def erase_records(workspace: Workspace, found: Records) -> None:
    with _connect(workspace) as database, database:
        database.execute("PRAGMA secure_delete = ON")
        database.execute("BEGIN IMMEDIATE")
        for table, addresses in found.addresses.items():
            for address in addresses:
                if table in _EMPTIED:
                    patch = json.dumps(_EMPTIED[table])
                    update = f'UPDATE "{table}" SET record = json_patch(record, ?) WHERE key = ?'
                    database.execute(update, (patch, address))
                else:
                    database.execute(f'DELETE FROM "{table}" WHERE key = ?', (address,))
        batches = (
            database.execute("SELECT key, record FROM batches").fetchall() if "batches" in table_names(database) else []
        )
        for address, record in batches:  # A batch that is still out must not bring the replies back.
            kept = json.dumps([each for each in json.loads(record)["keys"] if each not in found.theirs])
            database.execute(
                "UPDATE batches SET record = json_set(record, '$.keys', json(?)) WHERE key = ?", (kept, address)
            )


def forget_cases(workspace: Workspace, kept: Collection[str]) -> None:
    """A run that was given `--pr` or `--task` names those cases. `kept` holds the pull requests that stay."""

    def without_target(run: Run) -> Run:
        return run.replace(scopes=with_cases_among(run.scopes, kept))

    stored = workspace.table("runs", RunSeries)
    for address, series in stored.items():
        listed = {version: tuple(map(without_target, runs)) for version, runs in series.listed.items()}
        if (after := RunSeries(runs=tuple(map(without_target, series.runs)), listed=listed)) != series:
            stored.put(address, after)


def follow_hash(workspace: Workspace, before: str, after: str) -> None:
    """Some records are stored under a version's hash, which a removal changes."""
    with _connect(workspace) as database:
        for table in table_names(database):
            update = f'UPDATE OR REPLACE "{table}" SET key = replace(key, :old, :new) WHERE instr(key, :old)'
            database.execute(update, {"old": before, "new": after})


def compact(workspace: Workspace) -> None:
    """Deleted records live on in the file's free pages and in its log, until both are written anew."""
    with _connect(workspace) as database:
        wipe_free_pages(database, workspace.root / "store.sqlite")


def wipe_free_pages(database: sqlite3.Connection, path: Path) -> None:
    database.execute("VACUUM")
    if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        raise McrError(f"another program is reading {path}, so it still holds traces; stop that, and remove again")
