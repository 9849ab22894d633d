"""The public Python API, exported as `mcr`. It starts no Prefect server."""

from collections.abc import Callable, Iterable, Iterator

from mcr.datasets.versions import open_dataset
from mcr.display.summary import Summary as Summary
from mcr.errors import McrError as McrError
from mcr.evaluation.reviewers.function import Reviewers, with_functions
from mcr.evaluation.reviewers.protocol import ReviewerSettings
from mcr.evaluation.reviewers.stage import review_tasks
from mcr.flows import pipelines
from mcr.flows.calling import with_calls
from mcr.models.session import Calls
from mcr.records.labels import State as State
from mcr.records.reviews import Finding as Finding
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


def evaluate(settings: Settings, reviewer: Reviewers | None = None) -> Summary:
    """What `mcr evaluate` does. A reviewer may be a function. With none at all, it scores the stored reviews."""
    settings = settings if reviewer is None else with_functions(settings, reviewer)
    with Calls(settings) as calls:
        return pipelines.evaluate(settings, calls)


def read_dataset(settings: Settings) -> Iterator[DatasetRow]:
    """The selected rows, answer keys included."""
    return open_dataset(settings.workspace, settings.dataset).rows(settings.selection)


def review(settings: Settings, name: str, reviewer: Callable[[Task], Iterable[Finding]], *, version: str) -> Summary:
    """Store a function's findings as the reviewer `name`. It sees each task once for each `version`."""
    one_at_a_time = settings if "concurrency" in settings.model_fields_set else settings.replace(concurrency=1)
    chosen = with_functions(one_at_a_time, {name: reviewer}, version)
    return with_calls(chosen, lambda given, calls: review_tasks(ReviewerSettings.of(given), calls))
