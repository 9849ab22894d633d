"""`--max-cost`: money is set aside for a call before it is sent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcr.calls.prices import cost_of
from mcr.calls.questions import Deferred
from mcr.calls.requests import Request
from mcr.errors import McrError
from mcr.records.reviews import Usage
from mcr.settings.calls import CallSettings

FIRST_OUTPUT_TOKENS = 2000  # assumed of a model that has no limit on output and has not answered yet


class Budget:
    def __init__(self, settings: CallSettings) -> None:
        self._settings = settings
        self._spent = 0.0
        self._held: dict[str, float] = {}
        self._longest: dict[tuple[str, str], int] = {}  # output, by stage and model
        self._undercount: dict[str, float] = {}  # the most that billed input has been over our estimate, by model
        self._released = asyncio.Condition()
        self._closed = False

    @asynccontextmanager
    async def holding(self, request: Request) -> AsyncIterator[None]:
        """Waits while the calls in flight might need the money; raises `Deferred` if it is not there."""
        if self._settings.max_cost is None:
            yield
            return
        async with self._released:
            await self._released.wait_for(lambda: not self._held or (self._is_bounded(request) and self._fits(request)))
            self.hold(request)
        try:
            yield
        finally:
            self.release(request.key)
            async with self._released:
                self._released.notify_all()

    def hold(self, request: Request) -> None:
        if self._settings.max_cost is None:
            return
        if not self._fits(request):
            self._closed = not self._held
            raise Deferred(f"the next call could pass --max-cost {self._settings.max_cost:g}; run again to go on")
        self._held[request.key] = self._most(request)

    def release(self, key: str) -> None:
        self._held.pop(key, None)

    def charge(self, request: Request, usage: Usage | None) -> None:
        """A call that gave no usage is charged what was set aside for it."""
        if self._settings.max_cost is None:
            return
        if usage is None or usage.cost is None:
            self._spent += self._most(request)
            return
        self._spent += usage.cost
        name = request.model.name
        self._longest[request.stage, name] = max(self._longest.get((request.stage, name), 0), usage.output_tokens)
        self._undercount[name] = max(self._undercount.get(name, 1), usage.input_tokens / request.input_tokens())

    def _is_bounded(self, request: Request) -> bool:
        return (request.stage, request.model.name) in self._longest

    def _fits(self, request: Request) -> bool:
        needed = self._spent + sum(self._held.values()) + self._most(request)
        return not self._closed and needed <= (self._settings.max_cost or 0)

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
