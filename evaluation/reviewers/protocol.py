from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow, Task


class Reviewer(Protocol):
    """Anything that turns a task into findings. It must pickle, since it may run on another machine."""

    @property
    def identity(self) -> Identity: ...

    async def review(self, task: Task, repeat: int, caller: Caller) -> Review: ...


@dataclass(frozen=True)
class Lookup:
    """A reviewer whose answers are at hand, and the same every time: a file or a baseline."""

    identity: Identity
    answer: Callable[[DatasetRow], Review]
    reads_key: bool = False
