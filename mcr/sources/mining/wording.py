"""A defect's title and description with no model. A fix's message may say nothing, so they are worded from the code."""

import re
from itertools import takewhile
from textwrap import shorten

from mcr.labels.rule_wording import WITH_MESSAGE, WITHOUT_MESSAGE
from mcr.sources.mining.history import GitHistory
from mcr.sources.mining.messages import without_trailers
from mcr.sources.mining.pairs import BugPair

_LONGEST_CODE = 80  # A title quotes at most this much code.
_REFERENCE = re.compile(
    r"\(?(\b(fix(e[sd])?|close[sd]?|resolve[sd]?|refs?|see):? +)?(\b(issue|bug) +)?"
    r"(([\w.-]+/[\w.-]+)?#\d+|\bgh-\d+|https?://\S+)\)?|^This reverts commit \w+\.?",
    re.IGNORECASE,
)


def title_of(history: GitHistory, pair: BugPair) -> str:
    if not pair.suspects:
        return f"A change at {pair.location} that had to be taken back"
    first = pair.suspects[0]
    around = history.syntax(first.place.version).enclosing(first.place.line)
    where = f"`{around.name}`" if around else pair.location.file
    run = takewhile(lambda each: each.replacement == first.replacement, pair.suspects)
    code, replacement = _short(" ".join(each.code for each in run)), _short(first.replacement)
    if pair.omission:
        return f"{where} lacks {'the check ' if first.kind == 'guarded' else ''}`{replacement}`"
    if first.kind == "indented":
        return f"In {where}, `{code}` is in the wrong block"
    return (
        f"In {where}, `{code}` should be `{replacement}`"
        if replacement
        else f"In {where}, `{code}` should not be there"
    )


def _short(code: str) -> str:
    return code if len(code) <= _LONGEST_CODE else f"{code[:_LONGEST_CODE]}…"


def description_of(pair: BugPair) -> str:
    runs: dict[str, list[str]] = {}
    for suspect in pair.suspects:
        runs.setdefault(suspect.replacement, []).append(suspect.code)
    changes = [_change(pair, " ".join(code)[:200], new[:200]) for new, code in list(runs.items())[:3]]
    said = shorten(" ".join(_own_lines(pair)), 600, placeholder="…")
    return "\n".join([WITH_MESSAGE + said if said else WITHOUT_MESSAGE, *changes])


def _own_lines(pair: BugPair) -> list[str]:
    """The fix's message, less references to issues and lines that repeat the commit's: the task shows those."""
    shown = _phrases(pair.commit.message)
    lines = (line for line in without_trailers(pair.fix.message).splitlines() if not _phrases(line) & shown)
    return [text for line in lines if re.search(r"\w", text := _REFERENCE.sub("", line))]


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[start : start + 5]) for start in range(len(words) - 4)}


def _change(pair: BugPair, code: str, replacement: str) -> str:
    if pair.omission:
        return f"Near `{code}` it had to add `{replacement}`."
    if pair.suspects[0].kind == "indented":
        return f"It changed the indentation of `{code}`, which was in the wrong block."
    return f"It changed `{code}` to `{replacement}`." if replacement else f"It removed `{code}`."
