"""A shard of jobs on a Dask worker."""

# mypy: allow-untyped-calls

import asyncio
import pickle
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import count

from distributed import Queue, get_worker

from mcr.errors import McrError
from mcr.models.jobs import Job, JobRunner, Outcome, R, T
from mcr.models.replies import Reply
from mcr.models.requests import Request

SECONDS_BETWEEN_CHECKS = 0.5
SECONDS_TO_STOP = 10


def run_shard(work: bytes, slots: int, requests_queue: str) -> bytes:
    """Work and outcomes travel pickled, so that Dask does not walk through them."""
    job, items = pickle.loads(work)
    with closing(Queue(requests_queue)) as requests, closing(Queue()) as replies:
        try:
            return pickle.dumps(asyncio.run(_run(job, items, slots, _Relay(requests, replies))))
        except McrError as error:  # This error is for the user, who needs no traceback.
            return pickle.dumps(error)


async def _run(job: Job[T, R], items: Sequence[T], slots: int, relay: "_Relay") -> list[Outcome[T, R]]:
    runner = JobRunner(relay.fetch, slots)
    listener = threading.Thread(target=relay.listen, args=[asyncio.get_running_loop()], daemon=True)
    listener.start()
    jobs = asyncio.gather(*(runner.run(job, item) for item in items))
    try:
        while not jobs.done():
            if not _is_wanted():
                raise McrError("the driver has gone")
            await asyncio.wait([jobs], timeout=SECONDS_BETWEEN_CHECKS)
        return jobs.result()
    finally:
        jobs.cancel()
        await asyncio.gather(jobs, return_exceptions=True)
        relay.stop()
        listener.join(SECONDS_TO_STOP)  # Otherwise it could read from the queue after that is closed.


def _is_wanted() -> bool:
    """Dask cannot interrupt a task, and one whose driver was killed would wait for its replies for ever."""
    worker = get_worker()
    return worker.state.tasks[worker.get_current_task()].state != "cancelled"


class _Relay:
    def __init__(self, requests: Queue, replies: Queue) -> None:
        self._requests, self._replies = requests, replies
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[Reply | Exception]] = {}

    async def fetch(self, request: Request, anew: bool) -> Reply:
        number = next(self._numbers)
        arrival = self._waiting[number] = asyncio.Future[Reply | Exception]()
        await asyncio.to_thread(self._requests.put, pickle.dumps((self._replies.name, number, request, anew)))
        if isinstance(reply := await arrival, Exception):
            raise reply
        return reply

    def listen(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError, KeyError, OSError):  # The shard or the cluster has ended.
            while message := self._replies.get():
                loop.call_soon_threadsafe(self._deliver, *pickle.loads(message))

    def _deliver(self, number: int, reply: Reply | Exception) -> None:
        if not (arrival := self._waiting.pop(number)).cancelled():
            arrival.set_result(reply)

    def stop(self) -> None:
        self._replies.put(b"")
