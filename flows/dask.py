"""Where a flow's jobs run: in this process, or with `--dask` on a cluster."""

from importlib.util import find_spec

from mcr.errors import McrError
from mcr.models.session import Calls
from mcr.settings import Settings


def open_calls(settings: Settings) -> Calls:
    """Dask is imported only if it is asked for."""
    if settings.dry_run or not settings.dask:
        return Calls(settings)
    if not find_spec("distributed"):
        raise McrError("--dask needs the dask extra: install mcr[dask]")
    from mcr.flows.cluster.driver import DaskCalls

    return DaskCalls(settings)
