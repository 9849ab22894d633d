"""MCR-Bench's response format, which models answer in and `generated_results/` holds."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from pydantic.json_schema import SkipJsonSchema

from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.labels import State
from mcr.records.reviews import IF_GIVEN, Finding, Review, Share, Usage
from mcr.records.tasks import Location


def _or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A finding is kept even where its location or state is of no use."""
    try:
        return validate(value)
    except ValidationError:
        return None


def _as_place(value: Any) -> Any:
    if isinstance(value, str) and value.strip():
        file, lines = [*re.split(r":\s*(?=L?\d)", value.strip(), maxsplit=1), None][:2]
        return {"file": file, "lines": lines}
    return value


def _as_share(value: Any) -> Any:
    """Tools also give a confidence as a percentage or a word."""
    if isinstance(value, str):
        word = value.strip().lower().replace("_", "-").replace(" ", "-")
        value = _CONFIDENCE_WORDS.get(word) or float(word.removesuffix("%")) / (100 if word.endswith("%") else 1)
    return value / 100 if isinstance(value, int | float) and 1 < value <= 100 else value


_CONFIDENCE_WORDS = {"very-high": 0.95, "high": 0.8, "medium": 0.5, "low": 0.2}
Lenient = WrapValidator(_or_none)
Label = Annotated[
    str | None, BeforeValidator(lambda value: str(value) if type(value) is int else value or None), Lenient, IF_GIVEN
]
Confidence = Annotated[Share | None, BeforeValidator(_as_share), Lenient, IF_GIVEN]
_Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
_Lines = BeforeValidator(lambda value: ", ".join(map(str, value)) if isinstance(value, list) else value)


class _ResponsePart(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class Place(_ResponsePart):
    file: str | None = None
    lines: Annotated[str | None, _Lines, Lenient] = None


class Transition(_ResponsePart):
    previous_state: Annotated[State | None, Lenient] = None
    current_state: Annotated[State | None, Lenient] = None
    transition_reason: _Text = ""


class ReportedDefect(_ResponsePart):
    defect_id: _Text = ""
    title: _Text = ""
    description: _Text = ""
    state_transition: Annotated[Transition | None, Lenient] = None
    location: Annotated[Place | None, BeforeValidator(_as_place), Lenient] = None
    # Our own prompt does not ask for these, so they are no part of its schema. They are read where they are given.
    rule: SkipJsonSchema[Label] = None
    severity: SkipJsonSchema[Label] = None
    confidence: SkipJsonSchema[Confidence] = None

    def finding(self) -> Finding:
        transition, place = self.state_transition or Transition(), self.location
        return Finding(
            title=self.title,
            description=self.description,
            state=transition.current_state,
            previous_state=transition.previous_state,
            reason=transition.transition_reason,
            location=Location(file=place.file, lines=place.lines) if place and place.file else None,
            rule=self.rule,
            severity=self.severity,
            confidence=self.confidence,
        )


class RatedDefect(ReportedDefect):
    rule: Label = None
    severity: Label = None
    confidence: Confidence = None

    @classmethod
    def of(cls, number: int, finding: Finding) -> "RatedDefect":
        return cls(
            defect_id=f"DEFECT-{number}",
            title=finding.title,
            description=finding.description,
            state_transition=Transition(
                previous_state=finding.previous_state, current_state=finding.state, transition_reason=finding.reason
            ),
            location=finding.location and Place(file=finding.location.file, lines=finding.location.lines),
            rule=finding.rule,
            severity=finding.severity,
            confidence=finding.confidence,
        )


class GeneratedResults(_ResponsePart):
    task_id: str | None = None
    round_id: Annotated[int | None, Lenient] = None
    defects: tuple[RatedDefect, ...] | None = None


class ResponseRow(Record):
    task_id: str
    generated_results: GeneratedResults | None
    format_version: FormatVersion = FORMAT_VERSION
    status: Annotated[Literal["ok", "failed", "unscored"] | None, Lenient] = None
    error: Annotated[str | None, Lenient] = None
    usage: Annotated[Usage | None, Lenient] = None

    def review(self) -> Review:
        if self.generated_results is None or self.generated_results.defects is None:
            status: Literal["failed", "unscored"] = "unscored" if self.status == "unscored" else "failed"
            return Review(status=status, reason=self.error or "the response has no results", usage=self.usage)
        return Review(findings=tuple(defect.finding() for defect in self.generated_results.defects), usage=self.usage)

    @classmethod
    def of(cls, task_id: str, round: int, review: Review) -> "ResponseRow":
        defects = tuple(RatedDefect.of(number, finding) for number, finding in enumerate(review.findings, 1))
        results = GeneratedResults(task_id=task_id, round_id=round, defects=defects) if review.status == "ok" else None
        # Usage is left out: latency would make equal replies give unequal files.
        return cls(task_id=task_id, generated_results=results, status=review.status, error=review.reason)
