"""Settings as command-line flags."""

from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click

from mcr import registry
from mcr.errors import McrError
from mcr.settings import Settings
from mcr.settings.base import flag_name
from mcr.settings.loading import load_settings, settings_without_files

ALIASES = {"language": ["--lang"], "concurrency": ["--max-workers"]}  # These are MCR-bench's spellings.
_MCR_BENCH_PROVIDER = "openai"
# These may be typed only once, since a second would look as if it added to the first.
_ONE_SOURCE = {"from_", "repo_file", "tests", "read_answers"}
_METAVARS = {int: "N", float: "NUMBER", Path: "PATH", date: "YYYY-MM-DD"}
_NAMES = {"reviewer", "annotator", "judge", "fixer", "oracle", "dataset", "language", "labeller", "bots", "pass_env"}
_SECTIONS = {section.__name__: section for section in Settings.__bases__}


def setting_flags(names: list[str], role: str | None) -> list[click.Parameter]:
    fields = dict.fromkeys(field for name in names for field in _fields(name))
    flags: list[click.Parameter] = [_flag(field, role) for field in fields]
    if role:
        flags.append(click.Option(["--model-name"], metavar="NAME", help=f"Short for --{role} openai/NAME."))
    return flags


def settings_from_flags(flags: dict[str, Any], role: str | None, reads_files: bool) -> Settings:
    given = {name: _typed_once(name, value) for name, value in flags.items() if name != "model_name"}
    if role and (name := flags["model_name"]):
        given[role] = _with_model_name(role, given[role], name)
    return load_settings(**given) if reads_files else settings_without_files(**given)


def _typed_once(name: str, value: Any) -> Any:
    """Click would keep the last of two folders, and an empty value, as from an unset variable, would count as none."""
    values = value if isinstance(value, tuple) else (value,)
    if any(isinstance(each, str) and not each.strip() for each in values):
        raise McrError(f"{flag_name(name)} is empty; give it a value, or leave it out")
    if name not in _ONE_SOURCE:
        return value
    if len(set(values)) > 1:
        raise McrError(f"{flag_name(name)} takes one value; run the command once for each")
    return values[0] if values else None


def _with_model_name(role: str, typed: str | tuple[str, ...] | None, name: str) -> str | tuple[str, ...]:
    """MCR-bench puts the provider alone in --model."""
    names = (typed,) if isinstance(typed, str) else typed or ()
    provider = next((each for each in names if each.lower() in registry.names("provider")), None)
    model, others = f"{provider or _MCR_BENCH_PROVIDER}/{name}", tuple(each for each in names if each != provider)
    if isinstance(typed, tuple):
        return (*others, model)
    if others:
        raise McrError(f"--model-name and --{role} {others[0]} each choose the {role}; give one of the two")
    return model


def _fields(name: str) -> list[str]:
    if name not in _SECTIONS:
        return [name]
    return [field for field, info in _SECTIONS[name].model_fields.items() if info.description]  # type: ignore[attr-defined]


def _flag(name: str, role: str | None) -> click.Option:
    field = Settings.model_fields[name]
    spelling = flag_name(name)
    if field.annotation is bool:
        switch = f"{spelling}/--no-{spelling[2:]}" if field.default else spelling
        return click.Option([switch, name], is_flag=True, default=None, help=field.description)
    shown = ",".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
    return click.Option(
        [spelling, *ALIASES.get(name, []), *(["--model"] if name == role else []), name],
        multiple=isinstance(field.default, tuple) or name in _ONE_SOURCE,
        metavar="|".join(_choices(field.annotation)) or _metavar(name, field.annotation),
        help=field.description if shown in (None, "") else f"{field.description} [default: {shown}]",
    )


def _metavar(name: str, annotation: Any) -> str:
    if name == "repo":
        return "OWNER/NAME"
    kinds = (_METAVARS[each] for each in (annotation, *get_args(annotation)) if each in _METAVARS)
    return "NAME" if name in _NAMES else next(kinds, "VALUE")


def _choices(annotation: Any) -> Iterator[str]:
    for argument in get_args(annotation):
        yield from [str(argument)] if get_origin(annotation) is Literal else _choices(argument)
