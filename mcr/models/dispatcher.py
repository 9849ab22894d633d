"""Gets each request its reply: from the store, a server, a batch or an answer file."""

import asyncio
from dataclasses import replace
from functools import cached_property, partial
from importlib import import_module
from typing import TYPE_CHECKING

from mcr.models.batch.files import AnswerFiles, RequestFiles, write_requests
from mcr.models.caller import Batched
from mcr.models.cost.dry_run import ExpectedUsage
from mcr.models.cost.limit import CostLimit
from mcr.models.cost.prices import cost_of
from mcr.models.models import Model
from mcr.models.providers.interface import Submission
from mcr.models.providers.model_lists import Listing
from mcr.models.questions import CallError, Deferred, Overflow
from mcr.models.replies import CAPPED, NOT_THE_MODELS_FAULT, Reply
from mcr.models.requests import Request
from mcr.models.served import ServedModels
from mcr.models.spend import Kind, Ledger
from mcr.settings.calls import CallSettings
from mcr.settings.reviewing import PromptSettings
from mcr.settings.workspace import WorkspaceSettings
from mcr.storage.store import Table
from mcr.storage.subjects import Subjects

if TYPE_CHECKING:
    from mcr.models.batch.queue import Batches
    from mcr.models.sending.sender import Sender

GRACE_SECONDS = 3.0  # When an error ends the run, replies that are on their way get this long.
LOAD_PRICES_AFTER = 0.6  # After this many seconds, the first calls are out.


class CallerSettings(CallSettings, PromptSettings, WorkspaceSettings):
    """All that making and counting calls reads."""


