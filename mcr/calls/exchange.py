"""Where each request gets its reply. One for each command, so its limits hold across stages and machines."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING

from mcr.calls.budget import Budget
from mcr.calls.prices import cost_of
from mcr.calls.questions import Deferred
from mcr.calls.replies import Reply
from mcr.calls.requests import Request
from mcr.calls.spend import Ledger
from mcr.records.reviews import Usage
from mcr.settings import Settings
from mcr.store import Table

if TYPE_CHECKING:
    from mcr.calls.sender import Sender


class Exchange:
    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._ledger = settings, ledger
        self._budget = Budget(settings)
        self._flights: dict[str, asyncio.Task[Reply]] = {}
        self._fresh: set[str] = set()
        self._counted: set[str] = set()

    @cached_property
    def _replies(self) -> Table[Reply]:
        return self._settings.workspace.table("replies", Reply)

    @cached_property
    def _sender(self) -> "Sender":
        from mcr.calls.sender import Sender

        return Sender(self._settings)

    async def fetch(self, request: Request, anew: bool) -> Reply:
        key = request.key
        if key not in self._flights:
            if (stored := self._replies.get(key)) and (not anew or key in self._fresh):
                if key not in self._fresh and key not in self._counted:
                    self._counted.add(key)
                    self._ledger.add("reused", request.stage, request.model.name, stored.usage)
                return stored
            self._flights[key] = asyncio.create_task(self._obtain(request))
            self._flights[key].add_done_callback(lambda _: self._flights.pop(key))
        return await asyncio.shield(self._flights[key])

    async def _obtain(self, request: Request) -> Reply:
        if not self._settings.calls_servers:
            usage = Usage(input_tokens=request.input_tokens(), output_tokens=600)
            usage = usage.replace(cost=cost_of(usage, request.model, self._settings.prices))
            self._ledger.add("remaining", request.stage, request.model.name, usage)
            raise Deferred("a dry run")
        async with self._budget.holding(request):
            reply = await self._sender.send(request, lambda: self._budget.charge(request, None))
            usage = reply.usage.replace(cost=cost_of(reply.usage, request.model, self._settings.prices))
            reply = reply.replace(usage=usage)
            self._replies.put(request.key, reply)
            self._fresh.add(request.key)
            self._budget.charge(request, usage)
            self._ledger.add("paid", request.stage, request.model.name, usage)
            return reply

    async def close(self) -> None:
        if "_sender" in vars(self):
            await self._sender.close()
