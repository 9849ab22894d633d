"""Errors in the answer keys themselves: counts, labels, lifecycles, ids and evidence."""

import re
from collections import Counter
from collections.abc import Iterator

from mcr.labels.checks.problems import Fault, Kind, Pull
from mcr.labels.locations import fault_in_lines
from mcr.labels.similarity import likeness
from mcr.records.labels import NEXT_STATES, Category, Severity, State, Visibility
from mcr.records.tasks import DatasetRow, Defect

_LEAST_LIKENESS_OF_A_REWORDING = 0.15


def round_in_id(row: DatasetRow) -> int | None:
    named = re.search(r"_round(\d{1,6})$", row.task_id)
    return int(named[1]) if named else None


def check_schema(pull: Pull) -> Iterator[Fault]:
    for row in pull.rows:
        key = row.ground_truth
        if row.round < 1 or round_in_id(row) not in (None, row.round):
            yield Fault(Kind.SCHEMA, row, f"round is {row.round}; rounds count from 1 and end the task's id")
        for name in sorted({"pr_title", "code_diff"} - row.model_fields_set) if not pull.foreign_labels else ():
            yield Fault(Kind.SCHEMA, row, f"has no {name}")
        if key.defects_count not in (None, len(key.defects)):
            yield Fault(Kind.SCHEMA, row, f"defects_count is {key.defects_count}, but {len(key.defects)} are listed")
        for defect in key.defects:
            if not (defect.title + defect.description).strip():
                yield Fault(Kind.SCHEMA, row, "has neither a title nor a description", defect)
            for label, known in (
                (defect.taxonomy, Category),
                (defect.severity, Severity),
                (defect.visibility, Visibility),
            ):
                if label and not pull.foreign_labels and label not in list(known):
                    yield Fault(Kind.SCHEMA, row, f"{label!r} is none of {', '.join(known)}", defect)
            for cause in _left_unfinished(defect) if defect.state == State.NEW else ():
                yield Fault(Kind.SCHEMA, row, cause, defect, "warning")


def _left_unfinished(defect: Defect) -> Iterator[str]:
    """The audit page refuses these, but an earlier one stored them."""
    if cause := fault_in_lines(defect.location.lines if defect.location else None):
        yield f"has unusable lines: {cause}"
    for name, value in (("title", defect.title.strip()), ("category", defect.taxonomy)):
        if defect.source == "audit" and not value:
            yield f"has no {name}"


def check_lifecycles(pull: Pull) -> Iterator[Fault]:
    """After a missing round nothing is known of earlier states, so only each defect's own claim is checked."""
    before: dict[str, Defect] = {}
    last_round, seen_all = 0, True
    for row in pull.rows:
        if row.round > last_round + 1:
            before, seen_all = {}, False
            if not pull.rounds_dropped:
                yield Fault(Kind.MISSING_ROUND, row, f"round {row.round - 1} is not in the dataset", level="warning")
        listed = {entry.defect_id for entry in row.ground_truth.entries()}
        for gone in [defect for defect in before.values() if defect.defect_id not in listed]:
            if gone.state != State.RESOLVED:
                yield _vanished(row, before.pop(gone.defect_id))
        for defect in row.ground_truth.defects:
            earlier = before.get(defect.defect_id)
            previous = earlier.state if earlier else State.NOT_PRESENT if seen_all else defect.previous_state
            if cause := _illegal(defect, previous):
                yield Fault(Kind.LIFECYCLE, row, cause, defect)
        before |= {defect.defect_id: defect for defect in row.ground_truth.defects}
        last_round = row.round


def _illegal(defect: Defect, previous: State | None) -> str | None:
    if defect.state == State.NOT_PRESENT:
        return "is listed as NotPresent"
    if previous and defect.state not in NEXT_STATES[previous]:
        return f"goes from {previous} to {defect.state}; only {' or '.join(sorted(NEXT_STATES[previous]))} can follow"
    if defect.previous_state not in (None, previous):
        return f"gives previous_state {defect.previous_state}, but was {previous}"
    return None


def _vanished(row: DatasetRow, gone: Defect) -> Fault:
    for defect in row.ground_truth.defects:
        if (defect.title, defect.description, defect.comment_ids) == (gone.title, gone.description, gone.comment_ids):
            return Fault(Kind.UNSTABLE_ID, row, f"was {gone.defect_id} in the round before", defect)
    return Fault(Kind.LIFECYCLE, row, f"was {gone.state} and is gone without being Resolved", gone)


def check_ids(pull: Pull) -> Iterator[Fault]:
    first: dict[str, Defect] = {}
    for row in pull.rows:
        uses = Counter(defect.defect_id for defect in row.ground_truth.defects)
        for defect in row.ground_truth.defects:
            original = first.setdefault(defect.defect_id, defect)
            if uses.pop(defect.defect_id, 1) > 1:
                yield Fault(Kind.UNSTABLE_ID, row, "is the id of several defects in this task", defect)
            elif _is_another(defect, original):
                yield Fault(Kind.UNSTABLE_ID, row, f"first named another problem: {original.title[:80]!r}", defect)


def _is_another(defect: Defect, original: Defect) -> bool:
    text, original_text = (f"{entry.title} {entry.description}" for entry in (defect, original))
    if text == original_text:
        return False
    unrelated = defect.comment_ids and original.comment_ids and not set(defect.comment_ids) & set(original.comment_ids)
    return bool(unrelated) or likeness(text, original_text) < _LEAST_LIKENESS_OF_A_REWORDING


def check_evidence(pull: Pull) -> Iterator[Fault]:
    """Official rows need name no evidence, and nothing records their last round's comments."""
    events = [event for row in pull.rows for event in (*row.ground_truth.discussion, *row.events_up_to_round)]
    known = {event.github_id for event in events}
    for row in pull.rows if pull.rounds_with_discussion else pull.rows[:-1]:
        for defect in row.ground_truth.defects:
            missing = [str(comment) for comment in defect.comment_ids if str(comment) not in known]
            # A missing round takes its comments with it, but not the one that raises a New defect.
            is_unfounded = defect.state == State.NEW and len(missing) == len(defect.comment_ids)
            if missing and (is_unfounded or not pull.has_gaps):
                cause = f"cites comment {', '.join(missing)}, which this pull request does not have"
                yield Fault(Kind.MISSING_EVIDENCE, row, cause, defect)
            elif pull.rounds_with_discussion and not (defect.comment_ids or defect.source or pull.foreign_labels):
                yield Fault(Kind.MISSING_EVIDENCE, row, "cites no comment and names no other source", defect)
