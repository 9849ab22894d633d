"""What reviewers and judges give back."""

from typing import Annotated, Literal

from pydantic import Field

from mcr.records.base import Public, Record
from mcr.records.hashing import text_digest
from mcr.records.labels import State
from mcr.records.tasks import Location

Share = Annotated[float, Field(ge=0, le=1)]
# With this, a record without the field reads as it always has.
IF_GIVEN = Field(exclude_if=lambda value: value is None)


class Usage(Record):
    input_tokens: int = 0
    cached_tokens: int = 0  # These are part of the input.
    cache_write_tokens: int = 0  # These are part of the input too.
    output_tokens: int = 0
    reasoning_tokens: int = 0  # These are part of the output.
    cost: float | None = None  # This is in US dollars, and None where the price is unknown.
    seconds: float | None = None


class Finding(Public):
    title: str = ""
    description: str = ""
    state: State | None = None
    previous_state: State | None = None
    location: Location | None = None
    reason: str = ""  # This is the reason for the state.
    rule: Annotated[str | None, IF_GIVEN] = None  # This check, such as F821, raised the finding.
    severity: Annotated[str | None, IF_GIVEN] = None  # This is in the reviewer's own words.
    confidence: Annotated[Share | None, IF_GIVEN] = None
    judged_as: Annotated[str | None, IF_GIVEN] = None  # This was its hash before an upgrade masked an API key in it.

    @property
    def raises(self) -> bool:
        """It raises its problem, as opposed to calling it fixed."""
        return self.state != State.RESOLVED

    @property
    def content_hash(self) -> str:
        """A hash of all that a judge sees of it."""
        return self.judged_as or text_digest(self.title, self.description, str(self.location or ""))


class Review(Public):
    """`failed`: the reviewer's own fault, so it found nothing. `unscored`: not its fault, so it is asked again."""

    status: Literal["ok", "failed", "unscored"] = "ok"
    findings: tuple[Finding, ...] = ()
    reason: str | None = None
    usage: Usage | None = None
    notes: tuple[str, ...] = ()  # The report shows these notes, such as "saw the diff alone".
    served_by: Annotated[str | None, IF_GIVEN] = None  # This is the exact model, where its server names it.
    may_be_outage: bool = False  # A crash or time-out is unscored until it recurs while others are answered.
    answered_since: bool = False  # After that, the same command got an answer on another task.

    @classmethod
    def possible_outage(cls, reason: str) -> "Review":
        return cls(status="unscored", reason=reason, may_be_outage=True)


class Match(Record):
    finding: int  # This is the finding's index in the review.
    defect: str  # This is the defect's content hash.
    confidence: float = 1.0
    reason: str = ""


class Link(Record):
    """A finding says the same thing as one that its reviewer gave in an earlier round."""

    finding: int  # This is the finding's index in the review.
    earlier: str  # This is the earlier finding's content hash.
    confidence: float = 1.0


class Ruling(Record):
    """On a finding that matches nothing: is it a real defect all the same?"""

    finding: int
    valid: bool
    taste: bool | None = None  # It is true of the code, but no defect. None where the judge was not asked that.
    with_code: bool = False  # The judge saw the repository's files as well as the diff.
    reason: str = ""
    # This is the task's `change_hash`, which can differ between the versions that share a verdict.
    change: str | None = None


class Verdict(Record):
    """Every matching pair between one review and the defects judged so far. A rule assigns the pairs afterwards."""

    judged: tuple[str, ...] = ()  # These are content hashes, so a grown answer key is judged on its new defects alone.
    matches: tuple[Match, ...] = ()
    # These are the content hashes of the earlier findings that it was compared with. None means that it was judged on
    # its round alone.
    compared: tuple[str, ...] | None = None
    links: tuple[Link, ...] = ()
    rulings: tuple[Ruling, ...] = ()
    served_by: Annotated[tuple[str, ...] | None, IF_GIVEN] = None  # These exact models gave it, where that is known.
    error: str | None = None  # This says why the last attempt left defects unjudged.

    def rulings_on(self, change_hash: str, *, count_taste: bool = False) -> tuple[Ruling, ...]:
        """Returns the latest ruling on each finding."""
        latest = {ruling.finding: ruling for ruling in self.rulings if ruling.change in (change_hash, None)}
        return tuple(each.replace(valid=True) if count_taste and each.taste else each for each in latest.values())
