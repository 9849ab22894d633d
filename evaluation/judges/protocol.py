"""What every judge is asked, and what it answers."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from mcr.evaluation.runs.results import Identity
from mcr.records.reviews import Finding, Link, Match, Review
from mcr.records.tasks import Defect

if TYPE_CHECKING:  # Scoring imports this module, and makes no calls.
    from mcr.models.caller import Caller

# This reason marks an imported match that its judge did not record, and that therefore is no label.
INFERRED = "Inferred: the judge matched this finding to one of the defects that it found, but did not record which."


class Offered(NamedTuple):
    """An entry of the answer key, as it is put before a judge in one round."""

    entry: Defect
    code: str = ""
    is_early: bool = False  # Its lines exist in this round, but it was raised in a later one.


class SamePairs(NamedTuple):
    matches: list[Match]
    links: list[Link]


class Judge(Protocol):
    @property
    def identity(self) -> Identity: ...

    async def match(
        self, findings: Sequence[Finding], offered: Sequence[Offered], earlier: Sequence[Finding], caller: "Caller"
    ) -> SamePairs:
        """Returns every entry and earlier finding that is the same problem as a finding.

        Raises `CallError` if there is no answer.
        """


def wording(claim: Finding | Defect) -> str:
    """Title and description as one text, without a title that only repeats the description's start."""
    title, description = claim.title.strip(), claim.description.strip()
    if description and description.startswith(title.rstrip(".…")):
        return description
    return f"{title}\n{description}".strip()


def raised_in(reviews: Iterable[Review | None]) -> dict[str, Finding]:
    """What a later review's findings are compared with, by content hash."""
    findings = (finding for review in reviews if review and review.status == "ok" for finding in review.findings)
    return {finding.content_hash: finding for finding in findings if finding.raises}


def is_recorded(judge: Identity) -> bool:
    """Were its verdicts imported?"""
    return "recorded" in judge.settings
