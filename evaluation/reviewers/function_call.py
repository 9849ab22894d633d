"""Calling a user's function on a task. As a program, it is how `python:MODULE:FUNCTION` runs in the sandbox."""

import asyncio
import inspect
import json
import os
import sys
import threading
from collections.abc import AsyncIterable, Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pydantic import ValidationError

from mcr.errors import BadField
from mcr.evaluation.runs.responses import RatedDefect
from mcr.records.reviews import Finding
from mcr.records.tasks import Task
from mcr.storage.files import explain

# It gives findings, at once or one by one, and may be async.
ReviewFunction = Callable[[Task], Any]


class NotFindings(Exception):
    """The function ended well, but gave something else."""


async def call(function: ReviewFunction, task: Task) -> tuple[Finding, ...]:
    def listed() -> Any:
        given = function(task)
        return list(given) if inspect.isgenerator(given) else given

    given = await _in_thread(listed)
    if inspect.isawaitable(given):
        given = await given
    if isinstance(given, AsyncIterable):
        given = [each async for each in given]
    if isinstance(given, str | Mapping | Finding) or not isinstance(given, Iterable):
        raise NotFindings(f"it returned {type(given).__name__}, not a list of findings")
    try:
        return tuple(Finding(**each) if isinstance(each, Mapping) else Finding.model_validate(each) for each in given)
    except (ValidationError, BadField) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise NotFindings(f"it returned something that is no finding: {cause}") from None


def _in_thread(work: Callable[[], Any]) -> "asyncio.Future[Any]":
    """The thread is a daemon, so that a function that hangs cannot keep the program from ending."""
    result: Future[Any] = Future()

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(work())
            except (SystemExit, StopIteration) as error:  # An event loop cannot pass these on.
                result.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(result)


def _main(target: str, folder: str) -> None:
    with suppress(OSError):  # In that folder, `open("prompt.txt")` means what it does outside the sandbox.
        os.chdir(folder)
    task = Task.model_validate_json(Path(os.environ["MCR_TASK_FILE"]).read_bytes())
    output: dict[str, Any] = {}
    try:
        findings = asyncio.run(call(resolve_name(target), task))
        output["defects"] = [RatedDefect.of(0, finding).model_dump(mode="json") for finding in findings]
    except NotFindings as error:
        print(error, file=sys.stderr)
    Path(os.environ["RB_OUT"]).write_text(json.dumps(output), encoding="utf-8")


if __name__ == "__main__":
    _main(*sys.argv[1:])
