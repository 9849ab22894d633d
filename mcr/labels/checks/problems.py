"""What each check is given, and what it gives back."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Literal, NamedTuple

from mcr.records.tasks import DatasetRow, Defect, Event

Level = Literal["error", "warning"]


class Kind(StrEnum):
    DAMAGED_VERSION = "damaged-version"
    LOST_REVIEWS = "lost-reviews"
    SCHEMA = "schema"
    DUPLICATE_TASK = "duplicate-task"
    DUPLICATE_PULL = "duplicate-pull-request"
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


class Fault(NamedTuple):
    kind: Kind
    row: DatasetRow
    message: str
    defect: Defect | None = None
    level: Level = "error"


@dataclass(frozen=True)
class Pull:
    rows: list[DatasetRow]  # These are in the order of their rounds.
    foreign_labels: bool  # Another benchmark's categories and severities are kept as they came.
    rounds_dropped: bool  # Rounds were dropped on purpose.
    labelled_by_mcr: bool  # mcr labelled the rows, and nobody has edited them since.

    @property
    def has_gaps(self) -> bool:
        return len(self.rows) < self.rows[-1].round

    @cached_property
    def rounds_with_discussion(self) -> set[int]:
        return {row.round for row in self.rows if "discussion" in row.ground_truth.model_fields_set}

    @cached_property
    def discussion(self) -> list[tuple[int, Event]]:
        """Each comment with its round. Those of a missing or an official round are known from the last task."""
        last = self.rows[-1]
        return [(row.round, event) for row in self.rows for event in row.ground_truth.discussion] + [
            (event.round_id, event)
            for event in last.events_up_to_round
            if event.event_type != "commit"
            and 1 <= event.round_id < last.round
            and event.round_id not in self.rounds_with_discussion
        ]

    def level_of_doubt(self, defect: Defect) -> Level:
        """Whoever labels through mcr sees the diffs and the other defects, so an odd label may be deliberate."""
        return "warning" if self.labelled_by_mcr or defect.source in ("audit", "pool") else "error"


def event_name(event: Event) -> str:
    return f"comment {event.github_id}" if event.github_id else f"event {event.event_id}"
