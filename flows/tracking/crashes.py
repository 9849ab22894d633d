"""A killed process tells Prefect nothing, so its run would stay Running and keep its deployment's one slot."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

import httpx
from filelock import FileLock
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import State
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from mcr.flows.server.access import is_held
from mcr.storage.workspace import Workspace

_SECONDS_BETWEEN_CHECKS = 2
_UNFINISHED = FlowRunFilter.model_validate({"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}})


@contextmanager
def alive(workspace: Workspace, run_id: UUID) -> Iterator[None]:
    """A run leaves a marker and holds a lock. A marker whose lock is free is that of a killed run."""
    marker = _markers(workspace) / f"{run_id}.run"
    with FileLock(marker.with_suffix(".lock")):
        marker.touch()
        try:
            yield
        finally:
            _remove(marker)


def crash_killed_runs(workspace: Workspace) -> None:
    for marker in _markers(workspace).glob("*.run"):
        if not is_held(marker.with_suffix(".lock")) and marker.exists():
            with suppress(httpx.HTTPError):  # The next check tries again.
                with suppress(ObjectNotFound):  # It reported to another server.
                    _crash(UUID(marker.stem), "Its process was killed.")
                _remove(marker)


def crash_unfinished_runs() -> None:
    """Call this when our server has just started. No earlier run knows its password, so none can report again."""
    with get_client(sync_client=True) as client:
        while runs := client.read_flow_runs(flow_run_filter=_UNFINISHED):
            for run in runs:
                _crash(run.id, "`mcr serve` stopped during this run.")


@contextmanager
def stopping_with_parent() -> Iterator[None]:
    """A run whose `mcr serve` was killed will be shown as Crashed, so it must not go on paying unseen."""
    parent = os.getppid()

    def check() -> None:
        nonlocal parent
        if os.getppid() != parent:
            parent = os.getppid()
            os.kill(os.getpid(), signal.SIGTERM)

    with regularly(check):
        yield


@contextmanager
def regularly(check: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(_SECONDS_BETWEEN_CHECKS):
            check()

    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def _crash(run_id: UUID, cause: str) -> None:
    with get_client(sync_client=True) as client:
        state = client.read_flow_run(run_id).state
        if not (state and state.is_final()):
            crashed: State[None] = Crashed(
                message=f"{cause} Finished work is kept, and the next run goes on from there."
            )
            client.set_flow_run_state(run_id, crashed, force=True)


def _markers(workspace: Workspace) -> Path:
    return workspace.prefect.resolve() / "running"


def _remove(marker: Path) -> None:
    marker.unlink(missing_ok=True)
    with suppress(OSError):  # Windows keeps a file that is open.
        marker.with_suffix(".lock").unlink()
