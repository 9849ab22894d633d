"""The future in what a reviewer sees: a later sha, comment or time, or the words of an answer."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from mcr.labels.checks.leaked_text import answers_of, leaked_text
from mcr.labels.checks.problems import Fault, Kind, Pull, event_name
from mcr.records.base import Time
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Event, Task

_SHA = re.compile(r"(?<![0-9a-f])[0-9a-f]{7,64}(?![0-9a-f])")
_STAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_CLOCK = re.compile(r":\d\d:\d\d")  # This finds the end of a time stamp, which is much quicker to search for.
_TIME = TypeAdapter(Time)

Shown = dict[str, str]  # This holds each text of a task, by its JSON path.


def check_leaks(pull: Pull) -> Iterator[Fault]:
    answers = answers_of(pull)
    for row in pull.rows:
        shown = dict(_texts(row.model_dump(include=set(Task.model_fields), exclude_none=True), ""))
        yield from _later_shas(pull, row, shown)
        yield from _later_comments(pull, row)
        yield from _later_times(pull, row, shown)
        yield from leaked_text(pull, row, shown, answers)


def _texts(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield path.removeprefix("."), value
    elif isinstance(value, dict | list | tuple):
        for field, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(part, f"{path}.{field}")


def _commits(row: DatasetRow) -> list[str]:
    return [commit.sha for commit in row.code_diff.commits]


def _commit_events(pull: Pull) -> list[Event]:
    """The last task tells which commits each earlier round had, and when they were made."""
    return [event for event in pull.rows[-1].events_up_to_round if event.event_type == "commit"]


def _future_shas(pull: Pull, row: DatasetRow) -> dict[str, str]:
    """Returns each later sha with what it is.

    A commit that a later round lists may be old, such as an ancestor or a restored head.
    """
    past = [earlier for earlier in pull.rows if earlier.round <= row.round]
    later = [other for other in reversed(pull.rows) if other.round > row.round]
    old = {sha for earlier in past for sha in (earlier.base_sha, *_commits(earlier))}
    old |= {event.parent_sha for event in row.events_up_to_round}
    future = {
        sha: f"a commit of round {other.round}"
        for other in later
        for sha in (*_commits(other), other.head_sha)
        if sha and (sha not in old or (sha == other.head_sha and sha in _commits(other)))
    }
    future |= {defect.fix_sha: "the fix" for defect in row.ground_truth.defects if defect.fix_sha}
    known = {earlier.head_sha for earlier in past}
    known |= {event.commit_sha for event in _commit_events(pull) if event.round_id <= row.round}
    return {sha: what for sha, what in future.items() if sha not in known}


def _later_shas(pull: Pull, row: DatasetRow, shown: Shown) -> Iterator[Fault]:
    future = _future_shas(pull, row)
    for path, text in shown.items():
        lowered = text.lower()  # A plain search is much quicker than the pattern, and rules out nearly every text.
        for token in _SHA.findall(lowered) if any(sha[:7] in lowered for sha in future) else ():
            if sha := next((sha for sha in future if sha.startswith(token)), None):
                yield Fault(Kind.LEAKED_SHA, row, f"{path} names {sha[:10]}, {future.pop(sha)}")


def _later_comments(pull: Pull, row: DatasetRow) -> Iterator[Fault]:
    rounds = {event_name(event): number for number, event in reversed(pull.discussion)}
    for place, event in enumerate(row.events_up_to_round):
        if (number := max(event.round_id, rounds.get(event_name(event), 0))) >= row.round:
            yield Fault(
                Kind.LEAKED_COMMENT, row, f"events_up_to_round.{place} is {event_name(event)} of round {number}"
            )
    visible = {event.github_id for event in row.events_up_to_round}
    for defect in row.ground_truth.defects:
        if defect.state == State.NEW and defect.comment_ids and visible.issuperset(map(str, defect.comment_ids)):
            yield Fault(Kind.LEAKED_COMMENT, row, "is New, yet the task shows all of its evidence", defect)


def _time(text: str | None) -> datetime | None:
    try:
        return _TIME.validate_python(text)
    except (ValidationError, OverflowError):
        return None


def _later_times(pull: Pull, row: DatasetRow, shown: Shown) -> Iterator[Fault]:
    """An official row has no push time, so its commits' stand in. A text may hold any time but a later event's."""
    committed = (_time(event.created_at) for event in _commit_events(pull) if event.round_id == row.round)
    if not (pushed := row.pushed_at or max(filter(None, committed), default=None)):
        return
    happened = {other.pushed_at for other in pull.rows} | {_time(event.created_at) for _, event in pull.discussion}
    for path, text in shown.items():
        stamps = _STAMP.findall(text) if _CLOCK.search(text) else []
        named = [text] if path.endswith("_at") else [each for each in stamps if _time(each) in happened]
        if late := next((each for each in named if (time := _time(each)) and time > pushed), None):
            yield Fault(Kind.LEAKED_TIME, row, f"{path} has {late}, after the push at {pushed:%Y-%m-%dT%H:%M:%SZ}")
