"""Faults to plant in a sound pull request, each with the kind of error that `mcr check` must give."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from mcr.labels.checks.problems import Kind
from mcr.labels.corrections.tracks import tracks_of, with_track
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect, Location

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
