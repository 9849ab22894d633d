from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from mcr.datasets.dataset import Dataset
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow, Task
from mcr.settings.building import SavedSourceSettings
from mcr.settings.calls import CallSettings
from mcr.settings.commands import CommandSettings
from mcr.settings.redo import RedoSettings
from mcr.settings.reviewing import PromptSettings, ReviewSettings
from mcr.settings.selection import Selection
from mcr.settings.workspace import DatasetSettings


class ReviewerSettings(
    Selection,
    SavedSourceSettings,
    PromptSettings,
    ReviewSettings,
    CommandSettings,
    CallSettings,
    RedoSettings,
    DatasetSettings,
):
    """All that any kind of reviewer is built from."""


class Reviewer(Protocol):
    """Anything that turns a task into findings. It must pickle, since it may run on another machine."""

    @property
    def identity(self) -> Identity: ...

    async def review(self, task: Task, repeat: int, caller: Caller) -> Review: ...


@dataclass(frozen=True)
class LookupReviewer:
    """A reviewer whose answers are at hand, and the same every time: a file or a baseline."""

    identity: Identity
    answer: Callable[[DatasetRow], Review]
    reads_key: bool = False


class Builder(Protocol):
    """Makes the reviewer `KIND:ARGUMENT`, whose identity must have this `name`. It raises McrError on bad input."""

    def __call__(
        self, name: str, argument: str, settings: ReviewerSettings, dataset: Dataset
    ) -> Reviewer | LookupReviewer: ...
