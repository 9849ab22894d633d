"""The kinds of problem. An error makes scores wrong; a warning is a label worth a second look."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Literal

from mcr.records.tasks import DatasetRow, Defect, Event

Level = Literal["error", "warning"]


class Kind(StrEnum):
    SCHEMA = "schema"
    DUPLICATE_TASK = "duplicate-task"
    LIFECYCLE = "lifecycle"
    UNSTABLE_ID = "unstable-id"
    MISSING_EVIDENCE = "missing-evidence"
    LEAKED_SHA = "leaked-sha"
    LEAKED_COMMENT = "leaked-comment"
    LEAKED_TIME = "leaked-time"
    LEAKED_TEXT = "leaked-text"
    OUTSIDE_DIFF = "outside-diff"
    RESOLVED_UNTOUCHED = "resolved-untouched"
    DUPLICATE_DEFECT = "duplicate-defect"
    TEXT_IN_DIFF = "text-in-diff"
    MISSING_ROUND = "missing-round"

    @property
    def level(self) -> Level:
        return "warning" if self in _WARNINGS else "error"


_WARNINGS = {Kind.OUTSIDE_DIFF, Kind.RESOLVED_UNTOUCHED, Kind.DUPLICATE_DEFECT, Kind.TEXT_IN_DIFF, Kind.MISSING_ROUND}


@dataclass(frozen=True)
class Fault:
    kind: Kind
    row: DatasetRow
    message: str
    defect: Defect | None = None


@dataclass(frozen=True)
class Pull:
    """What each check is given: one pull request's rows, in the order of their rounds."""

    rows: list[DatasetRow]
    own_labels: bool = False  # another benchmark's categories and severities are kept as they came
    rounds_dropped: bool = False  # on purpose, and their comments with them

    @property
    def has_gaps(self) -> bool:
        return self.rounds_dropped or len(self.rows) < self.rows[-1].round

    @cached_property
    def discussion(self) -> list[tuple[int, Event]]:
        """Each event of the answer keys, with its round."""
        return [(row.round, event) for row in self.rows for event in row.ground_truth.discussion]


def github_id(event: Event) -> str | None:
    """What `Defect.comment_ids` calls a comment or a review."""
    return event.comment_id or event.review_id


def event_name(event: Event) -> str:
    return f"comment {github_id(event)}" if github_id(event) else f"event {event.event_id}"
