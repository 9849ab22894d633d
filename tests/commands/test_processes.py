import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mcr.programs.processes import MAX_LOG_BYTES, CannotStart, minimal_environment, run_process

# A child, and a daemon that leaves both its parent and the process group.
FAMILY = "sleep 60 & echo $! > child; (setsid sh -c 'echo $$ > d; mv d daemon; exec sleep 60' &); "
FAMILY += "until [ -e daemon ]; do sleep 0.02; done; "
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to a supervisor")


def run(*command, time_limit=30):
    return run_process(command, cwd=Path.cwd(), env=minimal_environment(), time_limit=time_limit, log=Path("log"))


def survivors():
    return [name for name in ("child", "daemon") if Path("/proc", Path(name).read_text().strip()).exists()]


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@linux_only
def test_the_whole_tree_ends_with_the_command():
    finished = asyncio.run(run("sh", "-c", FAMILY + "echo out; echo err >&2; exit 3"))
    assert (finished.exit_status, survivors()) == (3, [])
    assert Path("log").read_text() == "out\nerr\n"


@linux_only
def test_the_whole_tree_ends_at_the_limit_even_if_it_ignores_the_request():
    finished = asyncio.run(run("sh", "-c", "trap '' TERM; " + FAMILY + "echo begun; sleep 60", time_limit=2))
    assert (finished.exit_status, survivors()) == (None, [])
    assert Path("log").read_text() == "begun\n"


@linux_only
def test_the_whole_tree_ends_on_cancellation():
    async def cancel():
        task = asyncio.create_task(run("sh", "-c", FAMILY + "sleep 60"))
        await asyncio.to_thread(wait_until, Path("daemon").exists)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert survivors() == []


@linux_only
def test_the_whole_tree_ends_when_mcr_is_killed():
    script = (
        "import asyncio, os, pathlib, sys; from mcr.programs.processes import run_process; asyncio.run(run_process("
        "['sh', '-c', sys.argv[1]], cwd='.', env=os.environ, time_limit=60, log=pathlib.Path('log')))"
    )
    with subprocess.Popen([sys.executable, "-c", script, FAMILY + "sleep 60"]) as parent:
        assert wait_until(Path("daemon").exists)
        parent.kill()
    assert wait_until(lambda: not survivors())


def test_a_flood_of_output_keeps_its_start_and_end():
    asyncio.run(run("sh", "-c", "echo first; head -c 5000000 /dev/zero; echo last"))
    log = Path("log").read_bytes()
    assert log.startswith(b"first") and log.endswith(b"last\n") and b"bytes left out" in log
    assert len(log) < MAX_LOG_BYTES + 100


def test_a_missing_program_cannot_start():
    with pytest.raises(CannotStart, match="no-such-program"):
        asyncio.run(run("no-such-program"))


def test_only_named_variables_are_passed(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    assert "made-up" not in minimal_environment().values()
    assert minimal_environment(["OPENAI_API_KEY"])["OPENAI_API_KEY"] == "made-up"
    assert minimal_environment()["PATH"] == os.environ["PATH"]
