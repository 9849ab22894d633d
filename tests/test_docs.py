"""The manual is run: its commands against stand-ins on loopback, its output, its settings, its Python and its links."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
import urllib.request
from pathlib import Path

import pytest

import mcr as api
from mcr.flows.cli import all_commands
from mcr.flows.cli.reference import leaf_commands, reference
from tests.any_answer import any_answer
from tests.conftest import ROOT, write_approved
from tests.flows.served import Served
from tests.github.made_up import REPO, made_up_pull
from tests.github_stand_in import StandIn
from tests.model_server import ModelServer
from tests.provider_servers import ClaudeServer, GeminiServer
from tests.stories import reviewed_once

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
STAND_INS = {"OWNER/NAME": REPO, "=PATH": "=.", "examples/": f"{ROOT}/examples/", "../api": "api", "../web": "web"}
# `serve` has a test below, and its work pool one in flows/test_serve.py. The others install a project's packages, or
# need a linter that is not installed.
NOT_RUN = re.compile(r"^mcr (serve|evaluate --oracle tests)|command:semgrep")
OPENS_A_PAGE = re.compile(r"^mcr audit(?!.* --(status|publish))")
FROM_NOTHING = {"README.md", "tutorial.md", "building.md", "github.md", "oracle-tests.md"}
ON_A_REPOSITORY = {"mining.md", "review-tools.md"}
ON_STORED_RUNS = {"labels.md", "judges.md", "oracle-addressed.md", "publishing.md", "report.md", "runs.md", "scores.md"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def mcr_lines(block):
    lines = (line.removeprefix("./run ") for line in block.replace("\\\n", "").splitlines())
    return [line for line in lines if line.startswith("mcr ")]


def steps(page):
    """Each block of commands, with the output that the page shows right below it."""
    shown = re.findall(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", page.read_text(), re.DOTALL | re.MULTILINE)
    runnable = (([line for line in mcr_lines(block) if not NOT_RUN.search(line)], output) for block, output in shown)
    return [(lines, output) for lines, output in runnable if lines]


def having(content):
    pages = [page for page in PAGES if content(page)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def repository_with_a_bug(folder):
    def git(*arguments):
        author = ["-c", "user.name=author", "-c", "user.email=a@example.com"]
        subprocess.run(["git", "-C", folder, *author, *arguments], check=True)

    Path(folder).mkdir(exist_ok=True)
    git("init", "-q")
    head = f"def total(items):\n    return sum(items)  # in {folder}\n\n\n"
    bodies = {"Add totals": "", "Add the mean": "def mean(items):\n    return total(items) / (len(items) - 1)\n"}
    bodies["Fix off-by-one crash in mean"] = "def mean(items):\n    return total(items) / len(items)\n"
    for day, (message, body) in enumerate(bodies.items(), 1):
        Path(folder, "cart.py").write_text(head + body)
        git("add", "cart.py")
        git("commit", "-qm", message, f"--date=2026-01-0{day}T12:00:00Z")


def prepare(page, mcr):
    """Make the files and the earlier work that a page takes for granted."""
    reviewed_once().save(Path("saved-pulls"))
    Path("repos.txt").write_text(REPO)
    Path("answers").mkdir()
    Path("thread-labels.jsonl").write_text('{"pr": "acme/shop#1", "thread": 1001, "defect": true}')
    tables = [f'[reviewers.{age}-prompt]\nmodel = "openai/m"\n' for age in ("old", "new")]
    tables += [f"[prices.{name}]\ninput = 1\noutput = 1\n" for name in ("NAME", "OTHER")]
    Path("mcr.toml").write_text("".join(blocks(page, "toml") if page.name == "tutorial.md" else tables))
    if page.name in ON_A_REPOSITORY:
        for folder in (".", "api", "web"):
            repository_with_a_bug(folder)
        mcr("mine", ".", "--model", "offline")
    elif page.name not in FROM_NOTHING:
        mcr("build", "--from", "saved-pulls", "--model", "offline")
    if page.name in ON_STORED_RUNS:
        mcr("evaluate", "--reviewer", "old-prompt", "--reviewer", "new-prompt", "--judge", "offline")


def open_the_page(arguments):
    """Run a command that serves a page, load the page, and stop the command as Ctrl-C does."""
    command = [sys.executable, "-m", "mcr", *arguments]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.strip() for line in process.stderr if "http://127.0.0.1" in line)
            with urllib.request.urlopen(address) as answer:
                assert b"<html" in answer.read()
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


@having(steps)
def test_the_commands_of_a_page_run_in_order_and_print_what_it_shows(page, mcr, model_server, monkeypatch, request):
    def run(line):
        for written, stand_in in STAND_INS.items():
            line = line.replace(written, stand_in)
        if line.startswith("mcr import") and "PATH" in line:
            line = line.replace("PATH", str(request.getfixturevalue("shared_data") / line.split()[2]))
        if "--drop-blamed" in line:
            mcr("crawl", "--from", "saved-pulls")
        arguments = shlex.split(line, comments=True)[1:]
        if OPENS_A_PAGE.search(line):
            open_the_page(arguments)
            return ""
        return mcr(*arguments, status=3 if "--write-requests" in line else 0).stdout

    if not shutil.which("npm"):
        pytest.skip("npm, which fetches GitHub's schema, is not installed")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for kind in (ModelServer, ClaudeServer, GeminiServer):
        model_server(any_answer, kind)
    prepare(page, mcr)
    with StandIn() as github:
        github.add(made_up_pull(2))
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        for lines, shown in steps(page):
            printed = " ".join("".join(map(run, lines)).split())
            for paragraph in shown.split("\n\n"):
                assert " ".join(paragraph.split()) in printed


def test_serve_offers_the_deployments_and_schedules_that_the_manual_shows():
    page = DOCS / "scheduling.md"
    [settings] = blocks(page, "toml")
    Path("mcr.toml").write_text(settings)
    assert "mcr serve\n" in blocks(page, "sh")
    served = Served(Path.cwd(), {})
    served.start()
    try:
        schedules = {each["name"]: each["schedules"] for each in served.api("/deployments/filter", {})}
    finally:
        served.stop()
    crons = {name: each["schedule"]["cron"] for name, some in schedules.items() for each in some}
    written = tomllib.loads(settings)["schedules"]
    assert crons == {"build-py": written["python"], "evaluate": written["evaluate"]}


@having(lambda page: "mcr " in page.read_text())
def test_each_flag_that_a_page_gives_a_command_exists(page):
    flags = {
        name: {flag for each in context.command.get_params(context) for flag in each.opts + each.secondary_opts}
        for name, context in leaf_commands(all_commands())
    }
    for name, rest in re.findall(r"(mcr (?:calibrate )?[a-z]+)( [^`\n#]*)", page.read_text()):
        if name in flags:
            assert set(re.findall(r" (--[a-z-]+)", re.sub("'.*'", "", rest))) <= flags[name], name + rest


@having(lambda page: blocks(page, "toml"))
def test_the_settings_of_a_page_load(page):
    for block in blocks(page, "toml"):
        write_approved(block)
        assert api.load_settings().model_fields_set


def test_the_python_example_scores_its_reviewer(capsys):
    api.build(from_=ROOT / "dataset" / "sample" / "pulls", annotator="offline")
    [example] = blocks(DOCS / "python-api.md", "python")
    exec(example, {})
    name, hits, _ = capsys.readouterr().out.split()
    assert (name, hits) == ("broad_excepts", "1")


@having(lambda page: "](" in page.read_text())
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_index_lists_every_page():
    listed = set(re.findall(r"\]\(([\w-]+\.md)", (DOCS / "README.md").read_text()))
    assert listed == {page.name for page in DOCS.glob("*.md")} - {"README.md"}


def test_each_page_that_the_source_names_exists():
    sources = [path for folder in ("mcr", "evaluation", "flows", "examples") for path in (ROOT / folder).rglob("*.py")]
    named = {name for path in sources for name in re.findall(r"\bdocs/([\w-]+\.md)", path.read_text())}
    assert named
    assert {name for name in named if not (DOCS / name).exists()} == set()


def test_the_command_reference_is_current():
    expected = (DOCS / "commands.md").read_text()
    assert expected == reference() + "\n", "run python -m mcr.flows.cli.reference > docs/commands.md"
