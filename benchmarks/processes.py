"""Timing a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

MCR = (sys.executable, "-m", "mcr")


class Measured(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def measure(command: Sequence[object], env: Mapping[str, str]) -> Measured:
    """The process sees none of the user's model settings, keys or mcr.toml, and keeps bytecode as an install does."""
    unwanted = ("MCR_", "OPENAI_", "PYTHONDONTWRITEBYTECODE")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), env=clean | dict(env), cwd=empty, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{command} exited with {process.returncode}:\n{log.read()[-3000:]}")
    peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Measured(round(seconds, 2), round(usage.ru_utime + usage.ru_stime, 2), round(peak_mib, 1))
