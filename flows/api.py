"""The public Python API, exported as `mcr`. It starts no Prefect server."""

from collections.abc import Callable, Iterable, Iterator

from mcr.datasets.versions import open_dataset
from mcr.display.summary import Summary as Summary
from mcr.errors import McrError as McrError
from mcr.evaluation.reviewers.protocol import Lookup
from mcr.evaluation.reviewers.stage import review_tasks
from mcr.evaluation.runs.results import Identity
from mcr.flows import pipelines
from mcr.flows.calling import with_calls
from mcr.models.session import Calls
from mcr.records.labels import State as State
from mcr.records.reviews import Finding as Finding
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow as DatasetRow
from mcr.records.tasks import Defect as Defect
from mcr.records.tasks import Location as Location
from mcr.records.tasks import Task as Task
from mcr.settings import Settings as Settings
from mcr.settings.loading import load_settings as load_settings


def build(settings: Settings) -> Summary:
    """What `mcr build` does."""
    with Calls(settings) as calls:
        return pipelines.build(settings, calls)


def evaluate(settings: Settings) -> Summary:
    """What `mcr evaluate` does. With no reviewer in the settings, it scores the stored reviews."""
    with Calls(settings) as calls:
        return pipelines.evaluate(settings, calls)


def read_dataset(settings: Settings) -> Iterator[DatasetRow]:
    """The selected rows, answer keys included."""
    return open_dataset(settings.workspace, settings.dataset).rows(settings.selection)


def review(settings: Settings, name: str, reviewer: Callable[[Task], Iterable[Finding]], *, version: str) -> Summary:
    """Store a function's findings as the reviewer `name`. It sees each task once for each `version`."""

    def answer(row: DatasetRow) -> Review:
        return Review() if settings.dry_run else Review(findings=tuple(reviewer(row.task())))

    own = Lookup(Identity(name=name, settings={"version": version}), answer)
    return with_calls(settings, lambda settings, calls: review_tasks(settings, calls, own))
