"""Flags win over `MCR_*` variables, which win over the workspace's mcr.toml, which wins over the current folder's."""

import os
import re
import tomllib
import unicodedata
from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from mcr.display.commands import suggested
from mcr.display.summary import Summary, plain
from mcr.errors import McrError, unknown
from mcr.settings import Settings, certificates, trust
from mcr.settings.base import at_home, flag_name, setting_name
from mcr.storage.files import explain, read_text

MAX_SETTINGS_CHARACTERS = 2**20
FILE_NAME = "mcr.toml"
_FIELDS = {name.rstrip("_"): name for name in Settings.model_fields}


class _SettingsFile(NamedTuple):
    path: Path
    text: str
    values: dict[str, Any]

    def place_of(self, names: Iterable[str]) -> str:
        """Returns `PATH:LINE`, found by following a path of setting names through the text."""
        text, position = self.text.lower().replace("-", "_"), 0
        for part in names:
            assignment = re.compile(rf"^[^#\n]*?(?<!\w){re.escape(setting_name(part))}[\"']?\s*[=.\]]", re.MULTILINE)
            if found := assignment.search(text, position):
                position = found.start()
        line = text.count("\n", 0, position) + 1
        return f"{self.path}:{line}"


class Approval(Summary):
    file: Path
    approved: bool

    def markdown(self) -> str:
        return f"Approved {self.file}, until it changes." if self.approved else f"{self.file} is no longer approved."


def load_settings(**given: Any) -> Settings:
    """Settings as the command line sees them, with `given` in the place of flags."""
    settings = _approved_settings(_flags(given))
    certificates.trust(settings.ca_bundle)
    return settings


def _approved_settings(flags: dict[str, Any]) -> Settings:
    overrides = _variables() | flags
    if config := overrides.get("config"):
        return _validated(flags, [_read_toml(at_home(config))])
    files = _found_files(overrides.get("dir"))
    settings = _validated(flags, files)
    for file in reversed(files):
        _require_approval(file, settings, [name for name in file.values if name not in overrides])
        overrides = file.values | overrides
    return settings


def unapproved_settings(workspace: Path, config: Path | None) -> Settings:
    """Returns the settings with no flags.

    They are only for comparing, since a flag may stand in for a line that needs approval.
    """
    files = [_read_toml(config)] if config else _found_files(workspace)
    return _validated(_flags({"dir": workspace, "config": config}), files)


def settings_without_files(**given: Any) -> Settings:
    return _validated(_flags(given), [])


def approve_file(path: Path, *, revoke: bool = False) -> Approval:
    """`path` is the file, or the folder that holds it."""
    path = at_home(path) / FILE_NAME if at_home(path).is_dir() else at_home(path)
    if path.name != FILE_NAME:
        raise McrError(f"{path} needs no approval: it is read only when you name it with --config")
    text = read_text(path)
    if revoke:
        trust.revoke(path)
    else:
        trust.approve(path, text)
    return Approval(file=path, approved=not revoke)


def _flags(given: dict[str, Any]) -> dict[str, Any]:
    return {setting_name(name).rstrip("_"): value for name, value in given.items() if value not in (None, (), [])}


def _variables() -> dict[str, Any]:
    """Only near misses are refused, because mcr gives other MCR_* variables to the commands that it runs."""
    known = [f"MCR_{name.upper()}" for name in _FIELDS]
    for name in sorted(os.environ.keys() - known):
        if name.upper().startswith("MCR_") and get_close_matches(name.upper(), known, cutoff=0.9):
            raise McrError(unknown("variable", name, known))
    return {name: value for name in _FIELDS if (value := os.environ.get(f"MCR_{name.upper()}"))}


def _validated(flags: dict[str, Any], files: list[_SettingsFile]) -> Settings:
    overrides = _variables() | flags
    try:
        return Settings.model_validate(
            {part: value for file in files for part, value in file.values.items()} | overrides
        )
    except ValidationError as error:
        cause = explain(error).replace(".[key]", "")
        names = [str(part).rstrip("_") for part in error.errors()[0]["loc"]]
        names += re.findall(r"unknown setting '(.*?)'", cause)
        if names and names[0] in overrides:
            source = flag_name(names[0]) if names[0] in flags else f"MCR_{names[0].upper()}"
            raise McrError(f"{source}: {cause.split(': ', 1)[-1]}") from None
        file = next((file for file in reversed(files) if names and names[0] in file.values), None)
        raise McrError(f"{file.place_of(names)}: {cause}" if file else cause) from None


def _require_approval(file: _SettingsFile, settings: Settings, in_force: list[str]) -> None:
    """The values are left out of the message, because a command may hold a secret."""
    paths = list(dict.fromkeys(trust.needing_approval(settings, (_FIELDS[name] for name in in_force))))
    if paths and not trust.is_approved(file.path, file.text):
        raise McrError(
            f"{file.place_of(paths[0])}: this file needs your approval to set "
            f"{plain(', '.join('.'.join(path) for path in paths))}. Such settings can run code, send a secret or reach "
            f"other files. Read the file, then run {suggested('approve', file.path)}, and again after each "
            f"edit. To go on without the file, add --config {os.devnull}"
        )


def _found_files(workspace: object) -> list[_SettingsFile]:
    """The current folder's file and then the workspace's. Either may have come with a checkout."""
    here = [_read_toml(Path(FILE_NAME))] if Path(FILE_NAME).exists() else []
    workspace = workspace or (here and here[0].values.get("dir")) or Settings.model_fields["dir"].default
    there = at_home(workspace) / FILE_NAME
    return [*here, _read_toml(there)] if there.exists() else here


def _pasting_advice(line: str) -> str:
    """Text that was copied from a web page or a chat can hold what the eye passes over."""
    if line.startswith("```"):
        return "; delete the code fence"
    odd = next((character for character in line if character in "\xa0\u200b\u2018\u2019\u201c\u201d"), None)
    return f"; the line holds a {unicodedata.name(odd).lower()}, so type it again" if odd else ""


def _read_toml(path: Path) -> _SettingsFile:
    text = read_text(path)
    if len(text) > MAX_SETTINGS_CHARACTERS:
        raise McrError(f"{path}:1: larger than the limit of 1 MiB")
    try:
        given = tomllib.loads(text)
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        lines = text.split("\n")
        number = int(line[1]) if line else len(text.splitlines())
        raise McrError(f"{path}:{number}: {error}{_pasting_advice(lines[number - 1])}") from None
    except RecursionError:
        raise McrError(f"{path}:1: nested too deeply") from None
    names = [setting_name(part).rstrip("_") for part in given]
    file = _SettingsFile(path, text, dict(zip(names, given.values(), strict=True)))
    if twice := next((name for name, count in Counter(names).items() if count > 1), None):
        raise McrError(f"{file.place_of([twice])}: {twice} is set twice, under two spellings; keep one")
    if "config" in names:
        raise McrError(f"{file.place_of(['config'])}: one settings file cannot name another; use --config")
    return file
