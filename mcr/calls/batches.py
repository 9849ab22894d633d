"""`--batch`: requests go out in files, and each file is recorded before it can cost anything."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Sequence

from mcr.calls.batch_api import BatchApi
from mcr.calls.batch_files import AnswerRow, RequestFile, RequestFiles, Submission
from mcr.calls.caller import Batched
from mcr.calls.cost_limit import CostLimit
from mcr.calls.models import Model, api_key
from mcr.calls.questions import CallError, Deferred, Unavailable
from mcr.calls.replies import Reply
from mcr.calls.requests import Request
from mcr.calls.sender import Sender
from mcr.calls.server_errors import Filtered, Transient, classify
from mcr.settings import Settings
from mcr.store import Table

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
            if inherited := self._submitted_earlier.get(key):
                self._resumed[inherited.file_id] = inherited
            else:
                self._request_files.add(request)
        return Batched("waiting for a batch")

    async def settle(self) -> None:
        """Submit what has gathered, and wait for every batch that a job needs."""
        self._following += [asyncio.create_task(self._submit(file)) for file in self._request_files.take()]
        # Not before now: answers that came in the middle of a round would split the next step over two batches.
        for file_id in self._resumed.keys() - self._followed:
            submission = self._resumed[file_id]
            self._followed.add(file_id)
            self._following.append(asyncio.create_task(self._follow(submission, self._api(submission.model))))
        await asyncio.gather(*self._following)

    def _api(self, model: Model) -> BatchApi:
        return BatchApi(self._sender.transport(model), self._submissions)

    async def _submit(self, file: RequestFile) -> None:
        api = self._api(file.model)
        try:
            with file.content:
                submission = await api.upload(file)
        except CallError as error:
            self._finish(file.model, file.keys, error)
        else:
            await self._follow(submission, api)

    async def _follow(self, submission: Submission, api: BatchApi) -> None:
        try:
            rows, cancelled = await api.results(submission)
        except CallError as error:  # the batch stays on record, for the next command
            self._finish(submission.model, submission.keys, error)
            return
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
        self._finish(submission.model, submission.keys)

    def _take(self, submission: Submission, row: AnswerRow) -> bool:
        """False where it is worth asking again."""
        model, reply = submission.model, row.reply()
        if reply is None:
            error = classify(model, *row.failure, {}, api_key(model))
            if isinstance(error, Transient):
                return False
            if not isinstance(error, Filtered):
                self._failures[row.custom_id] = error
                return True
            reply = Reply(refusal=str(error))
        self._store(row.custom_id, submission.stage, model, reply)
        return True

    def _finish(self, model: Model, keys: Sequence[str], error: CallError | None = None) -> None:
        if error:
            log.warning("A batch gave no answers: %s.", error)
            self._failures |= dict.fromkeys(keys, Unavailable(str(error)))
        for key in keys:
            self._cost_limit.release(key)
            self._submitted_earlier.pop(key, None)
            self._queued_tokens[str(model)] -= self._out.pop(key, 0)
