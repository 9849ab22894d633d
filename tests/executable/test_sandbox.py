"""Every file and server that these tests reach for is their own."""

import asyncio
import os
import shutil
import socket

import pytest

from mcr.errors import McrError
from mcr.evaluation.oracles.tests.plan import sandbox_for_tests
from mcr.programs.sandbox import SandboxJob
from mcr.settings import Settings


@pytest.fixture
def run(bubblewrap, tmp_path):
    (tmp_path / "checkout").mkdir()
    (tmp_path / "env").mkdir()

    def run(script, settings=None, time_limit=60, **job):
        sandbox = sandbox_for_tests(settings or Settings())
        return asyncio.run(sandbox.run(SandboxJob(script, tmp_path / "checkout", tmp_path / "env", time_limit, **job)))

    return run


def test_only_the_checkout_takes_writes(run, tmp_path):
    (shown := tmp_path / "shown").mkdir()
    script = f"touch kept; for place in {tmp_path} {shown} /env; do touch $place/stray || true; done"
    run(script, Settings(sandbox_mount=str(shown)))
    assert (tmp_path / "checkout" / "kept").exists()
    assert not list(tmp_path.rglob("stray"))


def test_keys_are_hidden_even_inside_a_folder_that_is_shown(run, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-variable")
    monkeypatch.setenv("HOME", str(tmp_path / "shown" / "home"))
    for path in ("shown/home/key", "shown/work/store", "shown/tests.jsonl", "elsewhere/key", "shown/public"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("open to all" if "public" in path else "secret-file")
    shown = tmp_path / "shown"
    settings = Settings(dir=shown / "work", tests=shown / "tests.jsonl", sandbox_mount=str(shown))
    output = run(f"env; grep -r . {tmp_path} || true", settings).output
    assert "open to all" in output
    assert "secret-" not in output


def test_only_a_job_that_asks_for_the_network_has_it(run):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f'python3 -c "import socket; socket.create_connection({server.getsockname()}, 5)"'
        assert run(script, network=True).status == 0
        assert "ConnectionRefusedError" in run(script).output


def test_memory_is_limited(run):
    script = "python3 -c 'bytearray(200 * 2**20)'"
    assert run(script).status == 0
    assert "MemoryError" in run(script, Settings(sandbox_memory=100)).output


def test_the_time_limit_ends_every_process(run, tmp_path):
    os.mkfifo(pipe := tmp_path / "checkout" / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    assert run("setsid sh -c 'echo up; exec sleep 60' >pipe & sleep 60", time_limit=2).status is None
    os.set_blocking(reader, True)
    with os.fdopen(reader) as file:
        assert file.read() == "up\n"  # returns only once no process holds the pipe


def test_without_a_sandbox_it_refuses_unless_allowed(run, tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    (programs / "bwrap").write_text("#!/bin/sh\necho 'no permission to create a namespace'; exit 1\n")
    (programs / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    monkeypatch.setenv("OPENAI_API_KEY", "secret-variable")
    with pytest.raises(McrError, match=r"no permission to create a namespace.*--allow-unsandboxed"):
        sandbox_for_tests(Settings())
    ran = run("env; touch {env}/made", Settings(allow_unsandboxed=True))
    assert (tmp_path / "env" / "made").exists()
    assert "secret-variable" not in ran.output


def test_allowing_no_sandbox_does_not_switch_off_one_that_works(bubblewrap):
    assert sandbox_for_tests(Settings(allow_unsandboxed=True)).kind == "bubblewrap"


def test_a_container_command_gets_the_folders_and_the_limits(run, tmp_path):
    """The stand-in for a container's client logs its options and gives the same mounts through bubblewrap."""
    system = " ".join(f"--ro-bind-try {path} {path}" for path in ("/usr", "/bin", "/lib", "/lib64"))
    (client := tmp_path / "client.sh").write_text(
        f'echo "$3 $4 $5" >>{tmp_path}/log; checkout=$1 env=$2; shift 5\n'
        f'exec {shutil.which("bwrap")} --unshare-all {system} --dev /dev --bind "$checkout" /checkout '
        '--bind "$env" /env "$@"\n'
    )
    settings = Settings(sandbox_command=f"sh {client} {{checkout}} {{env}} {{network}} {{env_mode}} {{memory}}")
    assert run("pwd; echo {env}", settings).output == "/checkout\n/env\n"
    run("true", settings, network=True, env_writable=True)
    assert (tmp_path / "log").read_text().splitlines()[1::2] == ["none ro 4096m", "bridge rw 4096m"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sandbox_command": "run -v {checkout}:/checkout -v {env}:/env"}, "lacks {network}"),
        ({"sandbox_command": "run 'unclosed"}, "No closing quotation"),
        ({"sandbox_mount": "missing"}, "no such file"),
        ({"sandbox_mount": ".", "dir": "."}, "would show your keys"),
    ],
)
def test_bad_sandbox_settings_are_refused(given, message):
    with pytest.raises(McrError, match=message):
        sandbox_for_tests(Settings(**given))


def test_a_package_index_is_passed_on_only_without_a_login(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9/simple")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "http://me:secret@127.0.0.1:9/simple")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))  # the current folder, which is private
    variables = run("env", network=True).output
    assert "PIP_INDEX_URL=http://127.0.0.1:9/simple" in variables
    assert "PIP_EXTRA_INDEX_URL" not in variables and "PIP_FIND_LINKS" not in variables
    assert "PIP_" not in run("env").output
