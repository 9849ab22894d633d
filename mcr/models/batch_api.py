"""One batch at the provider, from the upload to its answers."""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import openai
from pydantic import AliasPath, Field
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from mcr.errors import McrError
from mcr.models.batch_files import URL, AnswerRow, RequestFile, Submission
from mcr.models.models import api_key
from mcr.models.replies import valid_json
from mcr.models.sender import BACKOFF, MOST_ATTEMPTS
from mcr.models.server_errors import Transient, classify
from mcr.models.transport import Transport
from mcr.records.base import Record
from mcr.storage.store import Table

log = logging.getLogger(__name__)

R = TypeVar("R", bound=Record)
FIRST_POLL, LONGEST_POLL = 0.1, 60.0
_ENDED = ("completed", "expired", "cancelled", "failed")
_retried = retry(
    retry=retry_if_exception_type(Transient), stop=stop_after_attempt(MOST_ATTEMPTS), wait=BACKOFF, reraise=True
)


class _Created(Record):
    id: str
    created_at: float | None = None
    input_file_id: str | None = None


class _Page(Record):
    data: list[_Created]
    has_more: bool | None = None


class _Batch(Record):
    status: str
    output_file_id: str | None = None
    error_file_id: str | None = None
    done: int | None = Field(None, validation_alias=AliasPath("request_counts", "completed"))
    error: dict[str, Any] = Field({}, validation_alias=AliasPath("errors", "data", 0))


class BatchApi:
    """Bodies are read raw, since the client passes on one that is cut off as if it were whole."""

    def __init__(self, transport: Transport, submissions: Table[Submission]) -> None:
        self._transport, self._submissions = transport, submissions
        self._files, self._batches = transport.client.files, transport.client.batches
        self._may_exist = True  # a kill or a lost response can leave a batch whose id we never got

    @contextmanager
    def _unless_missing(self) -> Iterator[None]:
        """Leaves the block where the server has no such object or endpoint."""
        with self._transport.translating_errors():
            try:
                yield
            except openai.APIStatusError as error:
                if error.status_code not in (404, 405, 501):
                    raise

    @_retried
    async def upload(self, file: RequestFile) -> Submission:
        file.content.seek(0)
        with self._unless_missing():
            raw = await self._files.with_raw_response.create(file=("requests.jsonl", file.content), purpose="batch")
            stored = _parse(_Created, raw.text)
            submission = Submission(
                stage=file.stage,
                model=file.model,
                keys=tuple(file.keys),
                file_id=stored.id,
                uploaded_at=int(stored.created_at or 0),
            )
            self._submissions.put(stored.id, submission)
            self._may_exist = False
            return submission
        raise McrError(f"{file.model.base_url} has no Batch API; leave out --batch")

    async def results(self, submission: Submission) -> tuple[Iterator[AnswerRow], bool]:
        """Waits for the batch to end. Gives its rows, and whether someone cancelled it."""
        batch_id = submission.batch_id or await self._create(submission)
        self._submissions.put(submission.file_id, submission.replace(batch_id=batch_id))
        batch = await self._ended(batch_id, len(submission.keys))
        if batch.status == "failed" and not batch.output_file_id:
            self._submissions.delete(submission.file_id)
            raise _refusal(submission, batch_id, batch.error)
        lines = await self._download(batch.output_file_id) + await self._download(batch.error_file_id)
        return _rows(lines), batch.status == "cancelled"

    @_retried
    async def _create(self, submission: Submission) -> str:
        if self._may_exist and (existing := await self._find(submission)):
            return existing
        self._may_exist = True
        with self._transport.translating_errors():
            try:
                raw = await self._batches.with_raw_response.create(
                    input_file_id=submission.file_id, endpoint=URL, completion_window="24h"
                )
            except (openai.BadRequestError, openai.NotFoundError):
                self._submissions.delete(submission.file_id)
                raise
        return _parse(_Created, raw.text).id

    async def _find(self, submission: Submission) -> str | None:
        """The batch that was made of this file. The list is newest first."""
        after = None
        with self._unless_missing():
            while True:
                raw = await self._batches.with_raw_response.list(limit=100, after=after or openai.omit)
                page = _parse(_Page, raw.text)
                for batch in page.data:
                    if batch.input_file_id == submission.file_id:
                        return batch.id
                    if batch.id == after or 0 < (batch.created_at or 0) < submission.uploaded_at:
                        return None
                if not (page.has_more and page.data):
                    return None
                after = page.data[-1].id
        log.warning("The server lists no batches, so one whose creation went unconfirmed is created again.")
        return None

    async def _ended(self, batch_id: str, size: int) -> _Batch:
        log.info("Waiting for batch %s (%d requests). You can stop; the same command picks it up.", batch_id, size)
        pause, shown = FIRST_POLL, 0
        while (batch := await self._retrieve(batch_id)).status not in _ENDED:
            if batch.done and batch.done != shown:
                shown = batch.done
                log.info("Batch %s: %d of %d done.", batch_id, shown, size)
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, LONGEST_POLL)
        return batch

    @_retried
    async def _retrieve(self, batch_id: str) -> _Batch:
        with self._unless_missing():
            return _parse(_Batch, (await self._batches.with_raw_response.retrieve(batch_id)).text)
        return _Batch(status="expired")

    @_retried
    async def _download(self, file_id: str | None) -> list[bytes]:
        if not file_id:
            return []
        with self._unless_missing():  # providers delete results after some weeks
            lines = (await self._files.content(file_id)).content.strip().splitlines()
            if lines and not lines[-1].endswith(b"}"):
                raise Transient("a batch's file of answers was cut off")
            return lines
        return []


def _parse(kind: type[R], body: str) -> R:
    try:
        return kind.model_validate_json(body)
    except ValueError:
        raise Transient("the Batch API sent a body that is cut off or not in OpenAI's format") from None


def _rows(lines: list[bytes]) -> Iterator[AnswerRow]:
    for line in lines:
        with suppress(ValueError):  # its request counts as unanswered
            yield AnswerRow.model_validate_json(valid_json(json.loads(line)))


def _refusal(submission: Submission, batch_id: str, cause: dict[str, Any]) -> McrError:
    error = classify(submission.model, 400, cause, {}, api_key(submission.model))
    if isinstance(error, McrError):
        return error
    advice = ". Set --batch-tokens below your account's limit" if cause.get("code") == "token_limit_exceeded" else ""
    return McrError(f"batch {batch_id} failed. {error}{advice}")
