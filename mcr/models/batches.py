"""`--batch`: requests go out in files, and each file is recorded before it can cost anything."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable

from mcr.models.batch_api import BatchApi
from mcr.models.batch_files import AnswerRow, RequestFile, RequestFiles, Submission
from mcr.models.caller import Batched
from mcr.models.cost_limit import CostLimit
from mcr.models.models import Model, api_key
from mcr.models.questions import CallError, Deferred, Unavailable
from mcr.models.replies import Reply
from mcr.models.requests import Request
from mcr.models.sender import Sender
from mcr.models.server_errors import Transient
from mcr.settings import Settings
from mcr.storage.store import Table

log = logging.getLogger(__name__)

MOST_SUBMISSIONS = 3  # of one request by one command

Store = Callable[[str, str, Model, Reply], object]  # key, stage, model, reply


class Batches:
    def __init__(
        self, settings: Settings, submissions: Table[Submission], sender: Sender, cost_limit: CostLimit, store: Store
    ) -> None:
        self._settings, self._submissions, self._sender = settings, submissions, sender
        self._cost_limit, self._store = cost_limit, store
        self._request_files = RequestFiles()
        self._submitted_earlier = {key: submission for submission in submissions.values() for key in submission.keys}
        self._out: dict[str, int] = {}  # input tokens, by key
        self._queued_tokens: Counter[str] = Counter()  # by model
        self._tries: Counter[str] = Counter()
        self._failures: dict[str, Exception] = {}
        self._resumed: dict[str, Submission] = {}  # those of an earlier command that a job needs
        self._followed: set[str] = set()
        self._following: list[asyncio.Task[None]] = []

    def enter(self, request: Request) -> Exception:
        """Put the request in a batch if it may go in one now. Gives what to raise in place of its reply."""
        key, model = request.key, str(request.model)
        if key in self._failures:
            return self._failures[key]
        tokens, most = request.input_tokens(), self._settings.batch_tokens
        is_full = most and self._queued_tokens[model] and self._queued_tokens[model] + tokens > most
        if key not in self._out and not is_full:
            try:
                self._cost_limit.reserve(request)
            except Deferred as error:
                return Batched("waiting for a batch to free its budget") if self._out else error
            self._out[key] = tokens
            self._queued_tokens[model] += tokens
            self._tries[key] += 1
            if earlier := self._submitted_earlier.get(key):
                self._resumed[earlier.file_id] = earlier
            else:
                self._request_files.add(request)
        return Batched("waiting for a batch")

    async def settle(self) -> None:
        """Submit what has gathered, and wait for every batch that a job needs."""
        # Resumed ones not before now: answers in the middle of a round would split the next step over two batches.
        resumed = [self._resumed[file_id] for file_id in self._resumed.keys() - self._followed]
        self._followed.update(self._resumed)
        for batch in self._request_files.take() + resumed:
            self._following.append(asyncio.create_task(self._follow(batch)))
        await asyncio.gather(*self._following)

    async def _follow(self, batch: RequestFile | Submission) -> None:
        api = BatchApi(self._sender.transport(batch.model), self._submissions)
        try:
            if isinstance(batch, RequestFile):
                with batch.content:
                    batch = await api.upload(batch)
            await self._collect(api, batch)
        except CallError as error:  # a submission stays on record, for the next command
            log.warning("A batch gave no answers: %s.", error)
            self._failures |= dict.fromkeys(batch.keys, Unavailable(str(error)))
        for key in batch.keys:
            self._cost_limit.release(key)
            self._submitted_earlier.pop(key, None)
            self._queued_tokens[str(batch.model)] -= self._out.pop(key, 0)

    async def _collect(self, api: BatchApi, submission: Submission) -> None:
        rows, cancelled = await api.results(submission)
        unanswered = set(submission.keys)
        for row in rows:
            if row.custom_id in unanswered and self._take(submission, row):
                unanswered.remove(row.custom_id)
        self._submissions.delete(submission.file_id)
        for key in unanswered:
            if cancelled or self._tries[key] >= MOST_SUBMISSIONS:
                self._failures[key] = Unavailable("its batch was cancelled" if cancelled else "no batch answered it")
        if unanswered:
            log.warning("Requests that a batch left unanswered: %d of %d.", len(unanswered), len(submission.keys))

    def _take(self, submission: Submission, row: AnswerRow) -> bool:
        """False where it is worth asking again."""
        outcome = row.outcome(submission.model, api_key(submission.model))
        if isinstance(outcome, Transient):
            return False
        if isinstance(outcome, Reply):
            self._store(row.custom_id, submission.stage, submission.model, outcome)
        else:
            self._failures[row.custom_id] = outcome
        return True
