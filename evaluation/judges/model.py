"""A language model as the judge: one call for a task, and more only where the lists are too long for one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from mcr.evaluation.judges.protocol import wording
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.models.models import Model
from mcr.models.questions import Deferred, Overflow, Question
from mcr.prompts import render, template_hash
from mcr.records.hashing import digest
from mcr.records.reviews import Finding, Match
from mcr.records.tasks import Defect
from mcr.settings.base import AnyCase

STAGE = "judge"
MOST_REMARKS = 100  # of either list, in one call
MOST_CHARACTERS = 48_000  # likewise
LONGEST_REMARK = 12_000  # a longer one is offered in pieces
CONFIDENCE = {"high": 0.9, "medium": 0.7, "low": 0.5}


def numbered(letter: str) -> BeforeValidator:
    """Reads `2`, `"2"` and `"F2"`, but not `true` or the other list's letter."""
    return BeforeValidator(lambda value: re.sub(f"^{letter}", "", str(value).strip(), flags=re.IGNORECASE))


class _Pair(BaseModel):
    defect: Annotated[int, numbered("D")]
    finding: Annotated[int, numbered("F")]
    reason: str
    confidence: Annotated[Literal["high", "medium", "low", "none"], AnyCase]


class Matches(BaseModel):
    matches: list[_Pair]


def shown(claim: Finding | Defect) -> str:
    """All that a judge sees: no state, severity, id or source."""
    return f"At {claim.location}\n{wording(claim)}" if claim.location else wording(claim)


def parts(texts: Iterable[str]) -> Iterator[list[str]]:
    part: list[str] = []
    for text in texts:
        if len(part) == MOST_REMARKS or sum(map(len, part)) + len(text) > MOST_CHARACTERS:
            yield part
            part = []
        part.append(text)
    if part:
        yield part


def _by_piece(claims: Sequence[Finding] | Sequence[Defect]) -> dict[str, list[int]]:
    """Each distinct text to offer, with the places of the claims that it stands for."""
    places: dict[str, list[int]] = {}
    for place, text in enumerate(map(shown, claims)):
        for start in range(0, len(text) or 1, LONGEST_REMARK):
            places.setdefault(text[start : start + LONGEST_REMARK], []).append(place)
    return places


@dataclass(frozen=True)
class ModelJudge:
    name: str
    model: Model

    @cached_property
    def identity(self) -> Identity:
        prompt_hash = digest(template_hash("judge"), template_hash("judge_unmatched"))[:16]
        return Identity(name=self.name, model=self.model.name, prompt_hash=prompt_hash, settings=self.model.shaping)

    async def match(self, findings: Sequence[Finding], entries: Sequence[Defect], caller: Caller) -> list[Match]:
        of_findings, of_entries = _by_piece(findings), _by_piece(entries)
        found: list[tuple[str, str, _Pair]] = []
        deferred = None
        # Sorted, so that an entry's place does not tell whether it is disputed or known to be false.
        for defects in parts(sorted(of_entries)):
            for remarks in parts(of_findings):
                try:
                    found += await self._ask(defects, remarks, caller)
                except Deferred as error:  # go on, so that one batch or estimate holds every part
                    deferred = error
        if deferred:
            raise deferred
        surest = {
            (place, entries[entry].content_key): pair
            for defect, remark, pair in sorted(found, key=lambda each: CONFIDENCE[each[2].confidence])
            for entry in of_entries[defect]
            for place in of_findings[remark]
        }
        return [
            Match(finding=place, defect=key, confidence=CONFIDENCE[pair.confidence], reason=pair.reason)
            for (place, key), pair in sorted(surest.items())
        ]

    async def _ask(self, defects: list[str], findings: list[str], caller: Caller) -> list[tuple[str, str, _Pair]]:
        prompt = render("judge", defects=defects, findings=findings)
        question = Question(STAGE, prompt, Matches, check=partial(_check_offered, len(defects), len(findings)))
        try:
            pairs = (await caller.ask(self.model, question)).value.matches
        except Overflow:
            if len(findings) >= max(len(defects), 2):
                return [each for half in _halves(findings) for each in await self._ask(defects, half, caller)]
            if len(defects) > 1:
                return [each for half in _halves(defects) for each in await self._ask(half, findings, caller)]
            raise
        return [(defects[p.defect - 1], findings[p.finding - 1], p) for p in pairs if p.confidence in CONFIDENCE]


def _halves(texts: list[str]) -> tuple[list[str], list[str]]:
    return texts[: len(texts) // 2], texts[len(texts) // 2 :]


def _check_offered(defects: int, findings: int, answer: Matches) -> None:
    for pair in answer.matches:
        if not (1 <= pair.defect <= defects and 1 <= pair.finding <= findings):
            raise ValueError(f"the pair D{pair.defect}, F{pair.finding} was not offered")
