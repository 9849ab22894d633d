"""The pipelines by name, for the command line and the Prefect flows alike."""

from collections.abc import Callable
from typing import NamedTuple

from mcr.flows.pipelines import building, evaluating
from mcr.flows.pipelines.calling import open_calls
from mcr.flows.pipelines.summary import PipelineSummary, StageRunner, directly
from mcr.models.session import Calls
from mcr.settings import Settings


class Pipeline(NamedTuple):
    check: Callable[[Settings], None]  # This refuses what is sure to fail, before a run is recorded.
    run: Callable[[Settings, Calls, StageRunner], PipelineSummary]


PIPELINES = {
    "build": Pipeline(building.check_build, building.build),
    "evaluate": Pipeline(evaluating.check_evaluate, evaluating.evaluate),
    "mine": Pipeline(building.check_mine, building.mine),
}


def run_directly(name: str, settings: Settings) -> PipelineSummary:
    with open_calls(settings) as calls:
        return PIPELINES[name].run(settings, calls, directly)
