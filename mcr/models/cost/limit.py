"""`--max-cost`: each call is sent with a limit on its output, and the most that it can cost is reserved first."""

import asyncio
from dataclasses import replace
from typing import NamedTuple

from mcr.errors import McrError
from mcr.models.cost.prices import cost_of
from mcr.models.providers.interface import provider_of
from mcr.models.questions import Deferred
from mcr.models.replies import Reply
from mcr.models.requests import Request
from mcr.records.reviews import Usage
from mcr.settings.calls import CallSettings

ROOMY_OUTPUT = 16_000  # A call gets this limit while there is money. Few replies come near it.
LEAST_OUTPUT = 256  # A call is not worth sending with less.
BATCH_OUTPUT = 2000  # A large limit would make batches many and small, so a fair sample of replies lowers it.
FAIR_SAMPLE = 20
FRAMING_TOKENS = 400  # A provider adds about this much to a prompt, such as its own words on the schema.


class _Reservation(NamedTuple):
    dollars: float = 0.0
    input_tokens: int = 0


class _PeakUsage(NamedTuple):
    """The most that the replies of one stage and model have used."""

    replies: int = 0
    output: int = 0
    input_ratio: float = 1.0  # This is relative to our own count.
    underestimated_input: int = 0


class CostLimit:
    """What is spent and what is reserved never add up to more than the limit."""

    def __init__(self, settings: CallSettings) -> None:
        self._settings = settings
        self._spent = self._reserved = 0.0
        self._reservations: dict[str, _Reservation] = {}
        self._billed: dict[tuple[str, str], _PeakUsage] = {}
        self._queue, self._released = asyncio.Lock(), asyncio.Event()
        self._reached = False

    async def reserve_in_turn(self, request: Request) -> Request:
        """Waits while the calls in flight might need the money, and for a first reply that shows what one costs."""
        async with self._queue:
            while self._reservations and not (
                (request.stage, request.model.name) in self._billed and self._has_room(request)
            ):
                self._released.clear()
                await self._released.wait()
            return self.reserve(request)

    def reserve(self, request: Request) -> Request:
        """Gives the request with the limit on output that it must be sent with."""
        model, provider = request.model, provider_of(request.model)
        thinking = provider.thinking_budget(model)
        if self._settings.max_cost is None:
            if provider.DEFAULT_OUTPUT_CAP and not model.max_output_tokens:
                return replace(request, output_cap=max(provider.DEFAULT_OUTPUT_CAP + thinking, request.least_output))
            return request
        cap = self._wanted_output(request)
        if not self._has_room(request):
            # Only a call that goes alone gets a tight limit, since any other could have more by waiting.
            least = min(cap, max(LEAST_OUTPUT + thinking, self._billed_like(request).output, request.least_output))
            cap = 0 if self._reservations or self._reached else self._affordable_output(request)
            if cap < least:
                self._reached |= not (self._reservations or request.least_output)
                raise Deferred(f"the next call could pass --max-cost {self._settings.max_cost:g}")
        self._reservations[request.address] = reserved = _Reservation(self._cost(request, cap), _most_input(request))
        self._reserved += reserved.dollars
        return request if cap == model.max_output_tokens else replace(request, output_cap=cap)

    def release(self, address: str) -> None:
        self._reserved -= self._reservations.pop(address, _Reservation()).dollars
        self._released.set()

    def charge(self, address: str, reply: Reply) -> None:
        """A reply that gave no usage is charged all that was reserved for it."""
        reservation, usage = self._reservations.get(address, _Reservation()), reply.usage
        self._spent += reservation.dollars if usage.cost is None else usage.cost
        billed = self._billed.get((reply.stage, reply.model), _PeakUsage())
        billed = billed._replace(replies=billed.replies + 1, output=max(billed.output, usage.output_tokens))
        if 0 < reservation.input_tokens < usage.input_tokens:
            billed = billed._replace(
                input_ratio=max(billed.input_ratio, usage.input_tokens / reservation.input_tokens),
                underestimated_input=max(billed.underestimated_input, usage.input_tokens),
            )
        self._billed[reply.stage, reply.model] = billed

    def charge_abandoned(self, address: str) -> bool:
        """An attempt whose reply never came may be billed all the same. Returns whether there is money for another."""
        if (reservation := self._reservations.get(address)) is None:
            return True
        self._spent += reservation.dollars
        return self._free() >= 0

    def _free(self) -> float:
        return (self._settings.max_cost or 0) - self._spent - self._reserved + 1e-12

    def _has_room(self, request: Request) -> bool:
        return not self._reached and self._cost(request, self._wanted_output(request)) <= self._free()

    def _billed_like(self, request: Request) -> _PeakUsage:
        return self._billed.get((request.stage, request.model.name), _PeakUsage())

    def _wanted_output(self, request: Request) -> int:
        model, billed = request.model, self._billed_like(request)
        usual = BATCH_OUTPUT if self._settings.batch and billed.replies >= FAIR_SAMPLE else ROOMY_OUTPUT
        usual += provider_of(model).thinking_budget(model)
        return model.max_output_tokens or max(usual, 2 * billed.output, request.least_output)

    def _affordable_output(self, request: Request) -> int:
        for_input = self._cost(request, 0)
        for_a_token = (self._cost(request, 1000) - for_input) / 1000
        return int((self._free() - for_input) / for_a_token) if for_a_token else 0

    def _cost(self, request: Request, output_tokens: int) -> float:
        model, billed = request.model, self._billed_like(request)
        read = max(round(_most_input(request) * billed.input_ratio), billed.underestimated_input)
        costs = [
            cost_of(
                Usage(input_tokens=read, cache_write_tokens=written, output_tokens=output_tokens), model, self._settings
            )
            for written in (0, read)
        ]
        if None in costs:
            raise McrError(
                f'--max-cost needs the price of {model.name}. Add [prices."{model.name}"] to mcr.toml, '
                "with `input` and `output` in US dollars for a million tokens"
            )
        return max(cost or 0 for cost in costs)


def _most_input(request: Request) -> int:
    return FRAMING_TOKENS + request.most_input_tokens
