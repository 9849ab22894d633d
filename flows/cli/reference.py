"""The command reference. `python -m mcr.flows.cli.reference > docs/commands.md` writes it."""

from collections.abc import Iterator

import click

from mcr.flows.cli import all_commands
from mcr.flows.cli.topics import USAGE

_INTRODUCTION = """# Commands

This page is generated from the code. Each flag under [Settings](#settings) is also an `MCR_*` variable and a key of
`mcr.toml`. Every command takes `--dir`, `--config` and `--json`. In the terminal, `--help` shows a command's common
flags and `--help-all` shows them all."""
_EVERYWHERE = {"--dir", "--config", "--json", "--help", "-h", "--help-all"}


def leaf_commands(group: click.Group, prefix: str = "mcr") -> Iterator[tuple[str, click.Context]]:
    for name, command in sorted(group.commands.items()):
        if isinstance(command, click.Group):
            yield from leaf_commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", click.Context(command)


def _row(option: click.Option, context: click.Context) -> str:
    spelling, text = option.get_help_record(context) or ("", "")
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{spelling}`", text)) + " |"


def reference() -> str:
    sections = [_INTRODUCTION]
    settings: dict[str, str] = {}
    for name, context in leaf_commands(all_commands()):
        command = context.command
        options = [each for each in command.get_params(context) if isinstance(each, click.Option)]
        own = [_row(option, context) for option in options if option in command.params]
        shared = [each for each in options if each not in command.params and each.opts[0] not in _EVERYWHERE]
        sections += [f"## {' '.join([name, *command.collect_usage_pieces(context)[1:]])}", command.help or ""]
        sections.append("\n".join(f"    {example}" for example in USAGE[name.removeprefix("mcr ")].examples))
        if own:
            sections.append("\n".join(["| Flag | Does |", "|---|---|", *own]))
        if role := next((option.opts[0] for option in shared if "--model" in option.opts), None):
            sections.append(f"`--model` is `{role}`, and `--model-name NAME` is `{role} openai/NAME`.")
        shared = [option for option in shared if option.name != "model_name"]
        if shared:
            sections.append("Settings: " + " ".join(f"`{option.opts[0]}`" for option in shared))
        settings |= {option.opts[0]: _row(option, context).replace(", --model", "") for option in shared}
    table = ["| Flag | Does |", "|---|---|", *(settings[flag] for flag in sorted(settings))]
    return "\n\n".join([*sections, "## Settings", "\n".join(table)])


if __name__ == "__main__":
    print(reference())
