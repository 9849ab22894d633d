"""A language model as the judge: one call for a review, and more only where the lists are too long for one."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, BeforeValidator

from mcr.evaluation.judges.protocol import Offered, SamePairs, wording
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.models.models import Model, resolve_model
from mcr.models.questions import Deferred, Overflow, Question
from mcr.prompts import render, template_hash
from mcr.records.hashing import digest
from mcr.records.reviews import Finding, Link, Match
from mcr.records.tasks import Defect
from mcr.settings.base import AnyCase
from mcr.settings.calls import CallSettings

STAGE = "judge"
MOST_REMARKS = 100  # One call takes at most this many remarks of either list.
MOST_CHARACTERS = 48_000  # One call takes at most this many characters of either list.
LONGEST_REMARK = 12_000  # A longer remark is offered in pieces.
CONFIDENCE = {"high": 0.9, "medium": 0.7, "low": 0.5}

T = TypeVar("T")
_Confidence = Annotated[Literal["high", "medium", "low", "none"], AnyCase]


def numbered_reference(letter: str) -> BeforeValidator:
    """Reads `2`, `"2"` and `"F2"`, but not `true` or the other list's letter."""
    return BeforeValidator(lambda value: re.sub(f"^{letter}", "", str(value).strip(), flags=re.IGNORECASE))


class _Pair(BaseModel):
    defect: Annotated[int, numbered_reference("D")]
    finding: Annotated[int, numbered_reference("F")]
    reason: str
    confidence: _Confidence


class _Repeat(BaseModel):
    earlier: Annotated[int, numbered_reference("E")]
    finding: Annotated[int, numbered_reference("F")]
    confidence: _Confidence


class Matches(BaseModel):
    matches: list[_Pair]


class MatchesAndRepeats(Matches):
    repeats: list[_Repeat] = []  # Where no schema binds it, a model may leave out a list that is empty.


def text_for_judge(claim: Finding | Defect) -> str:
    """Returns all that a judge sees of a claim, which leaves out its state, severity, id and source."""
    return f"At {claim.location}\n{wording(claim)}" if claim.location else wording(claim)


def parts(remarks: Iterable[T], text: Callable[[T], str] = str, most: int = MOST_REMARKS) -> Iterator[list[T]]:
    part: list[T] = []
    for remark in remarks:
        if len(part) == most or sum(len(text(each)) for each in (*part, remark)) > MOST_CHARACTERS:
            yield part
            part = []
        part.append(remark)
    if part:
        yield part


class ShownDefect(NamedTuple):
    text: str
    code: str
    is_early: bool


def _pieces(claim: Finding | Defect) -> list[str]:
    text = text_for_judge(claim)
    return [text[start : start + LONGEST_REMARK] for start in range(0, len(text) or 1, LONGEST_REMARK)]


def _places(pieces_of_each: Iterable[Iterable[T]]) -> dict[T, list[int]]:
    """Each distinct piece to offer, with the places of the claims that it stands for."""
    places: dict[T, list[int]] = {}
    for place, pieces in enumerate(pieces_of_each):
        for piece in pieces:
            places.setdefault(piece, []).append(place)
    return places


class ComparedLists(NamedTuple):
    """What one call compares."""

    defects: Sequence[ShownDefect]
    earlier: Sequence[str]
    findings: Sequence[str]

    def prompt(self) -> str:
        return render("judge", **self._asdict())

    def halves(self) -> list["ComparedLists"]:
        """Splits the longest list in two.

        Returns nothing where one finding and one other remark are all that is left.
        """
        defects, earlier, findings = self
        if len(findings) >= max(len(defects), len(earlier), 2):
            middle = len(findings) // 2
            return [
                ComparedLists(defects, earlier, findings[:middle]),
                ComparedLists(defects, earlier, findings[middle:]),
            ]
        if len(defects) + len(earlier) < 2:
            return []
        one, other = (len(defects) + 1) // 2, len(earlier) // 2
        return [
            ComparedLists(defects[:one], earlier[:other], findings),
            ComparedLists(defects[one:], earlier[other:], findings),
        ]

    def check(self, answer: Matches) -> None:
        named = [("D", pair.defect, len(self.defects), pair.finding) for pair in answer.matches]
        named += [("E", pair.earlier, len(self.earlier), pair.finding) for pair in _repeats(answer)]
        for letter, number, offered, finding in named:
            if not (1 <= number <= offered and 1 <= finding <= len(self.findings)):
                raise ValueError(f"the pair {letter}{number}, F{finding} was not offered")


