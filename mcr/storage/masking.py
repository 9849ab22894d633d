"""Keeping API keys out of all that is stored or shown of a command: its name, and what it prints."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

from mcr.errors import McrError
from mcr.records.hashing import digest

MASK = "***"
_SHORTEST_SECRET = 8  # This applies to a value whose name does not say that it is a secret.
_SECRET_NAME = re.compile(
    r"(key|token|secret|password|passwd|passphrase|(^|[_-])(pass|pw|pat|auth|authorization|credentials?|cookie))"
    r"([_-](id|\d+))?$|(api[_-]?key|secret)[_-]",
    re.IGNORECASE,
)
_SETTING_NAME = re.compile(r"(MODEL|VERSION|PATH|DIR|FILE|CONFIG|MODE|LEVEL|EFFORT|PROMPT|RULES|URL|LANG|LC_ALL)$")
_VALUE = r"""(?P<value>(?:[^\s'"\\;&|<>()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)"""
_ASSIGNED = re.compile(rf"(?<![\w.-])(?P<name>-{{0,2}}[A-Za-z_][\w.-]*)={_VALUE}")
_AFTER_FLAG = re.compile(rf"(?<!\S)(?P<name>--[\w.-]+) +(?!-){_VALUE}")
_IN_TEXT = re.compile(
    r"""(?i)(?:\b(?:bearer|authorization: *(?:basic|token)|[\w-]*(?:key|token):) +)(?P<value>[\w.~+/=-]{8,})"""
)
_WORD = re.compile(r"[A-Za-z][a-z]{,14}")
_LOGIN = re.compile(r"""://(?P<value>[^/\s'"@]+)@""")
_KNOWN_FORM = re.compile(r"(?<![\w/.-])(?P<value>(?:sk-|gh[pousr]_|github_pat_|AIza|xox[bp]-)[\w-]{16,})")


def is_secret_name(name: str) -> bool:
    """Such a value only grants access and shapes no answer, so a new one does not make a new reviewer."""
    return bool(_SECRET_NAME.search(name))


def masked_command(command: str) -> str:
    """Returns the command with no API key in it.

    A value that only might be one leaves a short hash, to tell commands apart.
    """
    for start, end, mask in sorted(_secret_spans(command), reverse=True):
        command = command[:start] + mask + command[end:]
    return command


def _secret_spans(command: str) -> list[tuple[int, int, str]]:
    spans: list[tuple[int, int, str]] = []
    for found, mask in _suspects(command):
        start, end = found.span("value")
        is_harmless = re.fullmatch(r'"?\$\{?\w+\}?"?|\*\*\*\w*|\$', found["value"])
        if not is_harmless and not any(start < other[1] and other[0] < end for other in spans):
            spans.append((start, end, mask))
    return spans


def _suspects(command: str) -> Iterator[tuple[re.Match[str], str]]:
    position = 0
    while found := _ASSIGNED.search(command, position):
        name, value, position = found["name"], _unquoted(found["value"]), found.start("value")
        is_variable = name.isupper() or not command[: found.start()].removeprefix("command:").strip()
        if is_secret_name(name):
            yield found, MASK
        elif is_variable and len(value) >= _SHORTEST_SECRET and not (_SETTING_NAME.search(name) or "$" in value):
            yield found, MASK + digest(value)[:6]
    yield from ((found, MASK) for found in _AFTER_FLAG.finditer(command) if is_secret_name(found["name"]))
    yield from ((found, MASK) for pattern in (_IN_TEXT, _LOGIN, _KNOWN_FORM) for found in pattern.finditer(command))


def _unquoted(value: str) -> str:
    return re.sub(r"""'([^']*)'|"([^"]*)"|\\(.)""", lambda found: found[1] or found[2] or found[3] or "", value)


def replacements(passed: Mapping[str, str], *commands: str, keep_words: bool = False) -> dict[str, str]:
    """What to write in place of each value. A short one, such as `1` or `strict`, is also an ordinary word.

    A judge reads findings, so there `keep_words` spares a word such as `security`, unless its name calls it a secret.
    """

    def is_spared(value: str, *, is_secret: bool) -> bool:
        return keep_words and not is_secret and bool(_WORD.fullmatch(value))

    masks = {
        value: MASK
        for text in (*commands, *passed.values())
        for start, end, mask in _secret_spans(text)
        if len(value := _unquoted(text[start:end])) > 3 and not is_spared(value, is_secret=mask == MASK)
    }
    for name, given in passed.items():
        value, is_secret = given.strip(), is_secret_name(name)
        if len(value) >= (4 if is_secret else _SHORTEST_SECRET) and not is_spared(value, is_secret=is_secret):
            masks[value] = f"${name}"
    spelled = ((form, mask) for value, mask in masks.items() for form in (value, json.dumps(value)[1:-1], quote(value)))
    return dict(sorted(spelled, key=lambda pair: -len(pair[0])))


def masked_output(text: str, masks: Mapping[str, str]) -> str:
    return re.sub("|".join(map(re.escape, masks)), lambda found: masks[found[0]], text) if masks else text


def concealed(command: str) -> str:
    """The masked command, to hand to Prefect. Only this process and its children can get the real one back."""
    masked = masked_command(command)
    if masked != command:
        os.environ[_variable_for(masked)] = command
    return masked


def revealed(command: str) -> str:
    typed = os.environ.get(_variable_for(command), command)
    if re.search(r"(=|://|--[\w.-]+ +)\*\*\*", typed):
        raise McrError(f"{command!r} is a run's name, in which {MASK} stands for a value; give the command itself")
    return typed


def _variable_for(masked: str) -> str:
    return f"MCR_CONCEALED_{digest(masked)}"
