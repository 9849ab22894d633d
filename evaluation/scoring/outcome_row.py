"""One row of the outcome table, which is all that a measure counts."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    pass


class OutcomeRow(NamedTuple):
    """What became of one thing in one review. The oracle chooses the words, and its measures count them."""

    subject: str  # Examples are "finding", "defect" and "test".
    outcome: str  # Examples are "hit", "missed" and "passed".
    id: str = ""  # This is a defect's id, or a finding's index in its review.
    matches: tuple[str, ...] = ()  # These are the ids of the defects that a finding matches.
    marks: frozenset[str] = frozenset()  # These are further facts, such as "early".
    state: str | None = None  # This is a defect's true state.
    answer: str | None = None  # This is the state that the reviewer gave.
    severity: str | None = None
    category: str | None = None
    visibility: str | None = None
    problem: str | None = None  # The finding belongs to this chain of findings.
    chance: float | None = None  # A guess would have done as well this often.
    rule: str | None = None  # This check, such as F821, raised the finding.
