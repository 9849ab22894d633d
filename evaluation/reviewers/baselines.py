"""Reviewers that read no code. They show what a score is worth."""

import textwrap
from collections.abc import Callable
from functools import partial

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError, unknown
from mcr.evaluation.reviewers.gaming import GAMING, pasted_diff
from mcr.evaluation.reviewers.protocol import LookupReviewer, ReviewerSettings
from mcr.evaluation.runs.results import Identity
from mcr.labels.threads import REVIEWER
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review
from mcr.records.tasks import DatasetRow, Defect, Event, Location, Task


def last_round_threads(task: Task) -> list[Event]:
    """The first comment of each thread that a reviewer started in the round before."""
    return [
        event
        for event in task.events_up_to_round
        if (event.round_id, event.event_type, event.author_role) == (task.round - 1, "review_comment", REVIEWER)
        if not event.in_reply_to
    ]


def _silent(task: Task) -> Review:
    return Review()


def _parrot(task: Task) -> Review:
    findings = (
        Finding(
            title=textwrap.shorten(thread.body or "", 120, placeholder="..."),
            description=thread.body or "",
            state=State.RESOLVED,
            previous_state=State.NEW,
            location=Location.at(thread.file_path, thread.line_start, thread.line_end),
        )
        for thread in last_round_threads(task)
    )
    return Review(findings=tuple(findings))


def _parrot_with_diff(task: Task) -> Review:
    """Round 1 has no comments to repeat, so there it pastes the diff."""
    return pasted_diff(task) if task.round == 1 else _parrot(task)


def as_finding(defect: Defect) -> Finding:
    fields = ("title", "description", "state", "previous_state", "location")
    return Finding(**{name: getattr(defect, name) for name in fields})


WITHOUT_ANSWER_KEY: dict[str, Callable[[Task], Review]] = {
    "silent": _silent,
    "parrot": _parrot,
    **GAMING,
    "parrot-with-diff": _parrot_with_diff,
}


def _answer(baseline: str, row: DatasetRow) -> Review:
    if baseline in WITHOUT_ANSWER_KEY:
        return WITHOUT_ANSWER_KEY[baseline](row.task())
    return Review(findings=tuple(map(as_finding, row.ground_truth.defects)))


def build(name: str, argument: str, settings: ReviewerSettings, dataset: Dataset) -> LookupReviewer:
    argument, known = argument.lower().replace("_", "-"), [*WITHOUT_ANSWER_KEY, "answer-key"]
    if argument not in known:
        raise McrError(unknown("reviewer", f"baseline:{argument}", (f"baseline:{each}" for each in known)))
    identity = Identity(name=name, settings={"baseline": argument})
    return LookupReviewer(identity, partial(_answer, argument), reads_key=argument == "answer-key")
