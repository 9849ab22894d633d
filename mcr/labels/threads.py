"""A pull request's discussion, by thread."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from mcr.records.tasks import DatasetRow, Event, PullHistory

AUTHOR, REVIEWER = "PR author", "reviewer"  # These are the roles of those who write events.

Thread = list[Event]


def comment_id(event: Event) -> int:
    return int(event.github_id or 0)


def starts_thread(event: Event) -> bool:
    return event.event_type == "review_comment" and event.in_reply_to is None


def raises_in(event: Event, round: int) -> bool:
    """Could this comment raise a defect in that round?"""
    return event.round_id == round and event.author_role == REVIEWER and bool((event.body or "").strip())


def in_threads(events: Iterable[Event]) -> list[Thread]:
    """Each inline thread with its replies. A review or a conversation comment stands alone."""
    threads: defaultdict[tuple[str, int], Thread] = defaultdict(list)
    # Each id goes with its kind, because GitHub numbers each kind apart.
    roots: dict[tuple[str, int], tuple[str, int]] = {}
    for event in events:
        parent = event.event_type, int(event.in_reply_to or comment_id(event))
        roots[event.event_type, comment_id(event)] = root = roots.get(parent, parent)
        threads[root].append(event)
    return list(threads.values())


def threads_of(history: PullHistory) -> list[Thread]:
    return in_threads(event for row in history.rounds for event in row.ground_truth.discussion)


def threads_raised_in(history: PullHistory, round: int) -> list[Thread]:
    return [thread for thread in threads_of(history) if any(raises_in(event, round) for event in thread)]


def threads_by_id(rows: Sequence[DatasetRow]) -> dict[int, Thread]:
    """Each thread is under its first comment, in the order of the rounds.

    Official rows have only the last round's events to go by.
    """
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
