"""The help, and the commands that it and other messages tell the user to run."""

import re
import shlex
import subprocess
import sys

import click
import pytest

from mcr.display.commands import QUOTED_COMMAND, suggested
from mcr.display.terminal import as_text
from mcr.flows.cli import all_commands
from mcr.flows.cli.effects import refuse_idle_flags
from mcr.flows.cli.flags import settings_from_flags
from mcr.flows.cli.reference import leaf_commands
from mcr.flows.cli.topics import USAGE

COMMANDS = {name.removeprefix("mcr "): context for name, context in leaf_commands(all_commands())}
# Without one of these, the command is refused unless the settings happen to give it.
NEEDED = {
    "review": "reviewer",
    "annotate": "annotator",
    "build": "annotator",
    "mine": "annotator",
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


def test_a_command_is_quoted_and_never_wrapped():
    name = "command:review `pwd` 'it' $HOME"
    shown = as_text(f"To finish the work, run {suggested('review', reviewer=name)} now.", 40)
    [line] = QUOTED_COMMAND.findall(shown)
    assert shlex.split(line) == ["mcr", "review", "--reviewer", name]
