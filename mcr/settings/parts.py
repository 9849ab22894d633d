"""The names by which a user chooses an annotator, reviewer, judge or fixer."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator

from mcr import registry
from mcr.settings.trust import HarmlessIf

T = TypeVar("T")

_FORM = re.compile(r"(?P<kind>[^:/]*)(?P<separator>[:/]?).*", re.DOTALL)


def _split(name: str) -> tuple[str, str]:
    """What comes before the first `:` or `/`, and that character."""
    found = _FORM.fullmatch(name)
    assert found
    return found["kind"], found["separator"]


def kind_of(name: str) -> str:
    """Returns `model` for PROVIDER/NAME, the word before the colon for a name such as `command:CMD`, and otherwise
    the name.
    """
    kind, separator = _split(name)
    return "model" if separator == "/" else kind


def names_a_baseline(run_name: str) -> bool:
    return run_name.startswith("baseline:")


def is_built_in(name: str) -> bool:
    """Whether the name means something without a table of mcr.toml, as `offline` and `baseline:parrot` do."""
    kind, separator = _split(name.strip().lower())
    return kind in registry.names("provider" if separator == "/" else "reviewer") if separator else kind == "offline"


def own_name(name: str) -> str:
    """A name that the user gives to a reviewer."""
    if is_built_in(name):
        raise ValueError(f"{name!r} has the form of a built-in name and cannot be redefined; use a name such as my-bot")
    return name


def _spelt_one_way(value: Any) -> Any:
    """`Offline` is `offline`, and `OpenAI/Name` is `openai/Name`."""
    if not isinstance(value, str):
        return value and tuple(map(_spelt_one_way, value))
    name = value.strip()
    kind, _ = _split(name)
    return kind.lower() + name.removeprefix(kind) if not kind.islower() and is_built_in(name) else name


def _runs_no_code(name: str) -> bool:
    """A name from a table is as harmless as that table, which is checked on its own."""
    kind = kind_of(name).lower().partition("@")[0]  # NAME@own is NAME under another history.
    return kind in ("model", "baseline", "file", "offline") or not (":" in name or kind in registry.names("reviewer"))


PartName = Annotated[T, AfterValidator(_spelt_one_way), HarmlessIf(_runs_no_code)]
