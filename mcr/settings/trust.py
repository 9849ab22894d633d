"""Which settings a file may give before the user has approved it, and the record of approvals.

A number or a date is harmless. Any other field needs approval unless its type carries a `HarmlessIf`, so a new field
is safe before anyone has thought about it.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Any, TypeVar

import click
from pydantic import BaseModel

from mcr.storage.files import read_text, write_text

T = TypeVar("T")


@dataclass(frozen=True)
class HarmlessIf:
    """A marker for a field's `Annotated`. `test` gets the field's value, or each value in its list or table."""

    test: Callable[[Any], bool]


def _is_in_project(path: str | Path) -> bool:
    """Hidden files are left out, because `.env` and `.git` hold secrets and hooks."""
    target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 (pathlib raises for an unknown ~user)
    here = Path.cwd()
    return target.is_relative_to(here) and not any(part.startswith(".") for part in target.relative_to(here).parts)


Harmless = Annotated[T, HarmlessIf(lambda _: True)]
HarmlessInProject = Annotated[T, HarmlessIf(_is_in_project)]
NeedsApproval = Annotated[T, HarmlessIf(lambda _: False)]  # Use this for a number that guards something.
_BY_DEFAULT = HarmlessIf(lambda value: type(value) in (int, float, date))


def needing_approval(section: BaseModel, names: Iterable[str]) -> Iterator[tuple[str, ...]]:
    """The paths, such as ("roles", "judge", "base_url"), of those of these settings that are not harmless."""
    for name in names:
        field, value = type(section).model_fields[name], getattr(section, name)
        if value != field.default:
            mark = next((each for each in field.metadata if isinstance(each, HarmlessIf)), _BY_DEFAULT)
            yield from _not_harmless(value, mark, (name.rstrip("_"),))


def _not_harmless(value: Any, mark: HarmlessIf, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(value, BaseModel):
        yield from (path + inner for inner in needing_approval(value, type(value).model_fields))
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _not_harmless(inner, mark, (*path, str(name)))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _not_harmless(inner, mark, path)
    elif not mark.test(value):
        yield path


def is_approved(path: Path, text: str) -> bool:
    """`text` is what was read from the file, so that a change between the check and the use cannot slip in."""
    approval = _approval_file(path)
    return approval.is_file() and read_text(approval) == _hash(text)


def approve(path: Path, text: str) -> None:
    write_text(_approval_file(path), _hash(text))


def revoke(path: Path) -> None:
    _approval_file(path).unlink(missing_ok=True)


def _approval_file(path: Path) -> Path:
    """An approval is for one place: a copy of the file, or a link to it, would run another folder's scripts."""
    folder = Path(click.get_app_dir("mcr"))
    if not folder.is_absolute():  # An empty XDG_CONFIG_HOME would put the approvals in the checkout.
        folder = Path.home() / ".config" / "mcr"
    return folder / "approved" / _hash(str(path.parent.resolve() / path.name))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