def _repeats(answer: Matches) -> list[_Repeat]:
    return answer.repeats if isinstance(answer, MatchesAndRepeats) else []


@dataclass(frozen=True)
class ModelJudge:
    name: str
    model: Model
    stored: Identity | None = None  # The judge continues this stored version.

    @property
    def identity(self) -> Identity:
        return self.stored or self._today

    @property
    def has_earlier_prompt(self) -> bool:
        """If it has, its stored verdicts are valid, but it must not be asked for more."""
        return self.identity.prompt_hash != self._today.prompt_hash

    @cached_property
    def _today(self) -> Identity:
        prompt_hash = digest(template_hash("judge"), template_hash("judge_unmatched"))[:16]
        return Identity(
            name=self.name, model=self.model.name, prompt_hash=prompt_hash, settings=self.model.reply_settings
        )

    async def match(
        self, findings: Sequence[Finding], offered: Sequence[Offered], earlier: Sequence[Finding], caller: Caller
    ) -> SamePairs:
        of_findings, of_earlier = _places(map(_pieces, findings)), _places(map(_pieces, earlier))
        of_entries = _places(
            [ShownDefect(piece, each.code, each.is_early) for piece in _pieces(each.entry)] for each in offered
        )
        matches: list[Match] = []
        links: list[Link] = []
        # They are sorted, so that an entry's place does not tell whether it is disputed or known to be false.
        others = zip_longest(parts(sorted(of_entries), lambda each: each.text), parts(sorted(of_earlier)))
        calls = [
            ComparedLists(defects or [], before or [], part)
            for defects, before in others
            for part in parts(of_findings)
        ]
        for lists, answer in await self._ask(calls, caller):
            matches += [
                Match(finding=place, defect=offered[at].entry.content_hash, confidence=sure, reason=pair.reason)
                for pair in answer.matches
                if (sure := CONFIDENCE.get(pair.confidence))
                for at in of_entries[lists.defects[pair.defect - 1]]
                for place in of_findings[lists.findings[pair.finding - 1]]
            ]
            links += [
                Link(finding=place, earlier=earlier[at].content_hash, confidence=sure)
                for repeat in _repeats(answer)
                if (sure := CONFIDENCE.get(repeat.confidence))
                for at in of_earlier[lists.earlier[repeat.earlier - 1]]
                for place in of_findings[lists.findings[repeat.finding - 1]]
            ]
        return SamePairs(_surest(matches, lambda match: match.defect), _surest(links, lambda link: link.earlier))

    async def _ask(self, calls: Sequence[ComparedLists], caller: Caller) -> list[tuple[ComparedLists, Matches]]:
        answers: list[tuple[ComparedLists, Matches]] = []
        deferred = None
        for lists in calls:
            answer_type = MatchesAndRepeats if lists.earlier else Matches
            question = Question(STAGE, lists.prompt(), answer_type, check=lists.check)
            try:
                answers.append((lists, (await caller.ask(self.model, question)).value))
            except Deferred as error:  # Go on, so that one batch or estimate holds every part.
                deferred = error
            except Overflow:
                if not (halves := lists.halves()):
                    raise
                answers += await self._ask(halves, caller)
        if deferred:
            raise deferred
        return answers


def build(name: str, settings: CallSettings) -> ModelJudge:
    return ModelJudge(name, resolve_model(settings, "judge", name))


_P = TypeVar("_P", Match, Link)


def _surest(pairs: Iterable[_P], other: Callable[[_P], str]) -> list[_P]:
    """Keeps the surest of equal pairs. A pair can be named twice, or once for each piece of a long remark."""
    surest = {(pair.finding, other(pair)): pair for pair in sorted(pairs, key=lambda pair: pair.confidence)}
    return [surest[named] for named in sorted(surest)]
