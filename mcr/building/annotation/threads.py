"""A pull request's discussion, by thread."""

from collections import defaultdict
from collections.abc import Iterable

from mcr.building.rounds.events import REVIEWER
from mcr.records.tasks import Event, PullHistory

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
    roots: dict[tuple[str, int], tuple[str, int]] = {}  # with the kind, as GitHub numbers each kind apart
    for event in events:
        parent = event.event_type, int(event.in_reply_to or comment_id(event))
        roots[event.event_type, comment_id(event)] = root = roots.get(parent, parent)
        threads[root].append(event)
    return list(threads.values())


def threads_of(history: PullHistory) -> list[Thread]:
    return in_threads(event for row in history.rounds for event in row.ground_truth.discussion)


def threads_raised_in(history: PullHistory, round: int) -> list[Thread]:
    return [thread for thread in threads_of(history) if any(raises_in(event, round) for event in thread)]
