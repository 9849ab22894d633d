"""Sending a request until it is answered or further attempts are of no use."""

import asyncio
import logging
from collections.abc import Callable
from time import monotonic

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from mcr.models.models import Model
from mcr.models.pacing import Pace
from mcr.models.questions import CallError, Deferred, Overflow, Unavailable
from mcr.models.replies import TIME_LIMIT, Reply
from mcr.models.requests import Request
from mcr.models.server_errors import Filtered, Stalled, Throttled, Transient, Unreachable
from mcr.models.transport import Transport
from mcr.settings.calls import CallSettings

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 8
MOST_STALLS = 3  # one may be a dead connection; this many are a slow model
OUTAGE_SECONDS = 25.0  # a server that was working gets this long to come back
BACKOFF = wait_random_exponential(multiplier=0.2, max=3)


class _StopRule:
    """Decides, after each failed attempt at one call, whether to give up."""

    def __init__(self, pace: Pace, may_repeat: Callable[[], bool]) -> None:
        self._pace, self._may_repeat = pace, may_repeat
        self._was_failing, self._replies_seen = pace.failing, pace.replies
        self.stalls = 0

    def __call__(self, state: RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        if isinstance(error, Stalled):
            self.stalls += 1
            return not self._may_repeat() or self.stalls == MOST_STALLS
        fell_silent = 0 < self._pace.replies == self._replies_seen
        self._replies_seen = self._pace.replies
        if self._was_failing and self._pace.failing:
            return True
        if fell_silent and isinstance(error, Throttled):  # the pace ends this, by finding the model down
            return False
        if fell_silent and isinstance(error, Unreachable) and state.idle_for < OUTAGE_SECONDS:
            return False
        return state.attempt_number - self.stalls >= MOST_ATTEMPTS


class Sender:
    def __init__(self, settings: CallSettings) -> None:
        self._settings = settings
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._transports: dict[str, Transport] = {}
        self._paces: dict[str, Pace] = {}
        self._warned: set[str] = set()
        self.stopped: Exception | None = None  # what ended the run; nothing is sent after it

    def transport(self, model: Model) -> Transport:
        if (address := model.to_json()) not in self._transports:
            self._transports[address] = Transport(model, self._settings)
        return self._transports[address]

    async def send(self, request: Request, may_repeat: Callable[[], bool]) -> Reply:
        """`may_repeat` is asked after each attempt that the model may have worked on for nothing."""
        model = request.model
        if str(model) not in self._paces:
            self._paces[str(model)] = Pace(model, self._settings.concurrency)
        pace = self._paces[str(model)]
        stop = _StopRule(pace, may_repeat)
        retrying = AsyncRetrying(retry=retry_if_exception_type(Transient), stop=stop, wait=BACKOFF, reraise=True)
        try:
            return await retrying(self._attempt, request, pace)
        except Stalled:
            if stop.stalls < MOST_STALLS:
                raise Deferred("another attempt could pass --max-cost") from None
            return Reply(finish_reason=TIME_LIMIT)
        except Filtered as error:
            return Reply(refusal=str(error))
        except Overflow as error:
            self._warn_once(model, error)
            raise
        except Unavailable as error:
            self._warn_once(model, error)
            pace.note_lost_call(str(error))
            raise Unavailable(str(error)) from None

    async def _attempt(self, request: Request, pace: Pace) -> Reply:
        transport = self.transport(request.model)
        expected = request.input_tokens() if request.model.tokens_per_minute else 0
        async with self._slots, pace.turn(expected):
            if self.stopped:
                raise self.stopped
            started = monotonic()
            reply = await transport.complete(request)
        usage = reply.usage.replace(seconds=round(monotonic() - started, 3))
        pace.count_tokens(max(usage.input_tokens + usage.output_tokens - expected, 0))
        return reply.replace(usage=usage)

    def _warn_once(self, model: Model, error: CallError) -> None:
        if (kind := f"{model} {type(error)}") not in self._warned:
            self._warned.add(kind)
            log.warning("A call gave no answer: %s.", error)

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.client.close()
