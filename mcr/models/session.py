"""`Calls`: runs a stage's jobs side by side, on an event loop of its own."""

import asyncio
import sqlite3
import threading
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Self

from mcr.display.progress import progress
from mcr.errors import McrError
from mcr.models.caller import JobCaller
from mcr.models.cost.dry_run import CountingCaller, copy_of
from mcr.models.dispatcher import CallerSettings, Dispatcher
from mcr.models.jobs import Job, JobRunner, Outcome, R, Spool, T, as_finished
from mcr.models.models import Model
from mcr.models.providers.model_lists import Listing
from mcr.models.spend import Ledger, Spend
from mcr.settings import certificates
from mcr.settings.calls import CallSettings
from mcr.storage.backup import Backup
from mcr.storage.workspace import Workspace


class Calls:
    """Open one for each command. Several threads may use it at once, and then share its limits."""

    def __init__(self, settings: CallSettings) -> None:
        """`settings` must hold the fields of `CallerSettings`."""
        settings = CallerSettings.of(settings)
        certificates.trust(settings.ca_bundle)  # A program may have made its settings without `load_settings`.
        self._settings, self._ledger = settings, Ledger()
        self._dispatcher = Dispatcher(settings, self._ledger)
        self.counts_only = settings.dry_run
        caller = CountingCaller if self.counts_only else JobCaller
        self._jobs = JobRunner(self._dispatcher.fetch, settings.concurrency, caller)

    def __enter__(self) -> Self:
        if not self.counts_only:
            Backup(self._settings.workspace).restore()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="mcr-calls", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            self._submit(self._close(finished=error_type is None)).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            if not self.counts_only:
                with suppress(sqlite3.Error, OSError, McrError):  # The command's own error says more.
                    Backup(self._settings.workspace).save()

    def map(self, job: Job[T, R], items: Iterable[T], *, label: str, total: int | None = None) -> Iterator[R]:
        """Give one result for each item, in no order. The job catches `CallError`; any other error ends the run."""
        yield from progress(self._results(job, items, label), label, total)

    def spend(self, *stages: str) -> Spend:
        """Returns the spend so far, of these stages or of all."""
        return self._ledger.spend(stages, self._settings.dry_run)

    def look_up(self, model: Model) -> Listing:
        """Asks the model's server, at no cost. Raises `McrError` for a bad API key, and `CallError` for an outage."""
        return self._submit(self._dispatcher.look_up(model)).result()

    def quote(self, work: Callable[[Path, "Calls"], object]) -> Spend:
        """What `work(dir, calls)` would pay. It gets a copy of the workspace, and calls that only count."""
        with copy_of(self._settings.dir) as copy, Calls(self._settings.replace(dir=copy, dry_run=True)) as counting:
            Backup(Workspace(copy)).restore()
            work(copy, counting)
            return counting.spend()

    def _results(self, job: Job[T, R], items: Iterable[T], label: str) -> Iterator[R]:
        """A job that met a request bound for a batch is run again once the batch is back."""
        with ExitStack() as files:
            while True:
                waiting = Spool[T](files)
                with closing(self._run(job, items, label)) as outcomes:
                    for outcome in outcomes:
                        if outcome.awaits_batch:
                            waiting.add(outcome.item)
                        else:
                            yield outcome.result
                if not waiting:
                    return
                self._submit(self._dispatcher.batches.settle()).result()
                items = waiting

    def _run(self, job: Job[T, R], items: Iterable[T], label: str) -> Generator[Outcome[T, R], None, None]:
        def start(item: T) -> Future[Outcome[T, R]]:
            return self._submit(self._jobs.run(job, item))

        return as_finished(start, items, 2 * self._settings.concurrency)

    def _submit(self, work: Coroutine[Any, Any, R]) -> Future[R]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _close(self, finished: bool) -> None:
        await self._dispatcher.wait_for_paid_replies()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            if not task.cancelling():  # Cancelling a second time would break off its cleaning up.
                task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._dispatcher.close(finished)
