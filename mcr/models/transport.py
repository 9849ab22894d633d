"""One attempt at one request, through the openai client. Importing this module takes most of a second."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import quote

import aiohttp
import httpx2
import openai
from pydantic_core import to_json

from mcr.models.models import Model, api_key
from mcr.models.replies import Completion, Reply, valid_json
from mcr.models.requests import Request
from mcr.models.server_errors import Stalled, Transient, Unreachable, classify, redact
from mcr.settings.calls import CallSettings

DEFAULT_TIME_LIMIT = 600.0
CONNECT_SECONDS = 10.0
READ_SECONDS = 60.0  # beyond the time limit, which ends a chat call first; it bounds the Batch API's calls
_SHORTEST_REAL_KEY = 16  # a stand-in such as "none" is also a word that a reply may hold
_ssl_context = cache(httpx2.create_ssl_context)  # loading the certificates is most of the work of making a client


class Transport:
    def __init__(self, model: Model, settings: CallSettings) -> None:
        time_limit = settings.time_limit or DEFAULT_TIME_LIMIT
        limits = httpx2.Limits(max_connections=settings.concurrency, keepalive_expiry=15)
        connect_seconds = min(CONNECT_SECONDS, time_limit / 2)
        self._model, self._key, self._time_limit = model, api_key(model), time_limit
        options: dict[str, Any] = {
            "api_key": self._key or "none",
            "http_client": openai.DefaultAioHttpClient(limits=limits, verify=_ssl_context()),
            "timeout": httpx2.Timeout(None, connect=connect_seconds, read=READ_SECONDS + time_limit),
            "max_retries": 0,
        }
        self.client: openai.AsyncOpenAI
        if model.api_version:
            endpoint = model.base_url.removesuffix("/openai")
            self.client = openai.AsyncAzureOpenAI(azure_endpoint=endpoint, api_version=model.api_version, **options)
            self._url = f"{endpoint}/openai/deployments/{quote(model.name)}/chat/completions"
        else:
            self.client = openai.AsyncOpenAI(base_url=model.base_url, **options)
            self._url = f"{model.base_url}/chat/completions"

    async def complete(self, request: Request) -> Reply:
        # Ready bytes and a whole URL skip the client's typed layer, which costs more than the rest of the call.
        with self.translating_errors():
            async with asyncio.timeout(self._time_limit):
                text = await self.client.post(self._url, content=to_json(request.body), cast_to=str)
        if self._key and len(self._key) >= _SHORTEST_REAL_KEY:
            text = text.replace(self._key, "[key]")
        body = None
        try:
            body = json.loads(text)
            reply = Completion.model_validate_json(valid_json(body)).reply()
        except (ValueError, RecursionError):
            error = body if isinstance(body, dict) and body.get("error") else "the body is not a chat completion"
            raise classify(self._model, 200, error, {}, self._key) from None
        if reply.finish_reason in ("error", "abort"):
            raise Transient(f"{self._model} broke off its reply")
        return reply

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """The client's errors can hold the key, so none is passed on or chained."""
        try:
            yield
        except openai.APIStatusError as error:
            raise classify(self._model, error.status_code, error.body, error.response.headers, self._key) from None
        except TimeoutError:
            raise Stalled(f"{self._model} gave no reply in {self._time_limit:g} s") from None
        except (openai.APIConnectionError, aiohttp.ClientError) as error:
            cause = redact(str(error.__cause__ or error), self._key)
            raise Unreachable(f"the connection to {self._model} failed: {cause}") from None
