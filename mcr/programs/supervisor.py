"""The parent of a command that `mcr.programs.processes` runs.

Stdin says what to run. When the command exits, or stdin closes (which it also does if mcr is killed), every process
that the command started is ended. Stderr carries the exit status, or else why the command never began.

It is run as a script for every test and review, so it imports only what loads at once: `subprocess`, `json`, `pathlib`
and `signal` would make it four times as slow.
"""

import _thread
import ctypes
import marshal
import os
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_SIGKILL, _SIGTERM = 9, 15
_IGNORED_BY_PYTHON = (13, 25)  # These are SIGPIPE and SIGXFSZ.


def supervise() -> int | str:
    arguments, folder, env = marshal.load(sys.stdin.buffer)
    if sys.platform == "linux":
        # Orphans become our children, so a daemon that left the process group is still found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0), (os.POSIX_SPAWN_DUP2, 1, 2)]
    try:
        os.chdir(folder)
        pid = os.posix_spawnp(
            arguments[0], arguments, env, file_actions=streams, setpgroup=0, setsigdef=_IGNORED_BY_PYTHON
        )
    except (OSError, ValueError) as error:
        return getattr(error, "strerror", None) or str(error)
    _thread.start_new_thread(_end_when_told, (pid,))
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    _kill(-pid, _SIGKILL)
    _end_orphans()
    return status


def _end_when_told(group: int) -> None:
    os.read(0, 1)
    _kill(-group, _SIGTERM)  # A container client needs this to stop its container.
    time.sleep(2)
    _kill(-group, _SIGKILL)


def _kill(pid: int, signal: int) -> None:
    try:
        os.kill(pid, signal)
    except (ProcessLookupError, PermissionError):
        return


def _end_orphans() -> None:
    try:
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in filter(_is_child, os.listdir("/proc")):  # noqa: PTH208
                    _kill(int(child), _SIGKILL)
                time.sleep(0.01)
    except ChildProcessError:  # None is left.
        return


def _is_child(pid: str) -> bool:
    try:
        with open(f"/proc/{int(pid)}/stat", "rb") as stat:  # noqa: PTH123
            return int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid()
    except (OSError, ValueError, IndexError):
        return False


if __name__ == "__main__":
    os.write(2, str(supervise()).encode())
