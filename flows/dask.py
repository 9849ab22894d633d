"""Where a flow's jobs run: in this process, or with `--dask` on a cluster."""

from mcr.errors import require_extra
from mcr.models.session import Calls
from mcr.settings import Settings


def open_calls(settings: Settings) -> Calls:
    """Dask is imported only if it is asked for."""
    if settings.dry_run or not settings.dask:
        return Calls(settings)
    require_extra("dask", "--dask", "distributed")
    from mcr.flows.cluster.driver import DaskCalls

    return DaskCalls(settings)
