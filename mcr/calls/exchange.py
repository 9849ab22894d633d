"""Where each request gets its reply. One for each command, so its limits hold across stages and machines."""

import asyncio
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from mcr.calls.batch_files import Inbox, Outbox, Submission, write_requests
from mcr.calls.budget import Budget
from mcr.calls.caller import Batched
from mcr.calls.estimates import Estimator
from mcr.calls.faults import fault
from mcr.calls.models import Model
from mcr.calls.prices import cost_of
from mcr.calls.questions import Deferred, Overflow
from mcr.calls.replies import Reply
from mcr.calls.requests import Request
from mcr.calls.spend import Kind, Ledger
from mcr.settings import Settings
from mcr.store import Table

if TYPE_CHECKING:
    from mcr.calls.batches import Batches
    from mcr.calls.sender import Sender

GRACE_SECONDS = 3.0
_FIRST_CALLS_ARE_OUT = 0.6  # seconds


class Exchange:
    """Its parts are made on first use: a command that asks no model opens no table and imports no client."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._settings, self._ledger = settings, ledger
        self._budget, self._outbox = Budget(settings), Outbox()
        self._inbox = Inbox(settings.read_answers, settings.write_requests) if settings.read_answers else None
        self._flights: dict[str, asyncio.Task[Reply]] = {}
        self._booked: dict[str, Kind] = {}

    @cached_property
    def _replies(self) -> Table[Reply]:
        return self._settings.workspace.table("replies", Reply)

    @cached_property
    def _submissions(self) -> Table[Submission]:
        return self._settings.workspace.table("batches", Submission)

    @cached_property
    def _in_batches(self) -> set[str]:
        return {key for submission in self._submissions.values() for key in submission.keys}

    @cached_property
    def _estimator(self) -> Estimator:
        return Estimator(self._settings, self._replies)

    @cached_property
    def _sender(self) -> "Sender":
        from mcr.calls.sender import Sender

        # The price list loads while the first replies are awaited, when there is nothing else to do.
        asyncio.get_running_loop().call_later(_FIRST_CALLS_ARE_OUT, import_module, "genai_prices.data")
        return Sender(self._settings)

    @cached_property
    def batches(self) -> "Batches":
        from mcr.calls.batches import Batches

        return Batches(self._settings, self._submissions, self._sender, self._budget, partial(self._keep, batch=True))

    async def fetch(self, request: Request, anew: bool) -> Reply:
        """With `anew`, only a reply that this command paid for will do."""
        key = request.key
        if key not in self._flights:
            stored = self._replies.get(key)
            if stored and (not anew or self._booked.get(key) == "paid"):
                return self._reuse(request, stored)
            self._flights[key] = asyncio.create_task(self._obtain(request, stored))
            self._flights[key].add_done_callback(partial(self._land, key))
        return await asyncio.shield(self._flights[key])

    def _land(self, key: str, flight: "asyncio.Task[Reply]") -> None:
        del self._flights[key]
        if not flight.cancelled():
            flight.exception()  # or asyncio would log it where the job that asked has gone

    async def _obtain(self, request: Request, stored: Reply | None) -> Reply:
        try:
            if not self._settings.calls_servers:
                return self._from_files(request, stored)
            if self._settings.batch:
                raise self.batches.enter(request).with_traceback(None)
            if request.key in self._in_batches:
                raise Deferred("a batch holds them; collect it with --batch")
            return await self._send(request)
        except Deferred as error:
            if not isinstance(error, Batched):
                self._leave(request, str(error))
            raise

    async def _send(self, request: Request) -> Reply:
        async with self._budget.holding(request):
            reply = await self._sender.send(request, partial(self._budget.forfeit, request.key))
            try:
                return self._keep(request.key, request.stage, request.model, reply)
            except Exception as error:  # a full disk: every further reply would be lost too
                self._sender.stopped = error
                raise

    def _from_files(self, request: Request, stored: Reply | None) -> Reply:
        if self._inbox and (row := self._inbox.get(request.key)):
            if not (reply := row.reply()):
                if isinstance(error := fault(request.model, *row.failure, {}, None), Overflow):
                    raise error
            elif not (stored and _is_same(stored, reply)):
                if self._settings.dry_run:
                    return self._reuse(request, reply)
                return self._keep(request.key, request.stage, request.model, reply, batch=True)
        raise Deferred("a dry run" if self._settings.dry_run else "waiting for answer files")

    def _keep(self, key: str, stage: str, model: Model, reply: Reply, batch: bool = False) -> Reply:
        prices, written = self._settings.prices, reply.cache_write_tokens
        cost = cost_of(reply.usage, model, prices, batch=batch, cache_write_tokens=written) if reply.metered else None
        reply = reply.replace(usage=reply.usage.replace(cost=cost), stage=stage, model=model.name)
        self._replies.put(key, reply)
        self._booked[key] = "paid"
        self._budget.charge(key, reply)
        self._ledger.add("paid", stage, model.name, reply.usage)
        return reply

    def _reuse(self, request: Request, reply: Reply) -> Reply:
        if request.key not in self._booked:
            self._booked[request.key] = "reused"
            self._ledger.add("reused", request.stage, request.model.name, reply.usage)
        return reply

    def _leave(self, request: Request, reason: str) -> None:
        if self._booked.get(request.key) != "remaining":
            self._booked[request.key], self._ledger.held_back = "remaining", reason
            self._ledger.add("remaining", request.stage, request.model.name, self._estimator.usage(request))
            if self._settings.write_requests:
                self._outbox.add(request)

    async def let_land(self) -> None:
        """Where an error ended the run, the replies on their way are paid for, so wait a moment."""
        if "_sender" in vars(self) and self._sender.stopped and self._flights:
            await asyncio.wait(self._flights.values(), timeout=GRACE_SECONDS)

    async def close(self, finished: bool) -> None:
        if "_sender" in vars(self):
            await self._sender.close()
        if self._inbox:
            self._inbox.close(calls_remain=self._ledger.held_back is not None)
        if self._settings.write_requests and finished:
            write_requests(self._outbox.take(), self._settings.write_requests)


def _is_same(one: Reply, other: Reply) -> bool:
    return (one.id, one.content, one.finish_reason) == (other.id, other.content, other.finish_reason)
