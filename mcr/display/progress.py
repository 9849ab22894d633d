"""Progress bars on stderr, shown only once work has proved long."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
Watcher = Callable[[str, int, int | None], None]  # A watcher takes the label, the number of items done and their total.

_watcher = ContextVar[Watcher | None]("watcher", default=None)


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    seconds_between_updates = 0.2 if sys.stderr.isatty() else 10
    bar = tqdm(items, desc=label, total=total, delay=2, mininterval=seconds_between_updates, leave=False)
    watcher = _watcher.get()
    return _watched(bar, label, int(bar.total) if bar.total else None, watcher) if watcher else bar


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Also tell `watcher` of each step of every bar, for a run that has no terminal."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def _watched(items: Iterable[T], label: str, total: int | None, watcher: Watcher) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        yield item
        watcher(label, done, total)
