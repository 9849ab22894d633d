"""Comparing texts by their words."""

import re

# Chinese and Japanese have no spaces, so each character counts as a word.
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")
_ASCII_WORDS = {code: chr(code).lower() if _WORD.match(chr(code)) else " " for code in range(128)}


def words(text: str) -> list[str]:
    if text.isascii():  # This gives the same words, several times as fast.
        return text.translate(_ASCII_WORDS).split()
    return _WORD.findall(text.casefold())


def likeness(one: str, other: str) -> float:
    """The share of their words that both have."""
    ours, theirs = set(words(one)), set(words(other))
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1
