"""Running many jobs while holding only a few in memory."""

import asyncio
import pickle
import tempfile
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush
from itertools import islice
from queue import SimpleQueue
from typing import IO, Generic, TypeVar

from mcr.models.caller import Caller, Fetch, JobCaller

T = TypeVar("T")
R = TypeVar("R")
Job = Callable[[T, Caller], Awaitable[R]]
_HELD_FOR_A_SLOT = 4


@dataclass
class Outcome(Generic[T, R]):
    item: T
    result: R
    awaits_batch: bool


class JobRunner:
    def __init__(self, fetch: Fetch, at_once: int, caller: type[JobCaller] = JobCaller) -> None:
        self._caller = caller
        self._fetch, self._slots, self._one_at_a_time = fetch, asyncio.Semaphore(at_once), asyncio.Lock()

    async def run(self, job: Job[T, R], item: T) -> Outcome[T, R]:
        """An item that has a `pr` or a `task_id` says what its replies are about, so that a removal can find them."""
        caller = self._caller(self._fetch, getattr(item, "pr", None) or getattr(item, "task_id", None))
        async with self._slots:
            # Jobs that start together move in step, and no request leaves until all their prompts are built.
            async with self._one_at_a_time:
                await asyncio.sleep(0)
            return Outcome(item, await job(item, caller), caller.awaits_batch)


def as_finished(start: Callable[[T], Future[R]], items: Iterable[T], at_once: int) -> Generator[R, None, None]:
    """Closing the generator cancels what is still running."""
    finished: SimpleQueue[Future[R]] = SimpleQueue()
    running: set[Future[R]] = set()
    items = iter(items)
    try:
        while True:
            for item in islice(items, at_once - len(running)):
                running.add(future := start(item))
                future.add_done_callback(finished.put)
            if not running:
                return
            running.remove(future := finished.get())
            yield future.result()
    finally:
        for future in running:
            future.cancel()


def longest_first(items: Iterable[T], length: Callable[[T], int], at_once: int) -> Iterator[T]:
    """Holds some of the shortest items back, so that a run does not end by waiting for a long one."""
    items = iter(items)
    yield from islice(items, at_once)
    held: list[tuple[int, int, T]] = []
    for place, item in enumerate(items):
        heappush(held, (-length(item), place, item))
        if len(held) > _HELD_FOR_A_SLOT * at_once:
            yield heappop(held)[-1]
    while held:
        yield heappop(held)[-1]


class Spool(Generic[T]):
    """Items set aside in a nameless file, which lasts as long as `files`."""

    def __init__(self, files: ExitStack) -> None:
        self._files, self._count = files, 0

    @cached_property
    def _file(self) -> IO[bytes]:
        return self._files.enter_context(tempfile.TemporaryFile())

    def add(self, item: T) -> None:
        pickle.dump(item, self._file)
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))
