"""What each labeller decided, and when that counts as settled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal

from mcr.labels.corrections.tracks import Track
from mcr.records.base import Sparse, Time
from mcr.records.hashing import digest
from mcr.storage.workspace import Workspace

PAIR = "PAIR-"  # This starts the subject of a finding and a defect that a judge compared.
ADDED = "AUDIT-"  # This starts the id of a defect that a labeller added.


class Decision(Sparse):
    """What one labeller says of a defect, on a thread that became none, or on a pair that a judge compared."""

    pr: str
    subject: str  # This is a defect's id, or a pair's.
    labeller: str
    outcome: Literal["accept", "reject", "merge"]
    settles: bool = False  # It was given with the others' decisions in view, so it is final and no part of kappa.
    track: Track | None = None  # The whole defect is kept, so that it outlives the annotator's wording.
    edited: bool = False
    into: str | None = None  # It duplicates this defect.
    threads: tuple[int, ...] = ()  # These are the first comments of the threads that it rests on.
    made_at: Time | None = None  # The time makes saying the same again, after a hand edit, a new decision.

    @property
    def fingerprint(self) -> str:
        return digest(self.to_json())

    @property
    def substance(self) -> tuple[object, ...]:
        """What labellers must agree on. Wording and line numbers may differ."""
        if self.outcome != "accept" or self.track is None:
            return self.outcome, self.into
        return self.outcome, *self.track.presence, self.track.first.taxonomy, self.track.first.severity


def settled(decisions: Sequence[Decision]) -> Decision | None:
    """The decision of whoever settled the subject, or else what all its labellers agree on."""
    final = [decision for decision in decisions if decision.settles] or decisions
    tracks = [decision.track for decision in final if decision.outcome == "accept" and decision.track]
    visibilities = {track.first.visibility for track in tracks if track.first.visibility or track.visibility_cleared}
    if len({decision.substance for decision in final}) != 1 or len(visibilities) > 1:
        return None
    chosen = max(final, key=lambda decision: decision.edited)
    for track in tracks:
        chosen = chosen.replace(track=chosen.track and chosen.track.with_visibility_of(track))
    return chosen


def settled_by_subject(decisions: Iterable[Decision]) -> dict[str, Decision]:
    """The decisions must all be on one pull request."""
    by_subject = defaultdict(list)
    for decision in decisions:
        by_subject[decision.subject].append(decision)
    return {subject: final for subject, given in by_subject.items() if (final := settled(given))}


def merged_into(subject: str, final: Mapping[str, Decision]) -> str:
    """Where a chain of merges ends. A circle of them merges nothing."""
    chain = [subject]
    while (decision := final.get(chain[-1])) and decision.into:
        if decision.into in chain:
            return subject
        chain.append(decision.into)
    return chain[-1]


def tally(decisions: Iterable[Decision]) -> dict[str, int]:
    """How many subjects ended each way."""
    endings = Counter[str]()
    for _, of_pull in groupby(sorted(decisions, key=attrgetter("pr")), key=attrgetter("pr")):
        given = list(of_pull)
        final = settled_by_subject(given)
        endings.update(_ending(subject, final) for subject in dict.fromkeys(each.subject for each in given))
    return endings


def _ending(subject: str, final: Mapping[str, Decision]) -> str:
    if (decision := final.get(subject)) is None:
        return "labellers differ"
    if decision.subject.startswith(PAIR):
        return "pairs ruled on"
    if decision.into and (target := final.get(merged_into(subject, final))) and target.outcome == "reject":
        return "merged into a rejected defect"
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

    def of(self, pr: str | None = None) -> list[Decision]:
        """Everyone's decisions, on one pull request or on all."""
        return sorted(self._table.values(pull_prefix(self._name, pr)), key=attrgetter("pr", "subject", "labeller"))

    def settled(self, pr: str) -> dict[str, Decision]:
        return settled_by_subject(self.of(pr))
