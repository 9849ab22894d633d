"""A model's rulings on whether later changes did what findings asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import BaseModel

from mcr.calls.caller import Caller
from mcr.calls.models import Model
from mcr.calls.questions import CallError, Deferred, Overflow, Question
from mcr.evaluation.judging.model import LONGEST_REMARK, MOST_CHARACTERS, numbered
from mcr.prompts import render
from mcr.records.base import Record

STAGE = "addressed"
_SMALLEST_PIECE = 500  # characters; a model that cannot take this much cannot judge

Changes = Sequence[tuple[int, str]]


class Outcome(Record):
    addressed: bool | None  # None where the judge gave no answer; `reason` then says why
    reason: str = ""


class _Ruling(BaseModel):
    finding: Annotated[int, numbered("F")]
    reason: str
    addressed: bool


class Rulings(BaseModel):
    rulings: list[_Ruling]


@dataclass(frozen=True)
class Inquiry:
    model: Model
    changes: Changes
    findings: dict[str, str]  # as shown, by the key that each outcome is stored under


async def inquire(inquiry: Inquiry, caller: Caller) -> dict[str, Outcome]:
    """Long changes are shown in parts. A finding is addressed if any part addresses it."""
    findings = [text[:LONGEST_REMARK] for text in inquiry.findings.values()]
    rulings: list[_Ruling] = []
    deferred = None
    for part in _parts(inquiry.changes, MOST_CHARACTERS):
        try:
            rulings += await _ask(inquiry.model, part, findings, caller)
        except Deferred as error:  # go on, so that one batch or estimate holds every part
            deferred = error
        except CallError as error:
            return dict.fromkeys(inquiry.findings, Outcome(addressed=None, reason=str(error)))
    if deferred:
        return dict.fromkeys(inquiry.findings, Outcome(addressed=None, reason=str(deferred)))
    best = {ruling.finding: ruling for ruling in sorted(rulings, key=lambda ruling: ruling.addressed)}
    numbered_keys = enumerate(inquiry.findings, 1)
    return {key: Outcome(addressed=best[number].addressed, reason=best[number].reason) for number, key in numbered_keys}


async def _ask(model: Model, changes: Changes, findings: list[str], caller: Caller) -> list[_Ruling]:
    prompt = render("addressed", changes=changes, findings=findings)
    try:
        question = Question(STAGE, prompt, Rulings, check=partial(_check_whole, len(findings)))
        return (await caller.ask(model, question)).value.rulings
    except Overflow:
        size, half = sum(len(diff) for _, diff in changes), len(findings) // 2
        if half and sum(map(len, findings)) > size:
            first, second = [await _ask(model, changes, some, caller) for some in (findings[:half], findings[half:])]
            return first + [ruling.model_copy(update={"finding": ruling.finding + half}) for ruling in second]
        if size < 2 * _SMALLEST_PIECE:
            raise
        return [each for part in _parts(changes, size * 2 // 3) for each in await _ask(model, part, findings, caller)]


def _check_whole(offered: int, answer: Rulings) -> None:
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
