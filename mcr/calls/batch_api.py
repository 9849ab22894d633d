"""One batch at the provider, from the upload to its answers."""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import suppress

import openai
from openai.types import Batch
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from mcr.calls.batch_files import URL, AnswerRow, RequestFile, Submission
from mcr.calls.faults import Transient, fault
from mcr.calls.models import api_key
from mcr.calls.replies import valid_json
from mcr.calls.sender import BACKOFF, MOST_ATTEMPTS
from mcr.calls.transport import Transport
from mcr.errors import McrError
from mcr.store import Table

log = logging.getLogger(__name__)

FIRST_POLL, LONGEST_POLL = 0.1, 60.0
_ENDED = ("completed", "expired", "cancelled", "failed")
_retried = retry(
    retry=retry_if_exception_type(Transient), stop=stop_after_attempt(MOST_ATTEMPTS), wait=BACKOFF, reraise=True
)


class BatchApi:
    def __init__(self, transport: Transport, submissions: Table[Submission]) -> None:
        self._client, self._translating_errors = transport.client, transport.translating_errors
        self._submissions = submissions
        self._may_exist = True

    @_retried
    async def upload(self, file: RequestFile) -> Submission:
        file.content.seek(0)
        with self._translating_errors():
            try:
                stored = await self._client.files.create(file=("requests.jsonl", file.content), purpose="batch")
            except openai.NotFoundError:
                raise McrError(f"{file.model.base_url} has no Batch API; leave out --batch") from None
        submission = Submission(
            stage=file.stage,
            model=file.model,
            keys=tuple(file.keys),
            file_id=stored.id,
            uploaded_at=stored.created_at or 0,
        )
        self._submissions.put(stored.id, submission)
        self._may_exist = False
        return submission

    async def results(self, submission: Submission) -> tuple[Iterator[AnswerRow], bool]:
        """Waits for the batch to end. Gives its rows, and whether someone cancelled it."""
        batch_id = submission.batch_id or await self._create(submission)
        self._submissions.put(submission.file_id, submission.replace(batch_id=batch_id))
        batch = await self._ended(batch_id, len(submission.keys))
        if batch is None:
            return iter(()), False
        if batch.status == "failed" and not batch.output_file_id:
            self._submissions.delete(submission.file_id)
            raise _refusal(submission, batch)
        files = [await self._download(name) for name in (batch.output_file_id, batch.error_file_id) if name]
        return _rows(files), batch.status == "cancelled"

    @_retried
    async def _create(self, submission: Submission) -> str:
        """After a kill or a lost response the batch may exist already, and its input file tells it apart."""
        with self._translating_errors():
            if self._may_exist:
                async for batch in self._client.batches.list(limit=100):
                    if batch.input_file_id == submission.file_id:
                        return batch.id
                    if batch.created_at < submission.uploaded_at:  # newest first
                        break
            self._may_exist = True
            try:
                batch = await self._client.batches.create(
                    input_file_id=submission.file_id, endpoint=URL, completion_window="24h"
                )
            except (openai.BadRequestError, openai.NotFoundError):
                self._submissions.delete(submission.file_id)
                raise
            return batch.id

    async def _ended(self, batch_id: str, size: int) -> Batch | None:
        log.info("Waiting for batch %s (%d requests). You can stop; the same command picks it up.", batch_id, size)
        pause, shown = FIRST_POLL, 0
        while (batch := await self._retrieve(batch_id)) and batch.status not in _ENDED:
            if batch.request_counts and batch.request_counts.completed != shown:
                shown = batch.request_counts.completed
                log.info("Batch %s: %d of %d done.", batch_id, shown, size)
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, LONGEST_POLL)
        return batch

    @_retried
    async def _retrieve(self, batch_id: str) -> Batch | None:
        with self._translating_errors():
            try:
                return await self._client.batches.retrieve(batch_id)
            except openai.NotFoundError:
                return None

    @_retried
    async def _download(self, file_id: str) -> bytes:
        with self._translating_errors():
            try:
                return (await self._client.files.content(file_id)).content
            except openai.NotFoundError:  # providers delete results after some weeks
                return b""


def _rows(files: list[bytes]) -> Iterator[AnswerRow]:
    for content in files:
        for line in content.splitlines():
            with suppress(ValueError):  # its request counts as unanswered
                yield AnswerRow.model_validate_json(valid_json(json.loads(line)))


def _refusal(submission: Submission, batch: Batch) -> McrError:
    first = batch.errors.data[0].to_dict() if batch.errors and batch.errors.data else {}
    error = fault(submission.model, 400, first, {}, api_key(submission.model))
    if isinstance(error, McrError):
        return error
    advice = ". Set --batch-tokens below your account's limit" if first.get("code") == "token_limit_exceeded" else ""
    return McrError(f"batch {batch.id} failed. {error}{advice}")
