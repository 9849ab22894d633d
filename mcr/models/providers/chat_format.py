"""Chat Completions bodies and batch rows, which `openai/` servers and request and answer files share."""

import json
from typing import Annotated, Any, Final, Self

from pydantic import AliasPath, Field, NonNegativeInt, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from mcr.models.models import Model
from mcr.models.providers.server_errors import ErrorAsReply, classify
from mcr.models.replies import Reply
from mcr.records.base import Record
from mcr.records.reviews import Usage

URL: Final = "/v1/chat/completions"


class _Part(Record):
    type: str = "text"
    text: str = ""


class _Message(Record):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None
    tool_input: Any = Field(None, validation_alias=AliasPath("tool_calls", 0, "function", "arguments"))


def _none_if_invalid(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """A server's odd bookkeeping must not lose a reply that was paid for."""
    try:
        return validate(value)
    except ValueError:
        return None


_Label = Annotated[str | None, WrapValidator(_none_if_invalid)]
_Count = Annotated[NonNegativeInt | None, WrapValidator(_none_if_invalid)]


def _at(field: str, *inner: str | int) -> Any:
    return Field(None, validation_alias=AliasPath(field, *inner))


class Completion(Record):
    id: _Label = None
    model: _Label = None
    message: _Message = Field(validation_alias=AliasPath("choices", 0, "message"))
    finish_reason: _Label = _at("choices", 0, "finish_reason")
    error: Any = None
    choice_error: Any = _at("choices", 0, "error")
    input: _Count = _at("usage", "prompt_tokens")
    cached: _Count = _at("usage", "prompt_tokens_details", "cached_tokens")
    cache_write: _Count = _at("usage", "prompt_tokens_details", "cache_write_tokens")
    output: _Count = _at("usage", "completion_tokens")
    reasoning: _Count = _at("usage", "completion_tokens_details", "reasoning_tokens")
    total: _Count = _at("usage", "total_tokens")

    def _text(self) -> str:
        content = self.message.content or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content if part.type == "text")
        if isinstance(self.message.tool_input, str) and not text.strip():  # A gateway made a tool of the schema.
            return self.message.tool_input
        thought = self.message.reasoning_content or self.message.reasoning
        # Some servers file the whole of a finished reply under its reasoning.
        return thought if isinstance(thought, str) and not text.strip() and self.finish_reason == "stop" else text

    def fault(self) -> Any:
        """The server's error, where the body holds one in place of a finished reply."""
        error = self.error or self.choice_error
        if self.finish_reason in ("error", "abort", "insufficient_system_resource"):
            return error or "the reply was broken off"
        if not (self.finish_reason or self._text().strip() or self.message.refusal):
            return error or "the reply is empty, and gives no reason"
        return None if self.finish_reason == "stop" and self._text().strip() else error

    def reply(self) -> Reply:
        input_tokens = self.input or 0
        cached = min(self.cached or 0, input_tokens)
        usage = Usage(
            input_tokens=input_tokens,
            cached_tokens=cached,
            cache_write_tokens=min(self.cache_write or 0, input_tokens - cached),
            output_tokens=max(self.output or 0, (self.total or 0) - input_tokens),  # Some bill reasoning only there.
            reasoning_tokens=self.reasoning or 0,
        )
        return Reply(
            content=self._text(),
            refusal=self.message.refusal,
            finish_reason=self.finish_reason,
            usage=usage,
            metered=input_tokens > 0 and (self.output, self.total) != (None, None),
            id=self.id,
            served_by=self.model,
        )


def request_row(address: str, body: dict[str, Any]) -> dict[str, Any]:
    return {"custom_id": address, "method": "POST", "url": URL, "body": body}


class _BatchResponse(Record):
    status_code: int = 200
    body: Any = None


class AnswerRow(Record):
    """A row of a batch's output or error file, or only `custom_id` and `content`."""

    custom_id: str
    response: _BatchResponse | None = None
    error: Any = None
    content: str | dict[str, Any] | list[Any] | None = None

    @model_validator(mode="after")
    def _holds_an_answer(self) -> Self:
        if not self.model_fields_set & {"response", "error", "content"}:
            raise ValueError("an answer needs `content`, or `response` as in a batch's output")
        return self

    def reply(self) -> Reply | None:
        if self.response:
            try:
                completion = Completion.model_validate(self.response.body)
            except ValueError:
                return None
            return None if completion.fault() else completion.reply()
        if self.content is None:
            return None
        return Reply(content=self.content if isinstance(self.content, str) else json.dumps(self.content))

    def outcome(self, model: Model, api_key: str | None = None) -> Reply | Exception:
        """Its reply, or else what its error means. An expired request has no status of its own."""
        if reply := self.reply():
            return reply
        status, body = (self.response.status_code, self.response.body) if self.response else (408, self.error)
        error = classify(model, status, body, {}, api_key)
        return error.reply if isinstance(error, ErrorAsReply) else error
