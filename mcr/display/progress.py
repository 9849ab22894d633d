"""Progress bars on stderr, shown only once work has proved long."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    seconds_between_updates = 0.2 if sys.stderr.isatty() else 10
    return tqdm(items, desc=label, total=total, delay=2, mininterval=seconds_between_updates, leave=False)
