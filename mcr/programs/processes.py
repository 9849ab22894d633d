"""Running other people's programs: a small environment, a time limit, a bounded log, and nothing left behind."""

import asyncio
import marshal
import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mcr.errors import McrError

MAX_LOG_BYTES = 2**20  # Half is kept from the start, and half from the end.
_BASIC_VARIABLES = ("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")
_SUPERVISOR = Path(__file__).with_name("supervisor.py")
_SECONDS_TO_END = 10


class CannotStart(McrError):
    """The program is missing or is not executable."""


@dataclass(frozen=True)
class FinishedProcess:
    exit_status: int | None  # This is None if it timed out, and negative if a signal ended it.
    seconds: float


def minimal_environment(pass_env: Iterable[str] = ()) -> dict[str, str]:
    """Returns what programs need to start, and the variables that the user named. No API key gets through unnamed."""
    return {name: os.environ[name] for name in (*_BASIC_VARIABLES, *pass_env) if name in os.environ}


async def run_process(
    command: Sequence[str], *, cwd: Path, env: Mapping[str, str], time_limit: float | None, log: Path
) -> FinishedProcess:
    """Stdout and stderr go to `log`. The whole process tree ends with the command, at the limit, or on cancellation."""
    log.parent.mkdir(parents=True, exist_ok=True)
    started, pipe = time.monotonic(), asyncio.subprocess.PIPE
    supervisor = await asyncio.create_subprocess_exec(
        sys.executable, "-IS", _SUPERVISOR, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
    )
    assert supervisor.stdin and supervisor.stdout and supervisor.stderr
    supervisor.stdin.write(marshal.dumps((list(command), str(cwd), dict(env))))
    copying = asyncio.create_task(_copy_bounded(supervisor.stdout, log))
    try:
        report = await asyncio.wait_for(supervisor.stderr.read(), time_limit)
    except TimeoutError:
        return FinishedProcess(None, time.monotonic() - started)
    finally:
        supervisor.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(copying, supervisor.wait()), _SECONDS_TO_END)
    try:
        status = int(report) if report else supervisor.returncode  # With no report, the supervisor itself was killed.
    except ValueError:
        raise CannotStart(f"cannot start {command[0]}: {report.decode(errors='replace')}") from None
    return FinishedProcess(status, time.monotonic() - started)


async def _copy_bounded(output: asyncio.StreamReader, log: Path) -> None:
    half = MAX_LOG_BYTES // 2
    total, tail = 0, b""
    with log.open("wb", buffering=0) as file:
        try:
            while chunk := await output.read(2**16):
                room = max(0, half - total)
                file.write(chunk[:room])
                total, tail = total + len(chunk), (tail + chunk[room:])[-half:]
        finally:
            if total > MAX_LOG_BYTES:
                file.write(f"\n[{total - MAX_LOG_BYTES} bytes left out]\n".encode())
            file.write(tail)
