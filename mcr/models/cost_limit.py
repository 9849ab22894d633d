"""`--max-cost`: money is reserved for a call before it is sent."""

import asyncio
from typing import NamedTuple

from mcr.errors import McrError
from mcr.models.prices import cost_of
from mcr.models.questions import Deferred
from mcr.models.replies import Reply
from mcr.models.requests import Request
from mcr.models.tokens import BYTES, count_tokens
from mcr.records.reviews import Usage
from mcr.settings.calls import CallSettings

# Output tokens assumed where `params` sets no limit on them.
FIRST_OUTPUT = 2000
WORST_OUTPUT = 16_000
FAIR_SAMPLE = 20  # replies; after these, batches drop the worst case, which would make them many and small


class _Reservation(NamedTuple):
    likely: float = 0.0  # an estimate that errs high
    worst: float = 0.0
    input_tokens: int = 0


class _Billed(NamedTuple):
    """The most that the replies of one stage and model have used."""

    replies: int = 0
    output: int = 0
    input_ratio: float = 1.0  # to our estimate
    underestimated_input: int = 0


class CostLimit:
    """Calls go together only if the worst case of all fits. So the limit can be passed only by one that goes alone."""

    def __init__(self, settings: CallSettings) -> None:
        self._settings = settings
        self._spent = self._reserved = 0.0
        self._reservations: dict[str, _Reservation] = {}
        self._billed: dict[tuple[str, str], _Billed] = {}
        self._queue, self._released = asyncio.Lock(), asyncio.Event()
        self._reached = False

    async def reserve_in_turn(self, request: Request) -> None:
        """Waits while the calls in flight might need the money, and for a first reply that shows what one costs."""
        async with self._queue:
            group = request.stage, request.model.name
            while self._reservations and not (group in self._billed and self._fits(self._estimate(request))):
                self._released.clear()
                await self._released.wait()
            self.reserve(request)

    def reserve(self, request: Request) -> None:
        if self._settings.max_cost is None:
            return
        if not self._fits(reservation := self._estimate(request)):
            self._reached = not self._reservations
            raise Deferred(f"the next call could pass --max-cost {self._settings.max_cost:g}")
        self._reservations[request.key] = reservation
        self._reserved += reservation.worst

    def release(self, key: str) -> None:
        self._reserved -= self._reservations.pop(key, _Reservation()).worst
        self._released.set()

    def charge(self, key: str, reply: Reply) -> None:
        """A reply that gave no usage is charged its estimate."""
        reservation, usage = self._reservations.get(key, _Reservation()), reply.usage
        self._spent += reservation.likely if usage.cost is None else usage.cost
        billed = self._billed.get((reply.stage, reply.model), _Billed())
        output = usage.output_tokens if reply.metered else max(count_tokens(reply.content, BYTES), FIRST_OUTPUT // 2)
        billed = billed._replace(replies=billed.replies + 1, output=max(billed.output, output))
        if 0 < reservation.input_tokens < usage.input_tokens:
            billed = billed._replace(
                input_ratio=max(billed.input_ratio, usage.input_tokens / reservation.input_tokens),
                underestimated_input=max(billed.underestimated_input, usage.input_tokens),
            )
        self._billed[reply.stage, reply.model] = billed

    def charge_abandoned(self, key: str) -> bool:
        """An attempt that we gave up on may be billed all the same. Is there money for another?"""
        if (reservation := self._reservations.get(key)) is None:
            return True
        self._spent += reservation.likely
        return self._has(self._reserved if len(self._reservations) > 1 else reservation.likely)

    def _fits(self, new: _Reservation) -> bool:
        return not self._reached and self._has(self._reserved + new.worst if self._reservations else new.likely)

    def _has(self, dollars: float) -> bool:
        return self._spent + dollars <= (self._settings.max_cost or 0) + 1e-12

    def _estimate(self, request: Request) -> _Reservation:
        model, counted = request.model, request.input_tokens()
        billed = self._billed.get((request.stage, model.name), _Billed())
        input_tokens = max(round(counted * billed.input_ratio), billed.underestimated_input)

        def cost(output_tokens: int) -> float:
            usage = Usage(input_tokens=input_tokens, output_tokens=model.max_output_tokens or output_tokens)
            if (dollars := cost_of(usage, model, self._settings, cache_write_tokens=input_tokens)) is None:
                raise McrError(
                    f'--max-cost needs the price of {model.name}. Add [prices."{model.name}"] to mcr.toml, '
                    "with `input` and `output` in US dollars for a million tokens"
                )
            return dollars

        likely = 2 * billed.output or FIRST_OUTPUT
        worst = likely if self._settings.batch and billed.replies >= FAIR_SAMPLE else max(likely, WORST_OUTPUT)
        return _Reservation(cost(likely), cost(worst), counted)
