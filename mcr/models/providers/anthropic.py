"""`anthropic/NAME`: Claude, through the Messages API."""

import re
from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any, cast

from mcr.models.models import OUTPUT_LIMITS, Model
from mcr.models.providers.interface import BatchRow, BatchState, CacheRules, Provider, Refusal, Submission
from mcr.models.providers.model_lists import Listing, find_model
from mcr.models.providers.server_errors import ReplyLost, Transient
from mcr.models.replies import BAD_OUTPUT, Reply, valid_text
from mcr.models.requests import Request
from mcr.records.reviews import Usage
from mcr.settings.calls import CallSettings

if TYPE_CHECKING:
    from anthropic.types import Message, ModelInfo

_CLOCK_SKEW_SECONDS = 600
_FINISH_REASONS = {
    "end_turn": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "schema_enforcement_failed": BAD_OUTPUT,
}
# An error in a batch has a type, but no status.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
}


class Anthropic(Provider):
    URL, URL_VARIABLE, API_KEY_VARIABLE = "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"
    BATCH_REQUESTS, BATCH_BYTES = 100_000, 100_000_000  # It takes 256 MB, but a batch is held in memory to be sent.
    MOST_UNIONS, DEFAULT_OUTPUT_CAP = 16, 32_000

    def __init__(self, model: Model, settings: CallSettings) -> None:
        import anthropic

        super().__init__(model, settings)
        self._client = anthropic.AsyncAnthropic(
            api_key=self._api_key or "none",
            base_url=model.base_url.removesuffix("/v1"),
            http_client=anthropic.DefaultAioHttpClient(**self._http_options()),
            timeout=self._timeout(),
            max_retries=0,
        )

    @classmethod
    def thinking_budget(cls, model: Model) -> int:
        thinking = model.params.get("thinking")
        budget = thinking.get("budget_tokens") if isinstance(thinking, dict) else None
        return budget if isinstance(budget, int) else 0

    @classmethod
    def cache_rules(cls, model: Model) -> CacheRules:
        return CacheRules(4096 if re.search(r"(opus|haiku)-4-[567]", model.name) else 1024, takes_breakpoints=True)

    def _body(self, request: Request) -> dict[str, Any]:
        from anthropic import transform_schema

        params = {name: value for name, value in self.model.params.items() if name not in OUTPUT_LIMITS}
        output = dict(params.pop("output_config", {}))
        if (effort := params.pop("reasoning_effort", None)) == "none":
            params.setdefault("thinking", {"type": "disabled"})
        elif effort:
            params.setdefault("thinking", {"type": "adaptive"})
            output["effort"] = "low" if effort == "minimal" else effort
        if self.model.response_format == "json_schema":
            output["format"] = {"type": "json_schema", "schema": transform_schema(request.schema)}
        content = request.text_blocks({"cache_control": {"type": "ephemeral"}})
        return {
            "model": self.model.name,
            "max_tokens": request.output_cap or self.model.max_output_tokens or self.DEFAULT_OUTPUT_CAP,
            "messages": [{"role": "user", "content": content if request.cache_ends else request.prompt}],
            **({"output_config": output} if output else {}),
            **params,
        }

    async def send(self, request: Request) -> Reply:
        body = self._body(request)
        required = {name: body.pop(name) for name in ("model", "max_tokens", "messages")}
        message = await self._client.messages.create(**required, extra_body=body)
        if fault := getattr(message, "error", None):
            raise self.error(200, fault)
        return self._reply(message)

    def _reply(self, message: "Message") -> Reply:
        if not isinstance(getattr(message, "content", None), list):
            raise ReplyLost(f"{self.model} sent a body that is not a message")
        reply = Reply(
            content=valid_text("".join(block.text for block in message.content if block.type == "text")),
            refusal="Claude declined to answer" if message.stop_reason == "refusal" else None,
            finish_reason=_FINISH_REASONS.get(message.stop_reason or "", message.stop_reason),
            id=message.id,
            served_by=message.model,
        )
        if not (used := message.usage):
            return reply
        read, written = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
        usage = Usage(
            input_tokens=(used.input_tokens or 0) + read + written,  # Anthropic's own count leaves the cache out.
            cached_tokens=read,
            cache_write_tokens=written,
            output_tokens=used.output_tokens or 0,
            reasoning_tokens=(used.output_tokens_details and used.output_tokens_details.thinking_tokens) or 0,
        )
        return reply.replace(usage=usage, metered=usage.input_tokens > 0)

    async def listing(self) -> Listing:
        from anthropic import NotFoundError

        try:
            return _listing(await self._client.models.retrieve(self.model.name))
        except NotFoundError:  # A gateway may have only the list, or not even that.
            listed = [(each.id, _listing(each)) async for each in self._client.models.list(limit=1000)]
            return find_model(self.model.name, listed)

    async def close(self) -> None:
        await self._client.close()

    def refusal(self, error: Exception) -> Refusal | None:
        from anthropic import APIStatusError

        return (error.status_code, error.body, error.response.headers) if isinstance(error, APIStatusError) else None

    def batch_line(self, request: Request) -> dict[str, Any]:
        return {"custom_id": request.address, "params": self._body(request)}

    async def create_batch(self, submission: Submission, lines: Iterator[dict[str, Any]]) -> str:
        return (await self._client.messages.batches.create(requests=cast(Any, list(lines)))).id

    async def batches_like(self, submission: Submission) -> AsyncIterator[str]:
        """A batch carries no label of ours, so it is known by its time and size. Its rows are matched by address."""
        async for batch in self._client.messages.batches.list(limit=100):
            if batch.created_at.timestamp() < submission.uploaded_at - _CLOCK_SKEW_SECONDS:
                return
            if sum(batch.request_counts.model_dump().values()) == len(submission.keys):
                yield batch.id

    async def batch_state(self, batch_id: str) -> BatchState:
        batch = await self._client.messages.batches.retrieve(batch_id)
        if isinstance(batch, str):
            raise ReplyLost(f"{self.model} sent a body that is not a batch")
        if batch.processing_status != "ended":
            return BatchState("running")
        return BatchState("cancelled" if batch.cancel_initiated_at else "ended", results=batch.results_url and batch_id)

    async def batch_rows(self, state: BatchState) -> list[BatchRow]:
        rows: list[BatchRow] = []
        if state.results:
            async for row in await self._client.messages.batches.results(state.results):
                if row.result.type == "succeeded":
                    rows.append((row.custom_id, self._reply(row.result.message)))
                elif row.result.type == "errored":
                    fault = row.result.error.error
                    rows.append((row.custom_id, self.error(_STATUSES.get(fault.type, 500), fault.to_dict())))
                else:
                    rows.append((row.custom_id, Transient(f"the request was {row.result.type}")))
        return rows


def _listing(found: "ModelInfo") -> Listing:
    shutdown = found.retires_at.date() if found.retires_at else None
    return Listing(exists=True, retired=found.lifecycle == "retired", shutdown=shutdown)
