"""Guessing a comment's category from its words and the code that it is on."""

import re
import tomllib
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from Stemmer import Stemmer

from mcr.annotation.offline.wording import commented_lines, prose, suggested_edit
from mcr.records.labels import Category, Severity
from mcr.records.tasks import Event

EXAMPLES = Path(__file__).with_name("examples.toml")

_TEST_FILE = re.compile(r"(^|/)(tests?|specs?|__tests__)/|(^|[/._-])(test|spec)s?[._]|Tests?\.\w+$")
_DOCUMENT = re.compile(r"\.(md|rst|txt|adoc)$")
_CODE_COMMENT = re.compile(r"\s*(#(?!\s*(if|el|end|def|incl))|//|/\*|\* )")
_TEXT_IN_CODE = re.compile(r"""(#|//) .*|"[^"\n]* [^"\n]*"|'[^'\n]* [^'\n]*'""")  # comments and messages
_NUDGE = 2  # how much likelier the code makes a category
_SEVERITIES = {Category.TEXTUAL: Severity.TRIVIAL, Category.VISUAL: Severity.TRIVIAL, Category.SECURITY: Severity.MAJOR}


def _terms(text: str) -> list[str]:
    """The stems that carry meaning, and every two neighbours, since "why not" says more than either word."""
    words = re.findall(r"[a-z][a-z0-9']+", re.sub(r"`[^`]*`", " ", text.lower()))
    stems = Stemmer("english").stemWords(words)
    telling = [stem for word, stem in zip(words, stems, strict=True) if word not in _ignored_words()]
    return [*telling, *map(" ".join, pairwise(stems))]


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
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped, unused-ignore]

    words = TfidfVectorizer(analyzer=_terms, binary=True)
    examples = tomllib.loads(EXAMPLES.read_text(encoding="utf-8"))
    texts, labels = zip(*((text, label) for label, texts in examples.items() for text in texts), strict=True)
    with threadpool_limits(1):  # on so little data, threads only wait for each other
        return make_pipeline(words, LogisticRegression(C=30)).fit(texts, labels)


def categorise(comments: list[Event]) -> list[Category]:
    if not comments:
        return []
    classifier = _classifier()
    likelihoods = classifier.predict_proba([prose(comment) for comment in comments])
    labels = [Category(label) for label in classifier.classes_]
    return [_best(each, dict(zip(labels, row, strict=True))) for each, row in zip(comments, likelihoods, strict=True)]


def _best(comment: Event, likelihood: dict[Category, float]) -> Category:
    if edit := suggested_edit(comment):
        before, after = (re.sub(r"[\s'\"(),;]", "", text) for text in edit)
        if before == after:
            return Category.VISUAL
        if len({"".join(_TEXT_IN_CODE.sub("", text).split()) for text in edit}) == 1:
            likelihood[Category.TEXTUAL] *= _NUDGE**3
        likelihood[Category.SOLUTION_APPROACH if after else Category.ORGANIZATION] *= _NUDGE
    lines, path = commented_lines(comment), comment.file_path or ""
    if _DOCUMENT.search(path) or (lines and all(_CODE_COMMENT.match(line) for line in lines)):
        likelihood[Category.TEXTUAL] *= _NUDGE**2
    if _TEST_FILE.search(path):
        likelihood[Category.VERIFICATION] *= _NUDGE
    return max(likelihood, key=lambda category: likelihood[category])


def severity_of(category: Category) -> Severity:
    return _SEVERITIES.get(category, Severity.NORMAL if category.startswith("F") else Severity.MINOR)
