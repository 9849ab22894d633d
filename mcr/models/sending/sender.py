"""Sending a request until it is answered or further attempts are of no use."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from time import monotonic

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random_exponential

from mcr.models.models import Model
from mcr.models.providers.interface import Provider, provider_of
from mcr.models.providers.server_errors import (
    CapTooHigh,
    PromptRejected,
    ReplyLost,
    Stalled,
    Throttled,
    Transient,
    Unreachable,
    overflow,
)
from mcr.models.questions import CallError, Deferred, Overflow, TimedOut, Unavailable
from mcr.models.replies import Reply
from mcr.models.requests import Request
from mcr.models.sending.pacing import Pace
from mcr.settings.calls import CallSettings

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 8
MOST_STALLS = 3  # A single stall may be only a dead connection.
LEAST_CEILING = 500  # A server that has no room for this much output has no room for the prompt.
OUTAGE_SECONDS = 25.0  # A server that was working gets this long to come back.
BACKOFF = wait_random_exponential(multiplier=0.2, max=3)


class _StopRule:
    """Decides, after each failed attempt at one call, whether to give up."""

    def __init__(self, pace: Pace, may_repeat: Callable[[], bool]) -> None:
        self._pace, self._may_repeat = pace, may_repeat
        self._was_failing, self._replies_seen = pace.failing, pace.replies
        self.stalls, self.out_of_money = 0, False

    def __call__(self, state: RetryCallState) -> bool:
        error = state.outcome and state.outcome.exception()
        if isinstance(error, Stalled | ReplyLost) and not self._may_repeat():
            self.out_of_money = True
            return True
        if isinstance(error, Stalled):
            self.stalls += 1
            return self.stalls == MOST_STALLS or self._pace.failing
        fell_silent = 0 < self._pace.replies == self._replies_seen
        self._replies_seen = self._pace.replies
        if self._was_failing and self._pace.failing:
            return True
        if fell_silent and isinstance(error, Throttled):  # The pacer ends this, by finding the model down.
            return False
        if fell_silent and isinstance(error, Unreachable) and state.idle_for < OUTAGE_SECONDS:
            return False
        return state.attempt_number - self.stalls >= MOST_ATTEMPTS


class Sender:
    def __init__(self, settings: CallSettings) -> None:
        self._settings = settings
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._providers: dict[str, Provider] = {}
        self._paces: dict[str, Pace] = {}
        self._warned: set[str] = set()
        self.stopped: Exception | None = None  # This error ended the run, and nothing is sent after it.

    def provider(self, model: Model) -> Provider:
        if (described := model.to_json()) not in self._providers:
            self._providers[described] = provider_of(model)(model, self._settings)
        return self._providers[described]

    async def send(self, request: Request, may_repeat: Callable[[], bool]) -> Reply:
        """`may_repeat` is asked after each attempt that the model may have worked on for nothing."""
        model = request.model
        if str(model) not in self._paces:
            self._paces[str(model)] = Pace(model, self._settings.concurrency)
        pace = self._paces[str(model)]
        stop = _StopRule(pace, may_repeat)
        retrying = AsyncRetrying(retry=retry_if_exception_type(Transient), stop=stop, wait=BACKOFF, reraise=True)
        try:
            reply: Reply = await retrying(self._attempt_within_limits, request, pace)
        except (Overflow, PromptRejected) as error:
            self._warn_once(model, error)
            raise
        except Unavailable as error:
            if stop.out_of_money:
                raise Deferred(f"{error}, and another attempt could pass --max-cost") from None
            self._warn_once(model, error)
            pace.note_lost_call(str(error))
            raise (TimedOut if isinstance(error, Stalled) else Unavailable)(str(error)) from None
        return reply

    async def _attempt_within_limits(self, request: Request, pace: Pace) -> Reply:
        """Halves our limit on output until the model takes it.

        A reply that is cut off at that limit is the model's failure.
        """
        sent = request
        while True:
            try:
                reply = await self._attempt(sent, pace)
            except CapTooHigh as error:
                if (sent.output_cap or 0) < 2 * LEAST_CEILING:
                    raise overflow(str(error)) from None
                sent = replace(sent, output_cap=(sent.output_cap or 0) // 2)
            else:
                return reply if request.least_output and sent is not request else reply.under(sent.output_cap)

    async def _attempt(self, request: Request, pace: Pace) -> Reply:
        provider = self.provider(request.model)
        expected = request.input_tokens() if request.model.tokens_per_minute else 0
        async with self._slots, pace.turn(expected):
            if self.stopped:
                raise self.stopped
            started = monotonic()
            reply = await provider.complete(request)
        usage = reply.usage.replace(seconds=round(monotonic() - started, 3))
        pace.count_tokens(max(usage.input_tokens + usage.output_tokens - expected, 0))
        return reply.replace(usage=usage)

    def _warn_once(self, model: Model, error: CallError) -> None:
        if (kind := f"{model} {type(error)}") not in self._warned:
            self._warned.add(kind)
            log.warning("A call gave no answer: %s.", error)

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()
