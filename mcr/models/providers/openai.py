"""`openai/NAME`: Chat Completions, at OpenAI, at Azure or at any compatible server."""

import json
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Any, TypeVar
from urllib.parse import quote, urlsplit

from pydantic import AliasPath, Field
from pydantic_core import to_json

from mcr.models.models import Model
from mcr.models.providers.chat_format import URL, AnswerRow, Completion, request_row
from mcr.models.providers.interface import BatchRow, BatchState, CacheRules, Provider, Refusal, Submission
from mcr.models.providers.model_lists import Listing, find_model
from mcr.models.providers.server_errors import ReplyLost
from mcr.models.replies import Reply, valid_json
from mcr.models.requests import Request
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.settings.calls import CallSettings

R = TypeVar("R", bound=Record)
_FIRST_WITH_BREAKPOINTS = (5, 6)


class _Created(Record):
    id: str
    created_at: float | None = None
    input_file_id: str | None = None


class _ListPage(Record):
    data: list[_Created]
    has_more: bool | None = None


class _ListedModel(Record):
    id: str
    aliases: tuple[str, ...] | None = None
    shutdown_date: datetime | None = None

    def listing(self) -> Listing:
        shutdown = self.shutdown_date.date() if self.shutdown_date else None
        return Listing(exists=True, retired=bool(shutdown and shutdown <= datetime.now(UTC).date()), shutdown=shutdown)


class _ModelPage(Record):
    data: list[_ListedModel]
    has_more: bool | None = None


class _Batch(Record):
    status: str
    output_file_id: str | None = None
    error_file_id: str | None = None
    done: int | None = Field(None, validation_alias=AliasPath("request_counts", "completed"))
    error: dict[str, Any] = Field({}, validation_alias=AliasPath("errors", "data", 0))


