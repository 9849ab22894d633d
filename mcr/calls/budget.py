"""`--max-cost`: money is set aside for a call before it is sent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from mcr.calls.prices import cost_of
from mcr.calls.questions import Deferred
from mcr.calls.replies import Reply
from mcr.calls.requests import Request
from mcr.errors import McrError
from mcr.records.reviews import Usage
from mcr.settings.calls import CallSettings

FIRST_OUTPUT_TOKENS = 2000  # assumed of a model that has no limit on output and has not answered yet


class _Hold(NamedTuple):
    cost: float = 0.0
    input_tokens: int = 0


class Budget:
    def __init__(self, settings: CallSettings) -> None:
        self._settings = settings
        self._committed = 0.0  # spent or set aside
        self._holds: dict[str, _Hold] = {}
        self._longest: dict[tuple[str, str], int] = {}  # output, by stage and model
        self._undercount: dict[str, float] = {}  # the most that billed input has been over our estimate, by model
        self._released = asyncio.Event()
        self._closed = False

    @asynccontextmanager
    async def holding(self, request: Request) -> AsyncIterator[None]:
        """Waits while the calls in flight might need the money, and for a first reply that shows what one costs."""
        while self._holds and not ((request.stage, request.model.name) in self._longest and self._fits(request)):
            self._released.clear()
            await self._released.wait()
        self.hold(request)
        try:
            yield
        finally:
            self.release(request.key)

    def hold(self, request: Request) -> None:
        if self._settings.max_cost is None:
            return
        if not self._fits(request):
            self._closed = not self._holds
            raise Deferred(f"the next call could pass --max-cost {self._settings.max_cost:g}")
        self._holds[request.key] = _Hold(self._most(request), request.input_tokens())
        self._committed += self._holds[request.key].cost

    def release(self, key: str) -> None:
        self._committed -= self._holds.pop(key, _Hold()).cost
        self._released.set()

    def charge(self, key: str, reply: Reply) -> None:
        """A reply that gave no usage is charged what was set aside for it."""
        hold, usage = self._holds.get(key, _Hold()), reply.usage
        self._committed += hold.cost if usage.cost is None else usage.cost
        output = usage.output_tokens if reply.metered else FIRST_OUTPUT_TOKENS // 2
        self._longest[reply.stage, reply.model] = max(self._longest.get((reply.stage, reply.model), 0), output)
        if hold.input_tokens:
            ratio = usage.input_tokens / hold.input_tokens
            self._undercount[reply.model] = max(self._undercount.get(reply.model, 1), ratio)

    def forfeit(self, key: str) -> bool:
        """An attempt that we gave up on may be billed all the same. Is there money for another?"""
        self._committed += self._holds.get(key, _Hold()).cost
        return self._settings.max_cost is None or self._committed <= self._settings.max_cost

    def _fits(self, request: Request) -> bool:
        return not self._closed and self._committed + self._most(request) <= (self._settings.max_cost or 0) + 1e-12

    def _most(self, request: Request) -> float:
        model = request.model
        longest = self._longest.get((request.stage, model.name))
        usage = Usage(
            input_tokens=round(request.input_tokens() * self._undercount.get(model.name, 1)),
            output_tokens=model.max_output_tokens or (FIRST_OUTPUT_TOKENS if longest is None else 2 * longest),
        )
        prices, batch = self._settings.prices, self._settings.batch
        cost = cost_of(usage, model, prices, batch=batch, cache_write_tokens=usage.input_tokens)
        if cost is None:
            raise McrError(
                f'--max-cost needs the price of {model.name}. Add [prices."{model.name}"] to mcr.toml, '
                "with `input` and `output` in US dollars for a million tokens"
            )
        return cost
