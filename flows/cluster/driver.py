"""`Calls` whose jobs run on Dask workers."""

# mypy: allow-untyped-calls

import asyncio
import logging
import os
import pickle
import threading
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import count, islice
from queue import SimpleQueue
from typing import Any, Self
from uuid import uuid4

from distributed import Client, KilledWorker, Queue

from mcr.display.summary import WORK_MISSING
from mcr.errors import McrError
from mcr.flows.cluster.worker import run_shard
from mcr.models.jobs import Job, Outcome, R, T, as_finished
from mcr.models.replies import Reply
from mcr.models.requests import Request
from mcr.models.session import Calls

MOST_LOCAL_WORKERS = 8
MOST_ITEMS_FOR_A_SLOT = 16
SECONDS_FOR_A_WORKER = 120


class ClusterLost(McrError):
    exit_status = WORK_MISSING


class DaskCalls(Calls):
    """Each worker thread is a lane. The lanes divide `--concurrency` between them, and run a shard at a time."""

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._threads = stack.enter_context(ThreadPoolExecutor(self._settings.concurrency))
            self._client = stack.enter_context(self._connect())
            self._open_lanes()
            self._requests = Queue(client=self._client)
            super().__enter__()
            stack.push(super().__exit__)
            stack.callback(self._stop_listening)
            self._listener = threading.Thread(target=self._listen, daemon=True)
            self._listener.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def _connect(self) -> Client:
        if self._settings.dask == "local":
            workers = min(max(os.cpu_count() or 0, 2), MOST_LOCAL_WORKERS)
            private = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
            # A cluster runs whatever it is sent, so only holders of this run's certificate may connect.
            return Client(n_workers=workers, threads_per_worker=1, silence_logs=logging.ERROR, security=True, **private)
        try:
            client = Client(self._settings.dask)
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except (OSError, ValueError) as error:
            raise McrError(f"--dask: no cluster with a worker answers at {self._settings.dask} ({error})") from None
        return client

    def _open_lanes(self) -> None:
        concurrency = self._settings.concurrency
        self._lanes = min(sum(self._client.nthreads().values()), concurrency)
        self._free_lanes: SimpleQueue[int] = SimpleQueue()
        for lane in range(self._lanes):
            self._free_lanes.put(len(range(lane, concurrency, self._lanes)))

    def _run(self, job: Job[T, R], items: Iterable[T], label: str) -> Generator[Outcome[T, R], None, None]:
        def start(shard: list[T]) -> Future[list[Outcome[T, R]]]:
            return self._threads.submit(self._run_shard, label, pickle.dumps((job, shard)))

        with closing(as_finished(start, self._shards(iter(items)), self._lanes + 1)) as shards:
            for outcomes in shards:
                yield from outcomes

    def _shards(self, items: Iterator[T]) -> Iterator[list[T]]:
        """Shards are small at first, so that a short stage reaches every worker.

        They then grow, since each costs a round trip.
        """
        slots = -(-self._settings.concurrency // self._lanes)
        for number in count():
            if not (shard := list(islice(items, slots * min(2 ** (number // self._lanes), MOST_ITEMS_FOR_A_SLOT)))):
                return
            yield shard

    def _run_shard(self, label: str, work: bytes) -> list[Outcome[Any, Any]]:
        slots = self._free_lanes.get()
        try:
            name = f"{label}-{uuid4()}"
            shard = self._client.submit(run_shard, work, slots, self._requests.name, key=name)
            outcomes: list[Outcome[Any, Any]] | McrError = pickle.loads(shard.result())
        except (KilledWorker, CancelledError) as error:
            raise ClusterLost(f"Dask lost a shard ({error}). Finished work is kept; run the command again") from None
        finally:
            self._free_lanes.put(slots)
        if isinstance(outcomes, McrError):
            raise outcomes
        return outcomes

    def _listen(self) -> None:
        with suppress(OSError):  # A lost scheduler fails the shards, which report it.
            while message := self._requests.get():
                self._submit(self._answer(*pickle.loads(message)))

    def _stop_listening(self) -> None:
        with suppress(OSError):
            self._requests.put(b"")
        self._listener.join()
        self._requests.close()

    async def _answer(self, queue: str, number: int, request: Request, anew: bool) -> None:
        try:
            reply: Reply | Exception = await self._dispatcher.fetch(request, anew)
        except Exception as error:
            reply = error
        await asyncio.to_thread(self._send_back, queue, pickle.dumps((number, reply)))

    def _send_back(self, queue: str, message: bytes) -> None:
        with closing(Queue(queue, client=self._client)) as replies:
            replies.put(message)