class OpenAI(Provider):
    """Bodies are read raw: compatible servers stray from the SDK's types, and it passes on a cut-off body as whole."""

    URL, URL_VARIABLE, API_KEY_VARIABLE = "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"
    BATCH_REQUESTS, BATCH_BYTES, KEEPS_FILES = 50_000, 200_000_000, True

    def __init__(self, model: Model, settings: CallSettings) -> None:
        import openai

        super().__init__(model, settings)
        options: dict[str, Any] = {
            "api_key": self._api_key or "none",
            "http_client": openai.DefaultAioHttpClient(**self._http_options()),
            "timeout": self._timeout(),
            "max_retries": 0,
        }
        self._client: openai.AsyncOpenAI
        if model.api_version:
            endpoint = model.base_url.removesuffix("/openai")
            self._client = openai.AsyncAzureOpenAI(azure_endpoint=endpoint, api_version=model.api_version, **options)
            self._url = f"{endpoint}/openai/deployments/{quote(model.name)}/chat/completions"
        else:
            self._client = openai.AsyncOpenAI(base_url=model.base_url, **options)
            self._url = f"{model.base_url}/chat/completions"
        self._at_azure = bool(model.api_version) or ".azure." in urlsplit(model.base_url).netloc
        # OpenAI's newer models refuse `max_tokens`, and many other servers ignore its successor.
        is_openais = model.base_url == self.URL or self._at_azure or re.match(r"gpt-\d|o\d", model.name)
        self._cap_name = "max_completion_tokens" if is_openais else "max_tokens"
        self._marks_cache, self._routes_to_cache = self.cache_rules(model).takes_breakpoints, bool(is_openais)

    @classmethod
    def cache_rules(cls, model: Model) -> CacheRules:
        version = re.match(r"gpt-(\d)(?!\d)(?:\.(\d+))?", model.name)
        number = (int(version[1]), int(version[2] or 0)) if version else (0, 0)
        return CacheRules(takes_breakpoints=number >= _FIRST_WITH_BREAKPOINTS)

    def _body(self, request: Request) -> dict[str, Any]:
        body = request.chat_body()
        if request.output_cap:
            body |= dict.fromkeys(
                body.keys() & {"max_tokens", "max_completion_tokens"} or [self._cap_name], request.output_cap
            )
        if self._routes_to_cache and request.cache_ends:  # Requests that share this go to the machine with their cache.
            body.setdefault("prompt_cache_key", digest(request.prompt[: request.cache_ends[0]])[:32])
        if self._marks_cache:  # Left to itself, OpenAI caches every prompt, and charges a quarter more for that.
            body.setdefault("prompt_cache_options", {"mode": "explicit"})
            if request.cache_ends:
                blocks = request.text_blocks({"prompt_cache_breakpoint": {"mode": "explicit"}})
                body["messages"] = [{"role": "user", "content": blocks}]
        return body

    async def send(self, request: Request) -> Reply:
        text, body = await self._post(request), None
        with suppress(ValueError, RecursionError):
            body = json.loads(text)
        try:
            completion = Completion.model_validate_json(valid_json(body))
        except (ValueError, RecursionError):
            if isinstance(body, list) or (isinstance(body, dict) and any(map(body.get, ("error", "code")))):
                raise self.error(200, body) from None
            raise ReplyLost(f"{self.model} sent a body that is not a chat completion") from None
        if fault := completion.fault():
            raise self.error(200, fault)
        return completion.reply()

    async def _post(self, request: Request) -> str:
        """Passing ready bytes and a whole URL skips the SDK's typed layer, which costs more than the rest of the
        call.
        """
        import openai

        body = self._body(request)
        try:
            return await self._client.post(self._url, content=to_json(body), cast_to=str)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            # A parameter that mcr added by itself must not stop a run at a server that does not take it.
            said = str(error.body)
            if "prompt_cache" in said:
                self._marks_cache = self._routes_to_cache = False
            elif "max_tokens" in body and re.search(r"[Uu]se .?max_completion_tokens", said):
                self._cap_name = "max_completion_tokens"
            elif "max_completion_tokens" in said and re.search(r"(?i)unrecognized|unknown|extra|unsupported", said):
                self._cap_name = "max_tokens"
            if (changed := self._body(request)) == body:
                raise
        return await self._client.post(self._url, content=to_json(changed), cast_to=str)

    async def listing(self) -> Listing:
        if self._at_azure:  # It lists models, but is called by the name of a deployment.
            return Listing()
        listed: list[_ListedModel] = []
        while True:
            after = {"after": listed[-1].id} if listed else None
            page = _parse(_ModelPage, (await self._client.models.with_raw_response.list(extra_query=after)).text)
            fresh = [entry for entry in page.data if entry not in listed]
            listed += fresh
            if not (page.has_more and fresh):
                names = ((name, entry.listing()) for entry in listed for name in (entry.id, *(entry.aliases or ())))
                return find_model(self.model.name, names, is_whole=not page.has_more)

    async def close(self) -> None:
        await self._client.close()

    def refusal(self, error: Exception) -> Refusal | None:
        from openai import APIStatusError

        return (error.status_code, error.body, error.response.headers) if isinstance(error, APIStatusError) else None

    def batch_line(self, request: Request) -> dict[str, Any]:
        return request_row(request.address, self._body(request))

    async def upload(self, lines: IO[bytes]) -> tuple[str, int]:
        raw = await self._client.files.with_raw_response.create(file=("requests.jsonl", lines), purpose="batch")
        stored = _parse(_Created, raw.text)
        return stored.id, int(stored.created_at or 0)

    async def create_batch(self, submission: Submission, lines: Iterator[dict[str, Any]]) -> str:
        create = self._client.batches.with_raw_response.create
        raw = await create(input_file_id=submission.file_id, endpoint=URL, completion_window="24h")
        return _parse(_Created, raw.text).id

    async def batches_like(self, submission: Submission) -> AsyncIterator[str]:
        from openai import omit

        after = None
        while True:
            raw = await self._client.batches.with_raw_response.list(limit=100, after=after or omit)
            page = _parse(_ListPage, raw.text)
            for batch in page.data:
                if batch.input_file_id == submission.file_id:
                    yield batch.id
                if batch.id == after or 0 < (batch.created_at or 0) < submission.uploaded_at:
                    return
            if not (page.has_more and page.data):
                return
            after = page.data[-1].id

    async def batch_state(self, batch_id: str) -> BatchState:
        batch = _parse(_Batch, (await self._client.batches.with_raw_response.retrieve(batch_id)).text)
        if batch.status not in ("completed", "expired", "cancelled", "failed"):
            return BatchState("running", batch.done or 0)
        if batch.status == "failed" and not batch.output_file_id:
            return BatchState("failed", error=batch.error)
        files = [file_id for file_id in (batch.output_file_id, batch.error_file_id) if file_id]
        return BatchState("cancelled" if batch.status == "cancelled" else "ended", results=files)

    async def batch_rows(self, state: BatchState) -> list[BatchRow]:
        from openai import NotFoundError

        rows = []
        for file_id in state.results:
            with suppress(NotFoundError):  # Results are deleted after some weeks.
                lines = (await self._client.files.content(file_id)).content.strip().splitlines()
                if lines and not lines[-1].endswith(b"}"):
                    raise ReplyLost("a batch's file of answers was cut off")
                for line in lines:
                    with suppress(ValueError):  # Its request counts as unanswered.
                        row = AnswerRow.model_validate_json(valid_json(json.loads(line)))
                        rows.append((row.custom_id, row.outcome(self.model, self._api_key)))
        return rows


def _parse(kind: type[R], body: str) -> R:
    try:
        return kind.model_validate_json(body)
    except ValueError:
        raise ReplyLost("the server sent a body that is cut off or not in OpenAI's format") from None
