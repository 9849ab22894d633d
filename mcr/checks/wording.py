"""Comparing texts by their words."""

import re
from itertools import chain

_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")  # Chinese and Japanese have no spaces, so a character is a word
_BORROWED = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`?|^ *>[^\n]*|^(?: {4}|\t)[^\n]*|https?://\S+|\"[^\"\n]*\"|\u201c[^\u201d\n]{0,400}\u201d",
    re.DOTALL | re.MULTILINE,
)
_BOILERPLATE = re.compile(r"<!--.*?(?:-->|\Z)|^ *[-*] \[[ xX]\][^\n]*", re.DOTALL | re.MULTILINE)
_PHRASE_WORDS = 5
_FEWEST_LETTERS = 22  # less is "same here, please fix it": anyone may have written it before


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def likeness(one: str, other: str) -> float:
    """The share of their words that both have."""
    ours, theirs = set(words(one)), set(words(other))
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1


def _phrases(run: list[str]) -> set[str]:
    return {" ".join(run[start : start + _PHRASE_WORDS]) for start in range(len(run) - _PHRASE_WORDS + 1)}


def phrases(text: str) -> set[str]:
    return _phrases(words(text))


def own_phrases(text: str) -> set[str]:
    """Those in the writer's own words: not in code, a suggestion, a quotation or a link."""
    runs = [run for part in _BORROWED.split(text) if len(run := words(part)) >= _PHRASE_WORDS]
    return set().union(*map(_phrases, runs)) if _says_enough(list(chain(*runs))) else set()


def spelled(text: str) -> str:
    """Its words in a form that `in` can find inside another text's."""
    return f" {' '.join(words(text))} "


def is_distinctive(text: str) -> bool:
    """Would the whole of it, borrowed parts and all, hardly be written twice?"""
    has_own_words = any(words(part) for part in _BORROWED.split(text))
    return len(words(text)) > 2 if "```suggestion" in text else has_own_words and _says_enough(words(text))


def _says_enough(run: list[str]) -> bool:
    return len(run) >= _PHRASE_WORDS and sum(map(len, run)) >= _FEWEST_LETTERS


def without_boilerplate(text: str) -> str:
    """A pull request's template says "please add a changelog entry" before any reviewer does."""
    return _BOILERPLATE.sub("\n", text)
