"""Settings as command-line flags."""

import logging
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import click

from mcr.settings import Settings
from mcr.settings.loading import load_settings, misspelt_variables, settings_without_files

ALIASES = {"language": ["--lang"], "concurrency": ["--max-workers"]}  # MCR-bench's spellings
_SECTIONS = {section.__name__: section for section in Settings.__bases__}

log = logging.getLogger(__name__)


def setting_flags(names: list[str], role: str | None) -> list[click.Parameter]:
    fields = dict.fromkeys(field for name in names for field in _fields(name))
    flags: list[click.Parameter] = [_flag(field, role) for field in fields]
    if role:
        flags.append(click.Option(["--model-name"], metavar="NAME", help=f"Short for --{role} openai/NAME."))
    return flags


def settings_from_flags(flags: dict[str, Any], role: str | None, reads_files: bool) -> Settings:
    if role and (name := flags.pop("model_name")):
        flags[role] = f"openai/{name}"  # MCR-bench puts the provider in --model
    for problem in misspelt_variables():
        log.warning("Ignoring the %s", problem)
    return load_settings(**flags) if reads_files else settings_without_files(**flags)


def _fields(name: str) -> list[str]:
    if name not in _SECTIONS:
        return [name]
    return [field for field, info in _SECTIONS[name].model_fields.items() if info.description]  # type: ignore[attr-defined]


def _flag(name: str, role: str | None) -> click.Option:
    field = Settings.model_fields[name]
    spelling = "--" + name.rstrip("_").replace("_", "-")
    if field.annotation is bool:
        switch = f"{spelling}/--no-{spelling[2:]}" if field.default else spelling
        return click.Option([switch, name], is_flag=True, default=None, help=field.description)
    shown = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    return click.Option(
        [spelling, *ALIASES.get(name, []), *(["--model"] if name == role else []), name],
        multiple=isinstance(field.default, tuple),
        metavar="|".join(_choices(field.annotation)) or "VALUE",
        help=field.description if shown in (None, "") else f"{field.description} [default: {shown}]",
    )


def _choices(annotation: Any) -> Iterator[str]:
    for argument in get_args(annotation):
        yield from [str(argument)] if get_origin(annotation) is Literal else _choices(argument)
