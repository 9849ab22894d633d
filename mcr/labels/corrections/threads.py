"""The threads of a dataset's rows, which may be another benchmark's."""

from collections.abc import Iterable, Sequence

from mcr.building.annotation.threads import Thread, comment_id, in_threads, raises_in
from mcr.records.tasks import DatasetRow


def threads_of(rows: Sequence[DatasetRow]) -> dict[int, Thread]:
    """By first comment, in the order of the rounds. Official rows have only the last round's events to go by."""
    events = [event for row in rows for event in row.ground_truth.discussion] or rows[-1].events_up_to_round
    comments = (each for each in events if each.github_id and f"{each.github_id}{each.in_reply_to or ''}".isdecimal())
    return {comment_id(thread[0]): thread for thread in in_threads(comments)}


def may_raise_a_defect(thread: Thread) -> bool:
    """A reviewer's inline thread, or a request for changes that says something."""
    first = thread[0]
    asks = first.event_type == "review_comment" or first.state == "CHANGES_REQUESTED"
    return asks and raises_in(first, first.round_id)


def cited(threads: dict[int, Thread], comment_ids: Iterable[int]) -> tuple[int, ...]:
    """The threads that hold these comments."""
    wanted = set(comment_ids)
    return tuple(number for number, thread in threads.items() if wanted.intersection(map(comment_id, thread)))
