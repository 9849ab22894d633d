"""What each labeller decided, and when that counts as settled."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal

from mcr.labels.corrections.tracks import Track
from mcr.records.base import Sparse
from mcr.records.hashing import digest
from mcr.storage.workspace import Workspace

PAIR = "PAIR-"  # starts the subject of a finding and a defect that a judge compared
ADDED = "AUDIT-"  # starts the id of a defect that a labeller added


class Decision(Sparse):
    """What one labeller says of a defect, on a thread that became none, or on a pair that a judge compared."""

    pr: str
    subject: str  # a defect's id, or a pair's
    labeller: str
    outcome: Literal["accept", "reject", "merge"]
    settles: bool = False  # given with the others' decisions in view, so it is final and no part of kappa
    track: Track | None = None  # accepted or merged, whole, so that it outlives the annotator's wording
    edited: bool = False
    into: str | None = None  # the defect that it duplicates
    threads: tuple[int, ...] = ()  # the first comments of the threads that it rests on

    @property
    def substance(self) -> tuple[object, ...]:
        """What labellers must agree on. Wording and line numbers may differ."""
        if self.outcome != "accept" or self.track is None:
            return self.outcome, self.into
        return self.outcome, *self.track.presence, self.track.first.taxonomy, self.track.first.severity


def settled(decisions: Sequence[Decision]) -> Decision | None:
    """The decision of whoever settled the subject, or else what all its labellers agree on."""
    final = [decision for decision in decisions if decision.settles] or decisions
    if len({decision.substance for decision in final}) != 1:
        return None
    return max(final, key=lambda decision: decision.edited)


def _ending(decision: Decision | None) -> str:
    if decision is None:
        return "labellers differ"
    if decision.subject.startswith(PAIR):
        return "pairs ruled on"
    if decision.outcome != "accept":
        return "merged" if decision.into else "rejected"
    return "added" if decision.subject.startswith(ADDED) else "edited" if decision.edited else "accepted"


def pull_prefix(dataset_name: str, pr: str | None) -> str:
    """Starts the address of all that is stored about a pull request, or about all of them."""
    return f"{dataset_name}/{digest(pr)}/" if pr else f"{dataset_name}/"


class Decisions:
    def __init__(self, workspace: Workspace, dataset_name: str) -> None:
        self._table, self._name = workspace.table("audit_decisions", Decision), dataset_name

    def _address(self, pr: str, subject: str, labeller: str, settles: bool) -> str:
        return pull_prefix(self._name, pr) + digest(subject, labeller, settles)

    def save(self, decision: Decision) -> None:
        self._table.put(self._address(decision.pr, decision.subject, decision.labeller, decision.settles), decision)

    def withdraw(self, pr: str, subject: str, labeller: str, settles: bool) -> None:
        self._table.delete(self._address(pr, subject, labeller, settles))

    def by_subject(self, pr: str | None = None) -> list[list[Decision]]:
        """Everyone's decisions on each subject, of one pull request or of all."""
        stored = sorted(self._table.values(pull_prefix(self._name, pr)), key=attrgetter("pr", "subject", "labeller"))
        return [list(given) for _, given in groupby(stored, key=attrgetter("pr", "subject"))]

    def tally(self) -> dict[str, int]:
        """How many subjects ended each way."""
        return Counter(_ending(settled(given)) for given in self.by_subject())

    def settled(self, pr: str) -> dict[str, Decision]:
        return {decision.subject: decision for given in self.by_subject(pr) if (decision := settled(given))}
