"""A reply as it is stored, and the Chat Completions body that it comes from."""

import json
from typing import Annotated, Any

from pydantic import AliasPath, Field, NonNegativeInt, ValidatorFunctionWrapHandler, WrapValidator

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


def _none_if_invalid(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A server's odd bookkeeping must not lose a reply that was paid for."""
    try:
        return validate(value)
    except ValueError:
        return None


_Label = Annotated[str | None, WrapValidator(_none_if_invalid)]
_Count = Annotated[NonNegativeInt | None, WrapValidator(_none_if_invalid)]


def _at(key: str, *inner: str | int) -> Any:
    return Field(None, validation_alias=AliasPath(key, *inner))


class Completion(Record):
    id: _Label = None
    model: _Label = None
    message: _Message = Field(validation_alias=AliasPath("choices", 0, "message"))
    finish_reason: _Label = _at("choices", 0, "finish_reason")
    input: _Count = _at("usage", "prompt_tokens")
    cached: _Count = _at("usage", "prompt_tokens_details", "cached_tokens")
    cache_write: _Count = _at("usage", "prompt_tokens_details", "cache_write_tokens")
    output: _Count = _at("usage", "completion_tokens")
    reasoning: _Count = _at("usage", "completion_tokens_details", "reasoning_tokens")
    total: _Count = _at("usage", "total_tokens")

    def reply(self) -> Reply:
        content, input_tokens = self.message.content or "", self.input or 0
        usage = Usage(
            input_tokens=input_tokens,
            cached_tokens=min(self.cached or 0, input_tokens),
            output_tokens=max(self.output or 0, (self.total or 0) - input_tokens),  # some bill reasoning only there
            reasoning_tokens=self.reasoning or 0,
        )
        return Reply(
            content=content if isinstance(content, str) else "".join(p.text for p in content if p.type == "text"),
            refusal=self.message.refusal,
            finish_reason=self.finish_reason,
            usage=usage,
            cache_write_tokens=min(self.cache_write or 0, input_tokens - usage.cached_tokens),
            metered=input_tokens > 0 and (self.output, self.total) != (None, None),
            id=self.id,
            served_by=self.model,
        )


def valid_json(value: Any) -> bytes:
    """A model can write half of a surrogate pair, which pydantic would refuse."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
