"""Plant one fault at a time in each pull request of a sound dataset, and count how often `mcr check` gives an error.

python -m benchmarks.planted_faults --dir WORKSPACE [--json]
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import timedelta
from pathlib import Path
from typing import Any

from mcr.datasets.versions import open_dataset
from mcr.display.summary import table
from mcr.labels.checks.problems import Kind
from mcr.labels.checks.stage import check_pull
from mcr.labels.corrections.tracks import tracks_of, with_track
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect, Location
from mcr.storage.workspace import Workspace

Rows = list[DatasetRow]


def _row(rows: Rows, at: int, **changes: Any) -> Rows:
    return [row.replace(**changes) if place == at else row for place, row in enumerate(rows)]


def _defect(rows: Rows, at: int, defect: Defect, *replacements: Defect) -> Rows:
    key = rows[at].ground_truth
    others = (each for each in key.defects if each.defect_id != defect.defect_id)
    return _row(rows, at, ground_truth=key.with_defects((*others, *replacements)))


def _next(rows: Rows, at: int, defect: Defect) -> Defect:
    return next(each for each in rows[at + 1].ground_truth.defects if each.defect_id == defect.defect_id)


def _described(rows: Rows, at: int, text: str | None) -> Rows:
    return _row(rows, at, pr_description=f"{rows[at].pr_description}\n\n{text}")


def _shown(rows: Rows, at: int, defect: Defect, **disguise: Any) -> Rows:
    """The comment that raised the defect, among the task's events."""
    event = next(e for e in rows[at].ground_truth.discussion if e.github_id == str(defect.comment_ids[0]))
    return _row(rows, at, events_up_to_round=(*rows[at].events_up_to_round, event.replace(**disguise)))


def _late_issue_comment(rows: Rows, at: int, _: Defect) -> Rows:
    pushed = rows[at].pushed_at
    comment = {"created_at": pushed and (pushed + timedelta(seconds=1)).isoformat(), "body": "Fixed."}
    return _row(rows, at, linked_issues=[{"number": 1, "comments": [comment]}])


def _resolved_elsewhere(rows: Rows, at: int, defect: Defect) -> Rows:
    track = tracks_of(rows)[defect.defect_id].with_presence(place == at for place in range(len(rows)))
    elsewhere = rows[at + 1].code_diff.replace(diff="diff --git a/elsewhere b/elsewhere\n@@ -1 +1 @@\n-a\n+b\n")
    return _row(with_track(rows, defect.defect_id, track), at + 1, code_diff=elsewhere)


# Each takes the rows, the place of a round that is not the last, and a defect that is New in it.
FAULTS: dict[str, tuple[Kind, Callable[[Rows, int, Defect], Rows]]] = {
    "unknown category": (Kind.SCHEMA, lambda r, at, d: _defect(r, at, d, d.replace(taxonomy="Z.9"))),
    "starts as Open": (Kind.LIFECYCLE, lambda r, at, d: _defect(r, at, d, d.replace(state=State.OPEN))),
    "New twice": (Kind.LIFECYCLE, lambda r, at, d: _defect(r, at + 1, d, d)),
    "vanishes": (Kind.LIFECYCLE, lambda r, at, d: _defect(r, at + 1, d)),
    "wrong previous state": (
        Kind.LIFECYCLE,
        lambda r, at, d: _defect(r, at + 1, d, _next(r, at, d).replace(previous_state=State.REOPENED)),
    ),
    "changes its id": (
        Kind.UNSTABLE_ID,
        lambda r, at, d: _defect(r, at + 1, d, _next(r, at, d).replace(defect_id="DEFECT-0")),
    ),
    "id passes to another problem": (
        Kind.UNSTABLE_ID,
        lambda r, at, d: _defect(r, at + 1, d, _next(r, at, d).replace(title="Deadlock", description="Two locks")),
    ),
    "invented evidence": (Kind.MISSING_EVIDENCE, lambda r, at, d: _defect(r, at, d, d.replace(comment_ids=(0,)))),
    "no evidence": (Kind.MISSING_EVIDENCE, lambda r, at, d: _defect(r, at, d, d.replace(comment_ids=()))),
    "next head in the description": (Kind.LEAKED_SHA, lambda r, at, d: _described(r, at, str(r[at + 1].head_sha)[:7])),
    "own round's comment shown": (Kind.LEAKED_COMMENT, _shown),
    "the same, dated to an earlier round": (Kind.LEAKED_COMMENT, lambda r, at, d: _shown(r, at, d, round_id=0)),
    "late comment on an issue": (Kind.LEAKED_TIME, _late_issue_comment),
    "next push's time in the description": (
        Kind.LEAKED_TIME,
        lambda r, at, d: _described(r, at, str(r[at + 1].pushed_at)),
    ),
    "defect's text in the description": (Kind.LEAKED_TEXT, lambda r, at, d: _described(r, at, d.description)),
    "defect's title in the title": (Kind.LEAKED_TEXT, lambda r, at, d: _row(r, at, pr_title=d.title)),
    "comment shown under another id": (
        Kind.LEAKED_TEXT,
        lambda r, at, d: _shown(r, at, d, event_id="0", comment_id="0", round_id=0, created_at=None),
    ),
    "file outside the diff": (
        Kind.OUTSIDE_DIFF,
        lambda r, at, d: _defect(r, at, d, d.replace(location=Location.at("elsewhere", 1))),
    ),
    "moves to a file outside the diff": (
        Kind.OUTSIDE_DIFF,
        lambda r, at, d: _defect(r, at + 1, d, _next(r, at, d).replace(location=Location.at("elsewhere", 1))),
    ),
    "lines outside the diff": (
        Kind.OUTSIDE_DIFF,
        lambda r, at, d: _defect(r, at, d, d.replace(location=d.location and d.location.replace(lines="999999"))),
    ),
    "Resolved by a push elsewhere": (Kind.RESOLVED_UNTOUCHED, _resolved_elsewhere),
    "listed twice": (Kind.DUPLICATE_DEFECT, lambda r, at, d: _defect(r, at, d, d, d.replace(defect_id="DEFECT-0"))),
}


def measure(pulls: Iterable[Rows]) -> dict[str, Any]:
    """Faults go on each pull request's first defect that has a file and a round after it."""
    found, planted, false_errors = Counter[str](), 0, 0
    for rows in pulls:
        false_errors += sum(fault.level == "error" for fault in check_pull(rows, None))
        hosts = [
            (at, defect)
            for at, row in enumerate(rows[:-1])
            for defect in row.ground_truth.defects
            if defect.state == State.NEW and defect.comment_ids and defect.location and defect.location.file
        ]
        for at, defect in hosts[:1]:
            planted += 1
            for name, (kind, plant) in FAULTS.items():
                errors = (fault for fault in check_pull(plant(rows, at, defect), None) if fault.level == "error")
                found[name] += any(each.kind == kind and each.row.round - rows[at].round in (0, 1) for each in errors)
    return {"errors_before_planting": false_errors, "planted_of_each": planted, "found": dict(found)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dir", type=Path, default=Path("mcr-work"))
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    result = measure(open_dataset(Workspace(arguments.dir), "built").pulls())
    rows = [(name, count, result["planted_of_each"]) for name, count in result["found"].items()]
    text = f"{table(['Fault', 'Found', 'Planted'], rows)}\n\nErrors before planting: {result['errors_before_planting']}"
    print(json.dumps(result) if arguments.json else text)


if __name__ == "__main__":
    main()
