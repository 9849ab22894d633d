"""What every provider offers. A provider's SDK is slow to import, so it is imported only when a call is made."""

import asyncio
import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from time import time
from typing import IO, TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from mcr import registry
from mcr.models.models import Model, api_key
from mcr.models.providers.model_lists import Listing
from mcr.models.providers.server_errors import (
    ErrorAsReply,
    ReplyLost,
    Stalled,
    Unreachable,
    blames_account,
    classify,
    redact,
)
from mcr.models.replies import PROMPT_CUT, Reply
from mcr.models.requests import Request
from mcr.models.tokens import was_cut_short
from mcr.records.base import Record
from mcr.settings.calls import CallSettings
from mcr.settings.certificates import refuse_bad_certificate, tls_context

if TYPE_CHECKING:
    import httpx2

DEFAULT_TIME_LIMIT = 600.0
CONNECT_SECONDS = 10.0
READ_SECONDS = 60.0  # This is added to the time limit, which ends a model's call first. It bounds the other calls.
LIST_SECONDS = 10.0  # A run does not wait longer for a list of models.
ABSENT = (404, 405, 501)  # The server has no such object or endpoint.
_SHORTEST_REAL_API_KEY = 16  # A placeholder such as "none" is also a word that a reply may hold.

Refusal = tuple[int, Any, Mapping[str, str]]  # A refusal is the status, body and headers of an error response.
BatchRow = tuple[str, Reply | Exception]  # A row is a request's address, and what came of it.


class CacheRules(NamedTuple):
    least_tokens: int = 1024  # A shorter prefix is not cached.
    takes_breakpoints: bool = False  # If not, it caches every prompt by itself, at no charge.


class Submission(Record):
    """Requests that are on their way to a batch or in one, and whose answers we have yet to collect."""

    stage: str
    model: Model
    keys: tuple[str, ...]  # These are the requests' addresses.
    file_id: str
    uploaded_at: int = 0
    batch_id: str | None = None
    output_caps: dict[str, int] = {}  # Each limit is under its request's address.


@dataclass(frozen=True)
class BatchState:
    status: Literal["running", "ended", "cancelled", "failed"]
    done: int = 0
    error: dict[str, Any] = field(default_factory=dict)
    results: Any = None  # The provider needs this in order to read the rows.


class Absent(Exception):
    """Raised in place of a response whose status is in ABSENT, where the caller asked for that."""


