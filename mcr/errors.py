"""Errors that a user can act on. The command line shows them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class McrError(Exception):
    """Bad input or usage. The message gives the cause and what to do."""

    exit_status = 2


class BadField(McrError, ValueError):
    """A program gave a record an unknown name or a bad value. It is a ValueError too, as pydantic's errors are."""


def require_extra(extra: str, user: str, *modules: str) -> None:
    """Heavy libraries are optional. `user` is the flag or function that needs these."""
    if missing := [module for module in modules if not find_spec(module)]:
        raise McrError(f"{user} needs {' and '.join(missing)}; install the extra with: pip install 'mcr[{extra}]'")


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Word the refusal of a name, with the nearest known one or else all of them."""
    choices = {choice.lower(): choice for choice in known}
    if close := get_close_matches(name.lower(), choices, n=1):
        return f"unknown {kind} {name!r}; did you mean {choices[close[0]]!r}?"
    return f"unknown {kind} {name!r}; choose from: {', '.join(choices.values()) or 'none yet'}"
