"""What an annotator proposes. Code decides afterwards what is legal."""

from collections.abc import Sequence
from typing import Any, Protocol

from mcr.models.caller import Caller
from mcr.records.base import Record
from mcr.records.labels import Category, Severity, Visibility
from mcr.records.tasks import Location, PullHistory


class Candidate(Record):
    """One problem, as raised in one round."""

    id: str = ""  # The id is given once the evidence is checked.
    round: int
    title: str
    description: str
    category: Category
    severity: Severity
    visibility: Visibility | None = None  # The offline annotator cannot tell.
    location: Location | None = None
    comment_ids: tuple[int, ...]


class LinkProposal(Record):
    """One linking run's view of one candidate."""

    same_as: str | None = None
    absent_in: frozenset[int] = frozenset()  # The heads of these later rounds no longer have the problem.


class Annotator(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def settings(self) -> dict[str, Any]:
        """Returns the settings that the user chose.

        Changing them asks for new labels, while changing our code or prompts does not.
        """

    @property
    def prompt_hashes(self) -> dict[str, str]: ...

    async def extract(self, history: PullHistory, round: int, caller: Caller) -> list[Candidate]: ...

    async def link(
        self, history: PullHistory, candidates: Sequence[Candidate], run: int, caller: Caller
    ) -> dict[str, LinkProposal]:
        """A link for each candidate's id."""