class Provider(ABC):
    """One model's connection. The methods that a provider implements raise its SDK's own errors."""

    URL: ClassVar[str]
    URL_VARIABLE: ClassVar[str]
    API_KEY_VARIABLE: ClassVar[str]
    BATCH_REQUESTS: ClassVar[int]
    BATCH_BYTES: ClassVar[int]
    KEEPS_FILES: ClassVar[bool] = False  # Can a later command make a batch out of what `upload` sent?
    MOST_UNIONS: ClassVar[int | None] = None  # The limit is for one schema. A nullable field is a union.
    DEFAULT_OUTPUT_CAP: ClassVar[int | None] = None  # Set this for an API that requires a limit on output tokens.

    def __init__(self, model: Model, settings: CallSettings) -> None:
        self.model, self._api_key = model, api_key(model)
        self._time_limit, self._concurrency = settings.time_limit or DEFAULT_TIME_LIMIT, settings.concurrency

    @classmethod
    def thinking_budget(cls, model: Model) -> int:
        """The output tokens that the model's parameters set aside for reasoning. A limit must leave room for them."""
        return 0

    @classmethod
    def cache_rules(cls, model: Model) -> CacheRules:
        return CacheRules()

    @abstractmethod
    async def send(self, request: Request) -> Reply: ...

    @abstractmethod
    async def listing(self) -> Listing: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    def refusal(self, error: Exception) -> Refusal | None:
        """The error response that the SDK's error stands for, if it stands for one."""

    @abstractmethod
    def batch_line(self, request: Request) -> dict[str, Any]: ...

    async def upload(self, lines: IO[bytes]) -> tuple[str, int]:
        """Returns an id for a batch's requests, and the time. By default they are sent only with the batch itself."""
        return f"mcr-{uuid.uuid4().hex}", int(time())

    @abstractmethod
    async def create_batch(self, submission: Submission, lines: Iterator[dict[str, Any]]) -> str: ...

    @abstractmethod
    def batches_like(self, submission: Submission) -> AsyncIterator[str]:
        """The ids of the batches that may have been made of this submission, newest first."""

    @abstractmethod
    async def batch_state(self, batch_id: str) -> BatchState: ...

    @abstractmethod
    async def batch_rows(self, state: BatchState) -> list[BatchRow]: ...

    async def complete(self, request: Request) -> Reply:
        """One attempt at one request."""
        try:
            with self.translating_errors():
                async with asyncio.timeout(self._time_limit):
                    reply = await self.send(request)
        except ErrorAsReply as error:
            return error.reply
        if self.model.base_url != self.URL and was_cut_short(request.prompt, reply.usage.input_tokens):
            reply = reply.replace(finish_reason=PROMPT_CUT)
        if self._api_key and len(self._api_key) >= _SHORTEST_REAL_API_KEY and self._api_key in reply.to_json():
            return Reply.model_validate_json(reply.to_json().replace(self._api_key, "[key]"))
        return reply

    async def look_up(self) -> Listing:
        """A server that hides its list, or sends something else in its place, may still take calls."""
        with suppress(ReplyLost, Stalled), self.translating_errors():
            try:
                async with asyncio.timeout(min(self._time_limit, LIST_SECONDS)):
                    return await self.listing()
            except (ValueError, TypeError, AttributeError):  # The SDKs raise these for a body of another shape.
                pass
            except Exception as error:
                if not (refusal := self.refusal(error)) or blames_account(*refusal[:2]):
                    raise
        return Listing()

    def error(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> Exception:
        return classify(self.model, status, body, headers or {}, self._api_key)

    @contextmanager
    def translating_errors(self, absent: bool = False) -> Iterator[None]:
        """An SDK's errors can hold the API key, so none is passed on or chained."""
        import aiohttp
        import httpx2

        try:
            yield
        except TimeoutError:
            raise Stalled(f"{self.model} gave no reply in {self._time_limit:g} s") from None
        except json.JSONDecodeError:
            raise ReplyLost(f"{self.model} sent a body that is cut off or is not JSON") from None
        except Exception as error:
            if refusal := self.refusal(error):
                raise (Absent() if absent and refusal[0] in ABSENT else self.error(*refusal)) from None
            refuse_bad_certificate(error, f"the server of {self.model}")
            causes = list(_causes(error))
            if not any(isinstance(cause, httpx2.RequestError | aiohttp.ClientError) for cause in causes):
                raise
            unsent = (httpx2.ConnectError, httpx2.ConnectTimeout, aiohttp.ClientConnectorError)
            kind = Unreachable if any(isinstance(cause, unsent) for cause in causes) else ReplyLost
            reason = redact(str(error.__cause__ or error), self._api_key)
            raise kind(f"the connection to {self.model} failed: {reason}") from None

    def _timeout(self) -> "httpx2.Timeout":
        import httpx2

        connect = min(CONNECT_SECONDS, self._time_limit / 2)
        return httpx2.Timeout(None, connect=connect, read=READ_SECONDS + self._time_limit)

    def _http_options(self) -> dict[str, Any]:
        """Returns the options that every SDK's HTTP client gets."""
        import httpx2

        return {
            "limits": httpx2.Limits(max_connections=self._concurrency, keepalive_expiry=15),
            "verify": tls_context(),
        }


def provider_of(model: Model) -> type[Provider]:
    provider: type[Provider] = registry.load("provider", model.provider)
    return provider


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
