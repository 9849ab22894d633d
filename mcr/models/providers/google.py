"""`google/NAME`: Gemini, through the Gemini API. It caches the start of a prompt by itself, at no charge."""

from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any, cast

from pydantic import ValidationError
from pydantic.alias_generators import to_snake

from mcr.errors import McrError
from mcr.models.models import OUTPUT_LIMITS, Model
from mcr.models.providers.interface import BatchRow, BatchState, CacheRules, Provider, Refusal, Submission
from mcr.models.providers.model_lists import Listing, find_model
from mcr.models.providers.server_errors import ReplyLost
from mcr.models.replies import BAD_OUTPUT, Reply, valid_text
from mcr.models.requests import Request
from mcr.records.reviews import Usage
from mcr.settings.calls import CallSettings
from mcr.storage.files import explain

if TYPE_CHECKING:
    from google.genai.types import GenerateContentResponse, JobError

# Gemini 2 takes a budget of tokens where later models take a level.
_BUDGETS = {"none": 0, "minimal": 512, "low": 1024, "medium": 8192, "high": 24_576}
_FINISH_REASONS = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    **dict.fromkeys(("MALFORMED_RESPONSE", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"), BAD_OUTPUT),
    **dict.fromkeys(("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"), "content_filter"),
}
_STATUSES = {3: 400, 5: 404, 7: 403, 8: 429, 9: 400, 16: 401}  # An error in a batch has a gRPC code.


class Google(Provider):
    URL = "https://generativelanguage.googleapis.com"
    URL_VARIABLE, API_KEY_VARIABLE = "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"
    BATCH_REQUESTS, BATCH_BYTES = 50_000, 18_000_000  # Requests that are sent with their batch may take 20 MB.

    def __init__(self, model: Model, settings: CallSettings) -> None:
        import httpx2
        from google.genai import Client, types

        super().__init__(model, settings)
        self._config = _config(model)
        # With a client of its own making, the SDK would repeat a broken call without our knowing.
        self._http = httpx2.AsyncClient(timeout=self._timeout(), **self._http_options())
        options = types.HttpOptions(
            base_url=model.base_url.removesuffix("/v1beta"),
            api_version=model.api_version or "v1beta",
            httpx_async_client=self._http,
            timeout=round(1000 * (self._timeout().read or 0)),
        )
        self._client = Client(vertexai=False, api_key=self._api_key or "none", http_options=options).aio

    @classmethod
    def cache_rules(cls, model: Model) -> CacheRules:
        return CacheRules(2048 if "gemini-2.5" in model.name else 4096)

    def _config_of(self, request: Request) -> dict[str, Any]:
        config = dict(self._config)
        if cap := request.output_cap or self.model.max_output_tokens:
            config["max_output_tokens"] = cap
        if self.model.response_format != "text":
            config["response_mime_type"] = "application/json"
        if self.model.response_format == "json_schema":
            config["response_json_schema"] = request.schema
        return config

    async def send(self, request: Request) -> Reply:
        config: Any = self._config_of(request) | {"automatic_function_calling": {"disable": True}}
        try:
            return self._reply(
                await self._client.models.generate_content(
                    model=self.model.name, contents=request.prompt, config=config
                )
            )
        except ValidationError:
            raise ReplyLost(f"{self.model} sent a body that is not a response") from None

    def _reply(self, response: "GenerateContentResponse") -> Reply:
        reply = Reply(id=response.response_id, served_by=response.model_version)
        if used := response.usage_metadata:
            thoughts = used.thoughts_token_count or 0
            usage = Usage(
                input_tokens=used.prompt_token_count or 0,
                cached_tokens=used.cached_content_token_count or 0,
                output_tokens=(used.candidates_token_count or 0) + thoughts,
                reasoning_tokens=thoughts,
            )
            reply = reply.replace(usage=usage, metered=usage.input_tokens > 0)
        if response.prompt_feedback and (blocked := response.prompt_feedback.block_reason):
            return reply.replace(refusal=f"Gemini blocked the prompt ({blocked.value})")
        if not response.candidates:
            raise ReplyLost(f"{self.model} sent a response with no candidate")
        candidate = response.candidates[0]
        parts = (candidate.content and candidate.content.parts) or []
        content = valid_text("".join(part.text or "" for part in parts if not part.thought))
        reason = candidate.finish_reason.value if candidate.finish_reason else "OTHER"
        if reason not in _FINISH_REASONS and not content:
            raise ReplyLost(f"{self.model} broke off its reply ({reason})")
        return reply.replace(content=content, finish_reason=_FINISH_REASONS.get(reason, reason))

    async def listing(self) -> Listing:
        """The API gives no shutdown dates. A retired model leaves the list."""
        pages = await self._client.models.list(config={"page_size": 1000})
        return find_model(self.model.name, [(each.name, Listing(exists=True)) async for each in pages if each.name])

    async def close(self) -> None:
        await self._http.aclose()

    def refusal(self, error: Exception) -> Refusal | None:
        from google.genai.errors import APIError, UnknownApiResponseError

        if isinstance(error, UnknownApiResponseError):
            return 200, "the body is cut off or is not JSON", {}
        return (
            (error.code, error.details, getattr(error.response, "headers", {})) if isinstance(error, APIError) else None
        )

    def batch_line(self, request: Request) -> dict[str, Any]:
        return {"contents": request.prompt, "config": self._config_of(request), "metadata": {"key": request.address}}

    async def create_batch(self, submission: Submission, lines: Iterator[dict[str, Any]]) -> str:
        requests = cast(Any, list(lines))
        batch = await self._client.batches.create(
            model=self.model.name, src=requests, config={"display_name": submission.file_id}
        )
        if not batch.name:
            raise ReplyLost(f"{self.model} did not name the new batch")
        return batch.name

    async def batches_like(self, submission: Submission) -> AsyncIterator[str]:
        async for batch in await self._client.batches.list(config={"page_size": 100}):
            if batch.name and batch.display_name == submission.file_id:
                yield batch.name

    async def batch_state(self, batch_id: str) -> BatchState:
        batch = await self._client.batches.get(name=batch_id)
        state = batch.state.value.removeprefix("JOB_STATE_") if batch.state else ""
        rows = (batch.dest and batch.dest.inlined_responses) or []
        if state not in ("SUCCEEDED", "PARTIALLY_SUCCEEDED", "EXPIRED", "CANCELLED", "FAILED"):
            return BatchState("running")
        if state == "FAILED" and not rows:
            return BatchState("failed", error={"message": batch.error and batch.error.message})
        return BatchState("cancelled" if state == "CANCELLED" else "ended", results=rows)

    async def batch_rows(self, state: BatchState) -> list[BatchRow]:
        return [(row.metadata["key"], self._outcome(row.response, row.error)) for row in state.results if row.metadata]

    def _outcome(self, response: "GenerateContentResponse | None", fault: "JobError | None") -> Reply | Exception:
        if not response:
            return self.error(_STATUSES.get((fault and fault.code) or 0, 500), fault and fault.message)
        try:
            return self._reply(response)
        except ReplyLost as error:
            return error


def _config(model: Model) -> dict[str, Any]:
    """The user's parameters, as the SDK's `GenerateContentConfig` takes them."""
    from google.genai.types import GenerateContentConfig

    config = {to_snake(name): value for name, value in model.params.items() if name not in OUTPUT_LIMITS}
    if effort := config.pop("reasoning_effort", None):
        by_budget = effort == "none" or (model.name.startswith("gemini-2") and effort in _BUDGETS)
        thinking = {"thinking_budget": _BUDGETS[effort]} if by_budget else {"thinking_level": str(effort).upper()}
        config.setdefault("thinking_config", thinking)
    try:
        GenerateContentConfig.model_validate(config)
    except ValidationError as error:
        raise McrError(f"{model.spec} does not take the params in mcr.toml: {explain(error)}") from None
    return config
