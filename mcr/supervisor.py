"""The parent of a command that `mcr.processes` runs. It is run as a script, so it imports nothing of ours.

The first line of stdin says what to run. When the command exits, or stdin closes (which it also does if mcr is killed),
every process that the command started is ended. Stderr carries one JSON object: the exit status, or why it never began.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def supervise() -> dict[str, int | str]:
    order = json.loads(sys.stdin.buffer.readline())
    if sys.platform == "linux":
        # Orphans become our children, so a daemon that left the process group is still found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        command = subprocess.Popen(**order, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT, start_new_session=True)
    except (OSError, ValueError) as error:
        return {"error": getattr(error, "strerror", None) or str(error)}
    threading.Thread(target=_end_when_told, args=[command], daemon=True).start()
    status = command.wait()
    _signal_group(command.pid, signal.SIGKILL)
    _end_orphans()
    return {"status": status}


def _end_when_told(command: subprocess.Popen[bytes]) -> None:
    os.read(0, 1)
    _signal_group(command.pid, signal.SIGTERM)  # a container client needs this to stop its container
    threading.Event().wait(2)
    _signal_group(command.pid, signal.SIGKILL)


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def _end_orphans() -> None:
    with suppress(ChildProcessError):  # none is left
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in _children():
                    os.kill(child, signal.SIGKILL)
                threading.Event().wait(0.01)


def _children() -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError, IndexError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(stat.parent.name))
    return children


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        os.write(2, json.dumps(supervise()).encode())
