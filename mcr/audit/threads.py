"""A pull request's discussion, as threads."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mcr.checks.problems import github_id
from mcr.records.tasks import DatasetRow, Event


class Thread(NamedTuple):
    round: int
    events: list[Event]

    @property
    def ids(self) -> set[int]:
        return {number for event in self.events if (number := _number(github_id(event)))}

    @property
    def is_inline(self) -> bool:
        return self.events[0].event_type == "review_comment"

    @property
    def may_raise_a_defect(self) -> bool:
        """A reviewer's inline thread, or a request for changes that says something."""
        first = self.events[0]
        asks = self.is_inline or first.state == "CHANGES_REQUESTED"
        return asks and bool((first.body or "").strip()) and "author" not in (first.author_role or "")


def _number(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() else None


def threads_of(rows: Sequence[DatasetRow]) -> dict[int, Thread]:
    """By first comment, in the order of the rounds. Official rows have only the last round's events to go by."""
    events = [event for row in rows for event in row.ground_truth.discussion] or rows[-1].events_up_to_round
    threads: dict[int, Thread] = {}
    holding: dict[int | None, Thread] = {}
    for event in events:
        if number := _number(github_id(event)):
            thread = holding.get(_number(event.in_reply_to)) or threads.setdefault(number, Thread(event.round_id, []))
            thread.events.append(event)
            holding[number] = thread
    return threads


def cited(threads: dict[int, Thread], comment_ids: Iterable[int]) -> tuple[int, ...]:
    """The threads that hold these comments."""
    wanted = set(comment_ids)
    return tuple(number for number, thread in threads.items() if thread.ids & wanted)
