import compileall
import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from mcr.settings.loading import approve_file
from mcr.storage.workspace import Workspace

pytest_plugins = ["tests.model_fixtures"]

ROOT = Path(__file__).parent.parent
NOWHERE = "http://127.0.0.1:9"
# These files and folders take longest, so they start first, and no worker is left to finish one alone.
LONGEST = (
    "flows/test_serve.py",
    "calls/test_whole_commands.py",
    "test_docs.py",
    "flows/",
    "test_rules.py",
    "whole_pr/test_habits.py",
    "executable/",
    "living/",
    "audit/",
    "report/",
)

hypothesis_settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
hypothesis_settings.load_profile("seeded")


def pytest_configure():
    """No test may see the user's settings or keys, or fall back on a real service."""
    for name in list(os.environ):
        if name.startswith(
            ("MCR_", "OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "GITHUB_", "GH_", "PREFECT_")
        ):
            del os.environ[name]
    os.environ.pop("COLUMNS", None)  # It would wrap what commands print.
    os.environ.update(
        OPENAI_BASE_URL=NOWHERE,
        ANTHROPIC_BASE_URL=NOWHERE,
        GOOGLE_GEMINI_BASE_URL=NOWHERE,
        GITHUB_API_URL=NOWHERE,
        MCR_TOKENIZER="bytes",
        DO_NOT_TRACK="1",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
    )


def pytest_sessionstart():
    """Where Python may not write bytecode, each command that a test starts would compile the changed files again."""
    if sys.dont_write_bytecode and "PYTEST_XDIST_WORKER" not in os.environ:
        for package in ("mcr", "flows", "evaluation", "prompts"):
            compileall.compile_dir(ROOT / package, quiet=2)


def pytest_collection_modifyitems(items):
    def place(item):
        return next((at for at, start in enumerate(LONGEST) if item.nodeid.startswith(f"tests/{start}")), len(LONGEST))

    items.sort(key=place)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", f"{tmp_path}-config")  # where approvals are kept


def write_approved(text, path="mcr.toml"):
    """Write a settings file as its owner would, who then runs `mcr approve`."""
    Path(path).write_text(text)
    approve_file(Path(path))


@pytest.fixture
def workspace(tmp_path):
    """The workspace that commands use by default."""
    return Workspace(tmp_path / "mcr-work")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("REAL_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data is not distributed with mcr; set REAL_DATA to its folder")
    return folder


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


def run_mcr(*arguments, status=0, env=None, cwd=None):
    """Run the command line in a process of its own. `status=None` accepts any exit status."""
    done = subprocess.run(
        [sys.executable, "-m", "mcr", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=400,
    )
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return Finished(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def mcr(capsys):
    """Run the command line in this process, which is much quicker than `run_mcr`."""
    from mcr.flows.cli import all_commands

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            all_commands()([str(argument) for argument in arguments], prog_name="mcr")
        stdout, stderr = capsys.readouterr()
        assert "PREFECT_HOME" not in os.environ, "a flow's settings would reach later tests; use run_mcr"
        assert status is None or stopped.value.code == status, stdout + stderr
        return Finished(stopped.value.code, stdout, stderr)

    return run


@contextmanager
def launched_chromium():
    """The system's Chromium, which can reach only files and loopback. While it is open, `asyncio.run` cannot start."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*quiet, loopback_only])
        yield browser
        browser.close()


@pytest.fixture
def page():
    with launched_chromium() as browser:
        yield browser.new_page(viewport={"width": 1400, "height": 900})
