"""Flags win over `MCR_*` variables, which win over the workspace's mcr.toml, which wins over the current folder's."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mcr.errors import McrError, unknown
from mcr.settings import Settings
from mcr.settings.base import at_home, setting_name
from mcr.storage.files import explain, read_text

MAX_SETTINGS_CHARACTERS = 2**20


def load_settings(**given: Any) -> Settings:
    """Settings as the command line sees them, with `given` in the place of flags."""
    flags = {name.rstrip("_"): value for name, value in given.items() if value not in (None, (), [])}
    names = (name.rstrip("_") for name in Settings.model_fields)
    variables = {name: value for name in names if (value := os.environ.get(f"MCR_{name.upper()}"))}
    overrides = variables | flags
    files = _read_files(overrides)
    from_files = {key: value for file in files.values() for key, value in file.items()}
    try:
        return Settings.model_validate(from_files | overrides)
    except ValidationError as error:
        cause = explain(error)
        keys = [str(key).rstrip("_") for key in error.errors()[0]["loc"]]
        keys += re.findall(r"unknown setting '(.*?)'", cause)
        if keys and keys[0] in overrides:
            source = f"--{keys[0].replace('_', '-')}" if keys[0] in flags else f"MCR_{keys[0].upper()}"
            raise McrError(f"{source}: {cause.split(': ', 1)[-1]}") from None
        path = next((path for path in reversed(files) if keys and keys[0] in files[path]), None)
        raise McrError(f"{path}:{_line_of(keys, read_text(path))}: {cause}" if path else cause) from None


def misspelt_variables() -> Iterator[str]:
    """Only near misses, as mcr also gives MCR_* variables to the commands that it runs."""
    known = [f"MCR_{name.rstrip('_').upper()}" for name in Settings.model_fields]
    for name in sorted(os.environ.keys() - known):
        if name.startswith("MCR_") and get_close_matches(name, known, cutoff=0.9):
            yield unknown("variable", name, known)


def _read_files(overrides: dict[str, Any]) -> dict[Path, dict[str, Any]]:
    if config := overrides.get("config"):
        return {at_home(config): _read_toml(at_home(config))}
    here = Path("mcr.toml")
    files = {here: _read_toml(here)} if here.exists() else {}
    workspace = overrides.get("dir") or files.get(here, {}).get("dir") or Settings.model_fields["dir"].default
    there = at_home(workspace) / "mcr.toml"
    return files | ({there: _read_toml(there)} if there.exists() else {})


def _read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if len(text) > MAX_SETTINGS_CHARACTERS:
        raise McrError(f"{path}:1: larger than the limit of 1 MiB")
    try:
        given = tomllib.loads(text)
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise McrError(f"{path}:{line[1] if line else len(text.splitlines())}: {error}") from None
    except RecursionError:
        raise McrError(f"{path}:1: nested too deeply") from None
    names = [setting_name(key) for key in given]
    if twice := next((name for name, count in Counter(names).items() if count > 1), None):
        raise McrError(f"{path}:{_line_of([twice], text)}: {twice} is set twice, under two spellings; keep one")
    return dict(zip(names, given.values(), strict=True))


def _line_of(keys: list[str], text: str) -> int:
    """Follow a path of keys through the file's text."""
    text, position = text.lower().replace("-", "_"), 0
    for key in keys:
        as_key = re.compile(rf"^[^#\n]*?(?<!\w){re.escape(setting_name(key))}[\"']?\s*[=.\]]", re.MULTILINE)
        if found := as_key.search(text, position):
            position = found.start()
    return text.count("\n", 0, position) + 1
