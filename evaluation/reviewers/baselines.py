"""Reviewers that read no code. They show what a score is worth."""

import textwrap

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError, unknown
from mcr.evaluation.reviewers.protocol import Lookup, ReviewerSettings
from mcr.evaluation.runs.results import Identity
from mcr.labels.threads import REVIEWER
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review
from mcr.records.tasks import DatasetRow, Event, Location, Task


def last_round_threads(task: Task) -> list[Event]:
    """The first comment of each thread that a reviewer started in the round before."""
    return [
        event
        for event in task.events_up_to_round
        if (event.round_id, event.event_type, event.author_role) == (task.round - 1, "review_comment", REVIEWER)
        if not event.in_reply_to
    ]


def _silent(row: DatasetRow) -> Review:
    return Review()


def _parrot(row: DatasetRow) -> Review:
    findings = (
        Finding(
            title=textwrap.shorten(thread.body or "", 120, placeholder="..."),
            description=thread.body or "",
            state=State.RESOLVED,
            previous_state=State.NEW,
            location=Location.at(thread.file_path, thread.line_start, thread.line_end),
        )
        for thread in last_round_threads(row.task())
    )
    return Review(findings=tuple(findings))


def _answer_key(row: DatasetRow) -> Review:
    fields = ("title", "description", "state", "previous_state", "location")
    findings = (Finding(**{name: getattr(defect, name) for name in fields}) for defect in row.ground_truth.defects)
    return Review(findings=tuple(findings))


_BASELINES = {"silent": _silent, "parrot": _parrot, "answer-key": _answer_key}


def build(name: str, argument: str, settings: ReviewerSettings, dataset: Dataset) -> Lookup:
    argument = argument.lower().replace("_", "-")
    if argument not in _BASELINES:
        raise McrError(unknown("reviewer", f"baseline:{argument}", (f"baseline:{each}" for each in _BASELINES)))
    identity = Identity(name=name, settings={"baseline": argument})
    return Lookup(identity, _BASELINES[argument], reads_key=argument == "answer-key")
