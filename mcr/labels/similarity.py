"""How alike two descriptions of a problem are, from their words alone. Nothing is fitted or downloaded."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise, product
from typing import TYPE_CHECKING

from Stemmer import Stemmer

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

SAME_PROBLEM = 0.35

# A word this far into a text has half the weight, since remarks name the problem first and advice follows.
_HALF_WEIGHT_AT = 60
_LONG_TEXT = 60  # A text of more words is also compared passage by passage.
_PASSAGE_DISCOUNT = 0.85  # A text with many passages has many chances to be alike by accident.

# Stock lists also drop words that carry a defect's meaning, such as "none", "not", "empty" and "first".
_GRAMMAR = re.compile(
    "an|the|th(is|at|ese|ose|en|an|ere|eir|ey|em)|its?|is|are|was|were|be(en|ing)?|am|ha(s|ve|d|ving)|do(es)?|did|of|"
    "in(to)?|on(to)?|at|to|for|from|by|with|as|over|under|about|via|and|or|but|if|so|such|because|since|here|"
    "wh(ich|o|at|en|ere|ile|ether)|we|our|your?|s?he|(w|sh|c)ould|will|shall|can|may|might|must|also|just|very|"
    "more|most|some|any|other|eg|ie|etc|now|still"
)
_MARKUP = re.compile(
    r"https?://\S+|<!--.{0,2000}?-->|</?(?:details|summary|su[bp]|br|img|a|p)\b[^<>]{0,500}>", re.DOTALL
)
_UNSPACED = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]+")  # These are the characters of Chinese and Japanese.
_TOKEN = re.compile(r"\w{1,100}")
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n+")


@lru_cache(maxsize=2**16)
def _terms(token: str) -> tuple[tuple[str, float], ...]:
    """Terms and their counts. `getUserId` and `get_user_id` are one name, whose three words share one count."""
    parts = [word.lower() for word in (_NAME_PART.findall(token) if token.isascii() else [token])]
    stem = Stemmer("english").stemWord  # A stemmer cannot be shared between threads.
    terms = [(stem(word), 1 / len(parts)) for word in parts if len(word) > 1 and not _GRAMMAR.fullmatch(word)]
    return (*terms, ("".join(parts), 0.5)) if len(parts) > 1 else tuple(terms)


def _tokens(text: str) -> list[str]:
    in_pairs = _UNSPACED.sub(lambda run: f" {' '.join(map(''.join, pairwise(run[0])))} ", text)
    return _TOKEN.findall(in_pairs)


@lru_cache(maxsize=128)
def terms_of(text: str) -> frozenset[str]:
    return frozenset(term for token in set(_tokens(text)) for term, _ in _terms(token))


def _vector(tokens: Sequence[str], length: float = 1) -> dict[str, float]:
    """A repeated term grows by the square root of its count."""
    counts: dict[str, float] = defaultdict(float)
    for place, token in enumerate(tokens):
        for term, count in _terms(token):
            counts[term] += count / (1 + place / _HALF_WEIGHT_AT) ** 2
    total = sum(counts.values())
    return {term: length * (count / total) ** 0.5 for term, count in counts.items()}


@lru_cache(maxsize=128)  # A text comes back in each round of its pull request.
def _views(text: str) -> list[dict[str, float]]:
    """The whole text, and then each two neighbouring sentences of a long one."""
    sentences = [tokens for sentence in _SENTENCE_END.split(_MARKUP.sub(" ", text)) if (tokens := _tokens(sentence))]
    whole = list(chain.from_iterable(sentences))
    passages = pairwise(sentences if len(whole) > _LONG_TEXT else ())
    return [_vector(whole), *(_vector(first + second, _PASSAGE_DISCOUNT) for first, second in passages)]


def _cosine(one: dict[str, float], other: dict[str, float]) -> float:
    return math.fsum(one[term] * other[term] for term in one.keys() & other.keys())


def _similarity(ours: list[dict[str, float]], theirs: list[dict[str, float]]) -> float:
    """The best of each whole text against the other's views."""
    pairs = chain(product(ours, theirs[:1]), product(ours[:1], theirs[1:]))
    return round(max(_cosine(one, other) for one, other in pairs), 6)


def similarities(left: Sequence[str], right: Sequence[str]) -> "NDArray[np.float64]":
    """A row for each of `left`, from 0 to 1. Each cell depends on its two texts alone; equal texts give 1."""
    import numpy as np

    views = {text: _views(text) for text in (*left, *right)}
    scores = [1 if one == other else _similarity(views[one], views[other]) for one, other in product(left, right)]
    return np.array(scores, dtype=np.float64).reshape(len(left), len(right))


# Chinese and Japanese have no spaces, so each character counts as a word.
_PLAIN_WORD = re.compile(r"[^\W\u3040-\u9fff]+|\w")
_ASCII_WORDS = {code: chr(code).lower() if _PLAIN_WORD.match(chr(code)) else " " for code in range(128)}


def words(text: str) -> list[str]:
    if text.isascii():  # This gives the same words, several times as fast.
        return text.translate(_ASCII_WORDS).split()
    return _PLAIN_WORD.findall(text.casefold())


def likeness(one: str, other: str) -> float:
    """The share of their words that both have."""
    ours, theirs = set(words(one)), set(words(other))
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 1
