"""The help, and the commands that it and other messages tell the user to run."""

import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from mcr.display.commands import QUOTED_COMMAND, suggested
from mcr.display.terminal import as_text
from mcr.flows.cli import all_commands
from mcr.flows.cli.effects import refuse_idle_flags
from mcr.flows.cli.flags import settings_from_flags
from mcr.flows.cli.reference import leaf_commands
from mcr.flows.cli.topics import USAGE
from tests.conftest import ROOT

COMMANDS = {name.removeprefix("mcr "): context for name, context in leaf_commands(all_commands())}
# Without one of these, the command is refused unless the settings happen to give it.
NEEDED = {
    "review": "reviewer",
    "annotate": "annotator",
    "build": "annotator",
    "select": "language",
}


def flags_in(text):
    return set(re.findall(r"(?m)^  (?:-h, )?(--[\w-]+)", text))


def parsed(line):
    words = shlex.split(line)[1:]
    name = next(name for name in COMMANDS if words[: len(name.split())] == name.split())
    return name, COMMANDS[name].command.make_context(name, words[len(name.split()) :]).params


def test_the_first_page_lists_each_command_once_and_imports_nothing_heavy(mcr):
    assert sorted(re.findall(r"(?m)^  ([a-z]+)  ", mcr("--help").stdout)) == sorted(all_commands().commands)
    code = "import sys; from mcr.flows.cli import all_commands as c; c()(['--help'], standalone_mode=False)"
    check = "; assert not {'pydantic', 'prefect', 'tabulate'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code + check], check=True, capture_output=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_a_few_flags_and_examples_that_are_accepted(mcr, name):
    short, whole = (mcr(*name.split(), flag).stdout for flag in ("--help", "--help-all"))
    command = COMMANDS[name].command
    options = [each for each in command.get_params(COMMANDS[name]) if isinstance(each, click.Option)]
    assert flags_in(whole) == {next(each for each in option.opts if each != "-h") for option in options}
    assert len(flags_in(short) - {"--help", "--help-all"}) <= 12
    assert set((USAGE[name].common or "").split()) <= {option.name for option in options}
    examples = re.findall(r"(?m)^  (mcr .*)", short)
    assert examples
    for example in examples:
        found, typed = parsed(example)
        own = {each.name for each in command.params} | {"as_json"}
        given = {flag: value for flag, value in typed.items() if flag not in own}
        refuse_idle_flags(command.name, settings_from_flags(given, command._role, True), typed)
        assert found == name


def messages(path):
    """Its strings other than docstrings, with a word for each value that is filled in."""
    nodes = list(ast.walk(ast.parse(path.read_text())))
    passed = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    passed |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in (node for node in nodes if id(node) not in passed):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "UNQUOTED" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def test_every_command_in_a_message_is_whole():
    paths = [path for folder in ("mcr", "evaluation", "flows") for path in (ROOT / folder).rglob("*.py")]
    patterns = ("commands.py", "parameters.py")  # Their strings find commands in a text.
    paths = [path for path in paths if "`mcr " in path.read_text() and path.name not in patterns]
    lines = {(path.name, line) for path in paths for text in messages(path) for line in QUOTED_COMMAND.findall(text)}
    faults = []
    for place, line in sorted(each for each in lines if "--help" not in each[1]):
        try:
            name, typed = parsed(line)
        except (click.UsageError, StopIteration):
            faults.append((place, line))
            continue
        if "UNQUOTED" in line or (name in NEEDED and not typed[NEEDED[name]]):
            faults.append((place, line))
    assert len(lines) > 30
    assert not faults, str(faults)


def test_a_suggested_command_carries_the_users_place(mcr):
    Path("it's.toml").write_text("")
    place = ("--dir", "my work", "--config", "it's.toml")
    mcr("crawl", "--from", ROOT / "dataset" / "sample" / "pulls", *place)
    refusal = mcr("annotate", "--annotator", "offline", *place, "--json", status=2)
    [line] = QUOTED_COMMAND.findall(refusal.stderr)
    assert shlex.split(line) == ["mcr", "filter", *place] and line in refusal.json["error"]
    mcr(*shlex.split(line)[1:])
    mcr("annotate", "--annotator", "offline", *place)
    [line] = QUOTED_COMMAND.findall(mcr("score", "--dataset", "built@1", *place, status=2).stderr)
    assert shlex.split(line)[-6:] == ["--dataset", "built@1", *place]


def test_a_command_is_quoted_and_never_wrapped():
    name = "command:review `pwd` 'it' $HOME"
    shown = as_text(f"To finish the work, run {suggested('review', reviewer=name)} now.", 40)
    [line] = QUOTED_COMMAND.findall(shown)
    assert shlex.split(line) == ["mcr", "review", "--reviewer", name]
