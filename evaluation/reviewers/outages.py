"""Telling a reviewer's own crashes and time-outs from an outage of the service behind it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from mcr.records.reviews import Review


@dataclass
class Crashes:
    """The crashes of one run in one command.

    A crash is the reviewer's own once it recurs while other tasks are answered.
    """

    # Each entry holds this review and the one before it.
    _reviews: dict[str, tuple[Review, Review | None]] = field(default_factory=dict)
    _answered_since: set[str] = field(default_factory=set)

    def note(self, address: str, review: Review, before: Review | None) -> None:
        if review.status == "ok":
            self._answered_since.update(self._reviews)
        elif review.status == "unscored" and review.may_be_outage:
            self._reviews[address] = review, before if before and before.may_be_outage else None

    def settle(self, still_answers: Callable[[], bool]) -> Iterator[tuple[str, Review]]:
        """Yields the reviews to store in place of the crashes.

        `still_answers` costs a call, so it is the last resort.
        """
        doubts = [before for at, (_, before) in self._reviews.items() if before and at not in self._answered_since]
        is_up = all(before.answered_since for before in doubts) or still_answers()
        for address, (review, before) in self._reviews.items():
            answered_since = address in self._answered_since
            if before and (answered_since or is_up):
                yield address, review.replace(status="failed")
            elif answered_since:
                yield address, review.replace(answered_since=True)
        self._reviews.clear()
