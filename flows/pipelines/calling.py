"""Running a stage that calls models, for real or as a dry run."""

from collections.abc import Callable

from mcr.display.summary import Summary
from mcr.errors import require_extra
from mcr.flows.pipelines.roles import check_quoted_models
from mcr.models.session import Calls
from mcr.models.spend import DryRun
from mcr.settings import Settings

Stage = Callable[[Settings, Calls], Summary]


def with_calls(settings: Settings, stage: Stage) -> Summary:
    with open_calls(settings) as calls:
        return run_or_count(settings, calls, stage)


def run_or_count(settings: Settings, calls: Calls, stage: Stage) -> Summary:
    """The stage must use the settings and calls that it is given, since in a dry run they point at a copy of the
    workspace.
    """
    if not settings.dry_run:
        return stage(settings, calls)
    return estimate(settings, calls, stage)


def estimate(settings: Settings, calls: Calls, work: Callable[[Settings, Calls], object]) -> DryRun:
    spend = calls.quote(lambda copy, counting: work(settings.replace(dir=copy), counting))
    check_quoted_models(settings, calls, spend)
    return DryRun.of(spend)


def open_calls(settings: Settings) -> Calls:
    """Dask is imported only if it is asked for."""
    if settings.dry_run or not settings.dask:
        return Calls(settings)
    require_extra("dask", "--dask", "distributed")
    from mcr.flows.cluster.driver import DaskCalls

    return DaskCalls(settings)
