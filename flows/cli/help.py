"""Laying out `--help` and `--help-all`."""

from collections.abc import Mapping

import click

from mcr.flows.cli.topics import JOBS, TOPICS, USAGE

_ALWAYS = {"--dir", "--json", "--help", "--help-all"}
_OWN = "Options"
_WANTS_ALL = "mcr.help_all"


def write_commands(commands: Mapping[str, click.Command], formatter: click.HelpFormatter) -> None:
    width = max(map(len, commands))
    for job, names in JOBS.items():
        with formatter.section(job):
            formatter.write_dl([(name.ljust(width), commands[name].get_short_help_str(200)) for name in names.split()])


def _show_all(context: click.Context, _: click.Parameter, is_given: bool) -> None:
    if is_given:
        context.meta[_WANTS_ALL] = True
        click.echo(context.get_help())
        context.exit()


HELP_ALL = click.Option(
    ["--help-all"],
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_all,
    help="Show every flag and exit.",
)


def write_flags(name: str, context: click.Context, formatter: click.HelpFormatter) -> None:
    usage = USAGE[name]
    flags = [each for each in context.command.get_params(context) if isinstance(each, click.Option)]
    shows_all = usage.common is None or context.meta.get(_WANTS_ALL)
    common = (usage.common or "").split()
    shown = [flag for flag in flags if shows_all or flag.name in common or _ALWAYS.intersection(flag.opts)]
    for topic in (_OWN, *TOPICS):
        if rows := [row for flag in shown if _topic(flag) == topic and (row := flag.get_help_record(context))]:
            with formatter.section(topic):
                formatter.write_dl(rows, col_max=24)
    with formatter.section("Examples" if usage.examples[1:] else "Example"):
        for example in usage.examples:  # They are never wrapped, so that they can be copied.
            formatter.write(f"  {example}\n")
    if hidden := len(flags) - len(shown):
        formatter.write(f"\n`mcr {name} --help-all` shows {hidden} more flags.\n")


def _topic(flag: click.Option) -> str:
    from mcr.settings import Settings

    sections = [each.__name__ for each in Settings.__bases__ if flag.name in getattr(each, "model_fields", ())]
    own = "help" if "--help" in flag.opts else flag.name
    named = (topic for names in ([own], sections) for topic in TOPICS if set(names) & set(TOPICS[topic].split()))
    return next(named, _OWN)
