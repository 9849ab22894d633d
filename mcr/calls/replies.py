"""A reply as it is stored, and the Chat Completions body that it comes from."""

import json
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, ValidatorFunctionWrapHandler, WrapValidator

from mcr.records.base import Record
from mcr.records.reviews import Usage

TIME_LIMIT = "time_limit"  # our own finish reason


class Reply(Record):
    """Raw, so that a better reader needs no new call."""

    content: str = ""
    refusal: str | None = None
    finish_reason: str | None = None
    usage: Usage = Usage()
    cache_write_tokens: int = 0
    metered: bool = False  # did the server say what it used?
    id: str | None = None
    served_by: str | None = None  # the exact version, where the server names one
    stage: str = ""
    model: str = ""


class _Part(Record):
    type: str = "text"
    text: str = ""


class _Message(Record):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(Record):
    message: _Message
    finish_reason: str | None = None


class _Details(Record):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = None


class _Counts(Record):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


def _none_if_invalid(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValueError:
        return None


_UnlessOdd = WrapValidator(_none_if_invalid)  # a server's odd bookkeeping must not lose a reply that was paid for


class Completion(Record):
    id: Annotated[str | None, _UnlessOdd] = None
    model: Annotated[str | None, _UnlessOdd] = None
    choices: list[_Choice] = Field(min_length=1)
    usage: Annotated[_Counts | None, _UnlessOdd] = None

    def reply(self) -> Reply:
        choice, counts = self.choices[0], self.usage or _Counts()
        content = choice.message.content or ""
        read, written = counts.prompt_tokens_details or _Details(), counts.completion_tokens_details or _Details()
        input_tokens = counts.prompt_tokens or 0
        cached_tokens = min(read.cached_tokens or 0, input_tokens)
        usage = Usage(
            input_tokens=input_tokens,
            cached_tokens=cached_tokens,
            # Some servers bill reasoning in the total alone.
            output_tokens=max(counts.completion_tokens or 0, (counts.total_tokens or 0) - input_tokens),
            reasoning_tokens=written.reasoning_tokens or 0,
        )
        return Reply(
            content=content if isinstance(content, str) else "".join(p.text for p in content if p.type == "text"),
            refusal=choice.message.refusal,
            finish_reason=choice.finish_reason,
            usage=usage,
            cache_write_tokens=min(read.cache_write_tokens or 0, input_tokens - cached_tokens),
            metered=input_tokens > 0,
            id=self.id,
            served_by=self.model,
        )


def valid_json(value: Any) -> bytes:
    """A model can write half of a surrogate pair, which pydantic would refuse."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
