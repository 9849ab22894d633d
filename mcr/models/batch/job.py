"""One batch at a provider, from its submission to its answers. It is recorded before it can cost anything."""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from mcr.errors import McrError
from mcr.models.batch.files import RequestFile
from mcr.models.providers.interface import ABSENT, Absent, BatchRow, BatchState, Provider, Submission
from mcr.models.providers.server_errors import Transient
from mcr.models.sending.sender import BACKOFF, MOST_ATTEMPTS
from mcr.storage.store import Table

log = logging.getLogger(__name__)

FIRST_POLL, LONGEST_POLL = 0.1, 60.0
_retried = retry(
    retry=retry_if_exception_type(Transient), stop=stop_after_attempt(MOST_ATTEMPTS), wait=BACKOFF, reraise=True
)


class BatchJob:
    def __init__(self, provider: Provider, submissions: Table[Submission]) -> None:
        self._provider, self._submissions = provider, submissions
        self._content: IO[bytes] | None = None
        self._may_exist = True  # A kill or a lost response can leave a batch whose id we never got.

    @_retried
    async def submit(self, file: RequestFile) -> Submission:
        file.content.seek(0)
        try:
            with self._provider.translating_errors(absent=True):
                file_id, time = await self._provider.upload(file.content)
        except Absent:
            raise McrError(f"{file.model.base_url} has no Batch API; leave out --batch") from None
        submission = Submission(
            stage=file.stage,
            model=file.model,
            keys=tuple(file.addresses),
            file_id=file_id,
            uploaded_at=time,
            output_caps=file.output_caps,
        )
        self._submissions.put(file_id, submission)
        self._content, self._may_exist = file.content, False
        return submission

    async def results(self, submission: Submission) -> tuple[list[BatchRow], bool]:
        """Waits for the batch to end. Gives its rows, and whether someone cancelled it."""
        if not (batch_id := submission.batch_id or await self._create(submission)):
            return [], False
        self._submissions.put(submission.file_id, submission.replace(batch_id=batch_id))
        state = await self._ended(batch_id, len(submission.keys))
        if state.status == "failed":
            self._submissions.delete(submission.file_id)
            raise self._failure(batch_id, state.error)
        return await self._rows(state) if state.results else [], state.status == "cancelled"

    @_retried
    async def _create(self, submission: Submission) -> str | None:
        """Returns None where an earlier command never made the batch, and its requests are gone."""
        if self._may_exist and (existing := await self._find(submission)):
            return existing
        if not (self._content or self._provider.KEEPS_FILES):
            return None
        self._may_exist, refusal = True, None
        try:
            with self._provider.translating_errors():
                try:
                    return await self._provider.create_batch(submission, self._lines())
                except Exception as error:
                    refusal = self._provider.refusal(error)
                    raise
        except McrError as error:
            if refusal and refusal[0] in ABSENT:
                raise McrError(f"{error}. If the server has no Batch API, leave out --batch") from None
            raise
        finally:
            if refusal and refusal[0] in (400, 404, 405, 413):  # Only these show that no batch was made.
                self._submissions.delete(submission.file_id)

    def _lines(self) -> Iterator[dict[str, Any]]:
        if self._content:
            self._content.seek(0)
            yield from map(json.loads, self._content)

    async def _find(self, submission: Submission) -> str | None:
        taken = {other.batch_id for other in self._submissions.values()}
        try:
            with self._provider.translating_errors(absent=True):
                async for batch_id in self._provider.batches_like(submission):
                    if batch_id not in taken:
                        return batch_id
        except Absent:
            log.warning("The server lists no batches, so one whose creation went unconfirmed is created again.")
        return None

    async def _ended(self, batch_id: str, size: int) -> BatchState:
        log.info("Waiting for batch %s (%d requests). You can stop; the same command picks it up.", batch_id, size)
        pause, shown = FIRST_POLL, 0
        while (state := await self._state(batch_id)).status == "running":
            if state.done and state.done != shown:
                shown = state.done
                log.info("Batch %s: %d of %d done.", batch_id, shown, size)
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, LONGEST_POLL)
        return state

    @_retried
    async def _state(self, batch_id: str) -> BatchState:
        with suppress(Absent), self._provider.translating_errors(absent=True):
            return await self._provider.batch_state(batch_id)
        return BatchState("ended")

    @_retried
    async def _rows(self, state: BatchState) -> list[BatchRow]:
        with suppress(Absent), self._provider.translating_errors(absent=True):
            return await self._provider.batch_rows(state)
        return []

    def _failure(self, batch_id: str, cause: dict[str, Any]) -> McrError:
        if isinstance(error := self._provider.error(400, cause), McrError):
            return error
        is_full = cause.get("code") == "token_limit_exceeded"
        advice = ". Set --batch-tokens below your account's limit" if is_full else ""
        return McrError(f"batch {batch_id} failed. {error}{advice}")
