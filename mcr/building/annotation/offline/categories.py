"""Guessing a comment's category from its words and the code that it is on."""

import re
import tomllib
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from Stemmer import Stemmer

from mcr.building.annotation.offline.clues import clues
from mcr.building.annotation.offline.wording import prose
from mcr.records.labels import Category, Severity
from mcr.records.tasks import Event

EXAMPLES = Path(__file__).with_name("examples.toml")

_SEVERITIES = {Category.TEXTUAL: Severity.TRIVIAL, Category.VISUAL: Severity.TRIVIAL, Category.SECURITY: Severity.MAJOR}


def _terms(text: str) -> list[str]:
    """The stems that carry meaning, and every two neighbours, since "why not" says more than either word.

    A stem's first letters are a term too: they join "simpler" to "simplify", which the stemmer keeps apart.
    """
    words = re.findall(r"[a-z][a-z0-9']+", re.sub(r"`[^`]*`", " ", text.lower()))
    stems = Stemmer("english").stemWords(words)
    telling = [stem for word, stem in zip(words, stems, strict=True) if word not in _ignored_words()]
    return [*telling, *(f"{stem[:4]}*" for stem in telling if len(stem) >= 4), *map(" ".join, pairwise(stems))]


@cache
def _ignored_words() -> frozenset[str]:
    """Grammar, and the hedges that comments of every category have."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    telling = {"instead", "rather", "move", "name", "empty", "never", "already"}
    hedges = {"nit", "think", "maybe", "like", "looks", "does", "just", "better", "need", "needs", "make", "worth"}
    return frozenset(ENGLISH_STOP_WORDS - telling | hedges)


@cache
def _classifier() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    words = TfidfVectorizer(analyzer=_terms, binary=True)
    examples = tomllib.loads(EXAMPLES.read_text(encoding="utf-8"))
    texts, labels = zip(*((text, label) for label, texts in examples.items() for text in texts), strict=True)
    return make_pipeline(words, MultinomialNB(alpha=0.1)).fit(texts, labels)


def categorise(comments: list[Event]) -> list[Category]:
    if not comments:
        return []
    classifier = _classifier()
    likelihoods = classifier.predict_proba([prose(comment) for comment in comments])
    labels = [Category(label) for label in classifier.classes_]
    return [_best(each, dict(zip(labels, row, strict=True))) for each, row in zip(comments, likelihoods, strict=True)]


def _best(comment: Event, likelihood: dict[Category, float]) -> Category:
    for category, factor in clues(comment):
        likelihood[category] *= factor
    return max(likelihood, key=lambda category: likelihood[category])


def severity_of(category: Category) -> Severity:
    return _SEVERITIES.get(category, Severity.NORMAL if category.startswith("F") else Severity.MINOR)
