from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from mcr.evaluation.runs.results import Identity
from mcr.records.reviews import Finding, Match
from mcr.records.tasks import Defect

if TYPE_CHECKING:  # scoring imports this module, and makes no calls
    from mcr.models.caller import Caller

# The reason on an imported match that its judge did not record, and that therefore is no label.
INFERRED = "Inferred: the judge matched this finding to one of the defects that it found, but did not record which."


class Judge(Protocol):
    @property
    def identity(self) -> Identity: ...

    async def match(self, findings: Sequence[Finding], entries: Sequence[Defect], caller: "Caller") -> list[Match]:
        """Every pair that is the same problem. Raises `CallError` where there is no answer."""


def wording(claim: Finding | Defect) -> str:
    """Title and description as one text, without a title that only repeats the description's start."""
    title, description = claim.title.strip(), claim.description.strip()
    if description and description.startswith(title.rstrip(".…")):
        return description
    return f"{title}\n{description}".strip()


def is_recorded(judge: Identity) -> bool:
    """Were its verdicts imported?"""
    return "recorded" in judge.settings
