"""The manual is run: its commands against stand-ins on loopback, its settings, its Python and its links."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import mcr as api
from mcr.flows.cli import all_commands
from mcr.flows.cli.reference import leaf_commands, reference
from mcr.flows.demo import SAMPLE
from tests.any_answer import any_answer
from tests.conftest import ROOT, write_approved
from tests.github.made_up import REPO, made_up_pull
from tests.github_stand_in import StandIn
from tests.model_server import ModelServer
from tests.provider_servers import ClaudeServer, GeminiServer
from tests.stories import reviewed_once

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
STAND_INS = {"pallets/flask": REPO, "OWNER/NAME": REPO, "=PATH": "=.", "examples/": f"{ROOT}/examples/"}
# These run until stopped, install packages or need a linter that is not installed.
NOT_RUN = re.compile(r"^mcr (serve|audit(?! --(status|publish)))|--oracle tests|command:(oxlint|semgrep|eslint|npx)")
ON_A_REPOSITORY = {"mining.md", "review-tools.md"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines())
    return [line for line in lines if line.startswith("mcr ") and not NOT_RUN.search(line)]


def having(content):
    return pytest.mark.parametrize("page", [page for page in PAGES if content(page)], ids=lambda page: page.name)


def repository_with_a_bug():
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=author", "-c", "user.email=a@example.com", *arguments], check=True)

    git("init", "-q")
    head = "def total(items):\n    return sum(items)\n\n\n"
    bodies = {"Add totals": "", "Add the mean": "def mean(items):\n    return total(items) / (len(items) - 1)\n"}
    bodies["Fix off-by-one crash in mean"] = "def mean(items):\n    return total(items) / len(items)\n"
    for day, (message, body) in enumerate(bodies.items(), 1):
        Path("cart.py").write_text(head + body)
        git("add", "cart.py")
        git("commit", "-qm", message, f"--date=2026-01-0{day}T12:00:00Z")


@having(commands)
def test_the_commands_of_a_page_run_in_order(page, mcr, model_server, monkeypatch, request):
    if not shutil.which("npm"):
        pytest.skip("npm, which fetches GitHub's schema, is not installed")
    for kind in (ModelServer, ClaudeServer, GeminiServer):
        model_server(any_answer, kind)
    repository_with_a_bug()
    reviewed_once().save(Path("saved-pulls"))
    Path("repos.txt").write_text(REPO)
    Path("thread-labels.jsonl").write_text('{"pr": "acme/shop#1", "thread": 1001, "defect": true}')
    tables = [f'[reviewers.{age}-prompt]\nmodel = "openai/m"\n' for age in ("old", "new")]
    tables += [f"[prices.{name}]\ninput = 1\noutput = 1\n" for name in ("NAME", "OTHER")]
    Path("mcr.toml").write_text("".join(tables))
    if page.name in ON_A_REPOSITORY:
        mcr("mine", ".", "--model", "offline")
    else:
        mcr("build", "--from", "saved-pulls", "--model", "offline")
    if page.name in ("scores.md", "report.md", "oracle-addressed.md", "judges.md", "labels.md"):
        mcr("evaluate", "--reviewer", "old-prompt", "--reviewer", "new-prompt", "--judge", "offline")
    with StandIn() as github:
        github.add(made_up_pull(2))
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        for line in commands(page):
            for written, stand_in in STAND_INS.items():
                line = line.replace(written, stand_in)
            if line.startswith("mcr import") and "PATH" in line:
                line = line.replace("PATH", str(request.getfixturevalue("shared_data") / line.split()[2]))
            if "--read-answers" in line:
                Path("answers").mkdir(exist_ok=True)
            if "--drop-blamed" in line:
                mcr("crawl", "--from", "saved-pulls")
            mcr(*shlex.split(line, comments=True)[1:], status=3 if "--write-requests" in line else 0)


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
    api.build(api.load_settings(from_=SAMPLE / "pulls", annotator="offline"))
    [example] = blocks(ROOT / "docs" / "python-api.md", "python")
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


def test_the_command_reference_is_current():
    expected = (ROOT / "docs" / "commands.md").read_text()
    assert expected == reference() + "\n", "run python -m mcr.flows.cli.reference > docs/commands.md"
