"""`--batch`: requests go out in files, and each file is recorded before it can cost anything."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from mcr.models.batch.files import RequestFile, RequestFiles
from mcr.models.batch.job import BatchJob
from mcr.models.caller import Batched
from mcr.models.cost.limit import CostLimit
from mcr.models.models import Model
from mcr.models.providers.interface import Submission
from mcr.models.providers.server_errors import CapTooHigh, ErrorAsReply, Transient
from mcr.models.questions import CallError, Deferred, Unavailable
from mcr.models.replies import Reply
from mcr.models.requests import Request
from mcr.models.sending.sender import Sender
from mcr.settings.calls import CallSettings
from mcr.storage.store import Table

log = logging.getLogger(__name__)

MOST_SUBMISSIONS = 3  # One command submits a request at most this often.

Store = Callable[[str, str, Model, Reply], object]  # The arguments are the address, stage, model and reply.


class Batches:
    def __init__(
        self,
        settings: CallSettings,
        submissions: Table[Submission],
        sender: Sender,
        cost_limit: CostLimit,
        store: Store,
    ) -> None:
        self._settings, self._submissions, self._sender = settings, submissions, sender
        self._cost_limit, self._store = cost_limit, store
        self._request_files = RequestFiles()
        self._submitted_earlier = {
            address: submission for submission in submissions.values() for address in submission.keys
        }
        self._out: dict[str, int] = {}  # This holds the input tokens at each address.
        self._queued_tokens: Counter[str] = Counter()  # This is counted by model.
        # This holds a lower limit on output for each address where the model refused ours as too high.
        self._ceilings: dict[str, int] = {}
        self._tries: Counter[str] = Counter()
        self._failures: dict[str, Exception] = {}
        self._resumed: dict[str, Submission] = {}  # These are an earlier command's batches that a job needs.
        self._followed: set[str] = set()
        self._following: list[asyncio.Task[None]] = []

    def enter(self, request: Request) -> Exception:
        """Puts the request in a batch if it may go in one now. Returns the error to raise in place of its reply."""
        address, model = request.address, str(request.model)
        if address in self._failures:
            return self._failures[address]
        tokens, most = request.input_tokens(), self._settings.batch_tokens
        is_full = most and self._queued_tokens[model] and self._queued_tokens[model] + tokens > most
        if address not in self._out and not is_full:
            earlier = self._submitted_earlier.get(address)
            try:
                request = self._cost_limit.reserve(request)
            except Deferred as error:
                return Batched("waiting for a batch to free its budget") if self._out else error
            self._out[address] = tokens
            self._queued_tokens[model] += tokens
            self._tries[address] += 1
            if earlier:
                # The store may have come with a checkout, so it chooses neither the server nor the API key.
                self._resumed[earlier.file_id] = earlier.replace(model=request.model)
            else:
                if address in self._ceilings:
                    request = replace(request, output_cap=min(self._ceilings[address], request.output_cap or 1))
                self._request_files.add(request, self._sender.provider(request.model))
        return Batched("waiting for a batch")

    async def settle(self) -> None:
        """Submit what has gathered, and wait for every batch that a job needs."""
        # Resumed batches wait until now, because answers in the middle of a round would split the next step over two
        # batches.
        resumed = [self._resumed[file_id] for file_id in self._resumed.keys() - self._followed]
        self._followed.update(self._resumed)
        for batch in self._request_files.take() + resumed:
            self._following.append(asyncio.create_task(self._follow(batch)))
        await asyncio.gather(*self._following)

    async def _follow(self, batch: RequestFile | Submission) -> None:
        job = BatchJob(self._sender.provider(batch.model), self._submissions)
        addresses = batch.addresses if isinstance(batch, RequestFile) else batch.keys
        try:
            if isinstance(batch, RequestFile):
                with batch.content:
                    await self._collect(job, await job.submit(batch))
            else:
                await self._collect(job, batch)
        except CallError as error:  # The submission stays on record, for the next command.
            log.warning("A batch gave no answers: %s.", error)
            self._failures |= dict.fromkeys(addresses, Unavailable(str(error)))
            for address in addresses:  # The batch may still run, and be billed.
                self._cost_limit.charge_abandoned(address)
        for address in addresses:
            self._cost_limit.release(address)
            self._submitted_earlier.pop(address, None)
            self._queued_tokens[str(batch.model)] -= self._out.pop(address, 0)

    async def _collect(self, job: BatchJob, submission: Submission) -> None:
        rows, cancelled = await job.results(submission)
        unanswered = set(submission.keys)
        for address, outcome in rows:
            if address not in unanswered or isinstance(outcome, Transient):
                continue
            unanswered.remove(address)
            outcome = outcome.reply if isinstance(outcome, ErrorAsReply) else outcome
            if isinstance(outcome, Reply):
                self._store(
                    address, submission.stage, submission.model, outcome.under(submission.output_caps.get(address))
                )
            elif isinstance(outcome, CapTooHigh) and address in submission.output_caps:
                self._ceilings[address] = submission.output_caps[address] // 2
                unanswered.add(address)
            else:
                self._failures[address] = outcome
        self._submissions.delete(submission.file_id)
        for address in unanswered:
            if cancelled or self._tries[address] >= MOST_SUBMISSIONS:
                self._failures[address] = Unavailable(
                    "its batch was cancelled" if cancelled else "no batch answered it"
                )
        if unanswered:
            log.warning("Requests that a batch left unanswered: %d of %d.", len(unanswered), len(submission.keys))