class Dispatcher:
    """Each command has one, so its limits hold across stages and machines.

    Its parts are made on first use: a command that asks no model opens no table and imports no client.
    """

    def __init__(self, settings: CallerSettings, ledger: Ledger) -> None:
        self._settings, self._ledger = settings, ledger
        self._cost_limit, self._request_files = CostLimit(settings), RequestFiles()
        self._answer_files = (
            AnswerFiles(settings.read_answers, settings.write_requests) if settings.read_answers else None
        )
        self._in_flight: dict[str, asyncio.Task[Reply]] = {}
        self._counted_as: dict[str, Kind] = {}

    @cached_property
    def _replies(self) -> Table[Reply]:
        return self._settings.workspace.table("replies", Reply)

    @cached_property
    def _subjects(self) -> Subjects:
        return Subjects(self._settings.workspace)

    @cached_property
    def _served(self) -> ServedModels:
        return ServedModels(self._settings.workspace)

    @cached_property
    def _submissions(self) -> Table[Submission]:
        return self._settings.workspace.table("batches", Submission)

    @cached_property
    def _in_batches(self) -> set[str]:
        return {address for submission in self._submissions.values() for address in submission.keys}

    @cached_property
    def _expected(self) -> ExpectedUsage:
        return ExpectedUsage(self._settings, self._settings.tokenizer, self._replies)

    @cached_property
    def _sender(self) -> "Sender":
        from mcr.models.sending.sender import Sender

        # The price list loads while the first replies are awaited, when there is nothing else to do.
        asyncio.get_running_loop().call_later(LOAD_PRICES_AFTER, import_module, "genai_prices.data")
        return Sender(self._settings)

    @cached_property
    def batches(self) -> "Batches":
        from mcr.models.batch.queue import Batches

        return Batches(self._settings, self._submissions, self._sender, self._cost_limit, self._store)

    async def fetch(self, request: Request, anew: bool) -> Reply:
        """With `anew`, only a reply that this command paid for will do."""
        address = request.address
        if request.subject and not self._settings.dry_run:
            self._subjects.note(request.subject, address)
        if address not in self._in_flight:
            stored = self._replies.get(address)
            is_final = stored and not anew and stored.finish_reason not in NOT_THE_MODELS_FAULT
            if stored and (is_final or self._counted_as.get(address) == "paid"):
                return self._reuse(request, stored)
            if stored and stored.finish_reason == CAPPED:  # The same limit would buy the same cut-off reply.
                request = replace(request, least_output=2 * stored.usage.output_tokens)
            self._in_flight[address] = asyncio.create_task(self._obtain(request, stored))
            self._in_flight[address].add_done_callback(partial(self._forget, address))
        return await asyncio.shield(self._in_flight[address])

    async def look_up(self, model: Model) -> Listing:
        return await self._sender.provider(model).look_up()

    def _forget(self, address: str, call: "asyncio.Task[Reply]") -> None:
        del self._in_flight[address]
        if not call.cancelled():
            call.exception()  # Otherwise asyncio would log the error where the job that asked has gone.

    async def _obtain(self, request: Request, stored: Reply | None) -> Reply:
        try:
            if not self._settings.calls_servers:
                return self._from_files(request, stored)
            if self._settings.batch:
                raise self.batches.enter(request).with_traceback(None)
            if request.address in self._in_batches:
                raise Deferred("a batch holds them; collect it with --batch")
            return await self._send(request)
        except Deferred as error:
            if not isinstance(error, Batched):
                self._count_remaining(request, str(error))
            raise

    async def _send(self, request: Request) -> Reply:
        request = await self._cost_limit.reserve_in_turn(request)
        try:
            reply = await self._sender.send(request, partial(self._cost_limit.charge_abandoned, request.address))
            reply = reply.replace(estimated_input=request.input_tokens())
            return self._store(request.address, request.stage, request.model, reply)
        except CallError:
            raise
        except Exception as error:  # Every further call would meet a bad API key or a full disk too.
            self._sender.stopped = error
            raise
        finally:
            self._cost_limit.release(request.address)

    def _from_files(self, request: Request, stored: Reply | None) -> Reply:
        row = self._answer_files.get(request.address) if self._answer_files else None
        outcome = row.outcome(request.model) if row else None
        if isinstance(outcome, Overflow):
            raise outcome
        if isinstance(outcome, Reply) and not (stored and _is_same(stored, outcome)):
            if self._settings.dry_run:
                return self._reuse(request, outcome)
            return self._store(request.address, request.stage, request.model, outcome)
        raise Deferred("a dry run" if self._settings.dry_run else "waiting for answer files")

    def _store(self, address: str, stage: str, model: Model, reply: Reply) -> Reply:
        cost = cost_of(reply.usage, model, self._settings) if reply.metered else None
        reply = reply.replace(usage=reply.usage.replace(cost=cost), stage=stage, model=model.name)
        self._replies.put(address, reply)
        self._served.note(reply)
        self._counted_as[address] = "paid"
        self._cost_limit.charge(address, reply)
        self._ledger.add("paid", stage, model.name, reply.usage)
        return reply

    def _reuse(self, request: Request, reply: Reply) -> Reply:
        if request.address not in self._counted_as:
            self._counted_as[request.address] = "reused"
            self._ledger.add("reused", request.stage, request.model.name, reply.usage)
        return reply.replace(from_store=self._counted_as[request.address] == "reused")

    def _count_remaining(self, request: Request, reason: str) -> None:
        if self._counted_as.get(request.address) != "remaining":
            self._counted_as[request.address], self._ledger.held_back = "remaining", reason
            self._ledger.add("remaining", request.stage, request.model.name, self._expected.of(request))
            if self._settings.write_requests:
                self._request_files.add(request)

    async def wait_for_paid_replies(self) -> None:
        if "_sender" in vars(self) and self._sender.stopped and self._in_flight:
            await asyncio.wait(self._in_flight.values(), timeout=GRACE_SECONDS)

    async def close(self, finished: bool) -> None:
        if "_sender" in vars(self):
            await self._sender.close()
        if self._answer_files:
            self._answer_files.close(calls_remain=self._ledger.held_back is not None)
        if self._settings.write_requests and finished and not self._settings.dry_run:
            write_requests(self._request_files.take(), self._settings.write_requests)


def _is_same(one: Reply, other: Reply) -> bool:
    return (one.id, one.content, one.finish_reason) == (other.id, other.content, other.finish_reason)
