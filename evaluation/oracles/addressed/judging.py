"""Rulings on whether later changes did what findings asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import BaseModel, ConfigDict

from mcr.evaluation.judges.model import LONGEST_REMARK, MOST_CHARACTERS, numbered_reference
from mcr.evaluation.judges.offline import OFFLINE
from mcr.evaluation.oracles.addressed.later_changes import LaterChanges
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import CallError, Deferred, Overflow, Question
from mcr.prompts import render
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.records.reviews import Finding
from mcr.storage.subjects import Subjects
from mcr.storage.workspace import Workspace

STAGE = "addressed"
_SMALLEST_PIECE = 500  # A model that cannot take this many characters cannot judge.

Changes = Sequence[tuple[int, str]]


class AddressedOutcome(Record):
    addressed: bool | None  # This is None where the judge gave no answer, and `reason` then says why.
    reason: str = ""


class Outcomes:
    """What one judge has decided. Each finding is stored alone, so one that recurs is never paid for again."""

    def __init__(self, workspace: Workspace, judge: Identity) -> None:
        self._judge, self._stored = judge, workspace.table("addressed_outcomes", AddressedOutcome)
        self.subjects = Subjects(workspace)

    def address(self, later: LaterChanges, finding: Finding) -> str:
        return digest(self._judge.fingerprint, later.content_hash, finding.content_hash)

    def get(self, later: LaterChanges, finding: Finding) -> AddressedOutcome:
        if not later.diffs:
            return AddressedOutcome(addressed=False, reason="Nothing changed afterwards.")
        if self._judge.name == OFFLINE:
            near = later.touches(finding.location)
            return AddressedOutcome(
                addressed=near, reason=f"Offline: {'a' if near else 'no'} later change within three lines."
            )
        return self._stored.get(self.address(later, finding)) or AddressedOutcome(
            addressed=None, reason="not judged yet"
        )

    def save(self, by_address: dict[str, AddressedOutcome]) -> None:
        for address, outcome in by_address.items():
            self._stored.put(address, outcome)


class _AddressedFinding(BaseModel):
    finding: Annotated[int, numbered_reference("F")]
    reason: str
    addressed: bool


class AddressedAnswer(BaseModel):
    model_config = ConfigDict(title="Rulings")  # A stored reply's address holds the name that the model was sent.

    rulings: list[_AddressedFinding]


@dataclass(frozen=True)
class Assessment:
    """Findings of one review, to be judged against the changes that followed."""

    model: Model
    changes: Changes
    findings: dict[str, str]  # Each finding is as the model sees it, under the address of its outcome.
    pr: str


async def assess(assessment: Assessment, caller: Caller) -> dict[str, AddressedOutcome]:
    """Long changes are shown in parts. A finding is addressed if any part addresses it."""
    findings = [text[:LONGEST_REMARK] for text in assessment.findings.values()]
    rulings: list[_AddressedFinding] = []
    problem = None
    for part in _parts(assessment.changes, MOST_CHARACTERS):
        try:
            rulings += await _ask(assessment.model, part, findings, caller)
        except CallError as error:
            problem = error
            # A deferred call is passed over, so that one batch or estimate holds every part.
            if not isinstance(error, Deferred):
                break
    if problem:
        return dict.fromkeys(assessment.findings, AddressedOutcome(addressed=None, reason=str(problem)))
    best = {ruling.finding: ruling for ruling in sorted(rulings, key=lambda ruling: ruling.addressed)}
    addresses = enumerate(assessment.findings, 1)
    return {
        address: AddressedOutcome(addressed=best[number].addressed, reason=best[number].reason)
        for number, address in addresses
    }


async def _ask(model: Model, changes: Changes, findings: list[str], caller: Caller) -> list[_AddressedFinding]:
    prompt = render("addressed", changes=changes, findings=findings)
    try:
        question = Question(STAGE, prompt, AddressedAnswer, check=partial(_check_whole, len(findings)))
        return (await caller.ask(model, question)).value.rulings
    except Overflow:
        size, half = sum(len(diff) for _, diff in changes), len(findings) // 2
        if half and sum(map(len, findings)) > size:
            first, second = [await _ask(model, changes, some, caller) for some in (findings[:half], findings[half:])]
            return first + [ruling.model_copy(update={"finding": ruling.finding + half}) for ruling in second]
        if size < 2 * _SMALLEST_PIECE:
            raise
        return [each for part in _parts(changes, size * 2 // 3) for each in await _ask(model, part, findings, caller)]


def _check_whole(offered: int, answer: AddressedAnswer) -> None:
    if sorted(ruling.finding for ruling in answer.rulings) != list(range(1, offered + 1)):
        raise ValueError(f"the rulings are not one for each of F1 to F{offered}")


def _parts(changes: Changes, size: int) -> Iterator[Changes]:
    part: list[tuple[int, str]] = []
    for revision, diff in changes:
        for piece in _pieces(diff, size):
            if part and sum(len(text) for _, text in part) + len(piece) > size:
                yield part
                part = []
            part.append((revision, piece))
    yield part


def _pieces(diff: str, size: int) -> Iterator[str]:
    """Cut at a hunk or else a line, with each piece under the line that names its file."""
    name = diff.partition("\n")[0][: size // 4]
    while len(diff) > size:
        cut = next(at for at in (diff.rfind("\n@@ ", 0, size), diff.rfind("\n", 0, size), size) if at > size // 2)
        yield diff[:cut]
        diff = name + "\n" + diff[cut:].removeprefix("\n")
    yield diff
