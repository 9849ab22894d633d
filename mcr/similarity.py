"""How alike two descriptions of a problem are, from their words alone. Nothing is fitted or downloaded."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

SAME_PROBLEM = 0.3

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]")


@lru_cache(maxsize=4096)
def _terms(text: str) -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words = {word.lower() for word in _WORD.findall(text)}
    return frozenset(word[:5] for word in words - ENGLISH_STOP_WORDS)


def similarities(left: Sequence[str], right: Sequence[str]) -> "NDArray[np.float64]":
    """A row for each of `left`, from 0 to 1. Each cell depends on its two texts alone; equal texts give 1."""
    import numpy as np

    cells = [_cosine(one, other) for one in left for other in right]
    return np.array(cells, dtype=np.float64).reshape(len(left), len(right))


def _cosine(one: str, other: str) -> float:
    if one == other:
        return 1.0
    first, second = _terms(one), _terms(other)
    return float(len(first & second) / (len(first) * len(second) or 1) ** 0.5)
