"""The offline annotator: rules on the fix's message and on the shape of both diffs. It does not understand the code."""

import re
from collections.abc import Iterable
from itertools import pairwise

from mcr.mining.annotators import Evidence, Opinion
from mcr.mining.changes import file_changes
from mcr.mining.messages import is_revert, is_upkeep, without_trailers
from mcr.mining.pairs import Pair
from mcr.records.labels import Category, Severity

_MOST_FIX_LINES = 30
_MOST_RIVALS = 2
_LEAST_SHARE = 0.5
_MOST_DAYS = 730
_TOKEN = re.compile(r"\w+|[^\w\s;]")
_PROSE = re.compile(r"""(["'])[^"']*\w \w[^"']*\1""")
_SQL = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|WHERE)\b")
_ENVIRONMENT = re.compile(
    r"\b(windows|win32|mac ?os|os ?x|solaris|\w*bsd|android|jython|pypy|gcc|clang|compat\w*|"
    r"(python|py|node(\.js)?|java|jdk|ruby|php) ?v?\d)",
    re.IGNORECASE,
)
_CATEGORIES = {
    Category.SECURITY: r"security|vulnerab|injection|xss|cve-|traversal|redos",
    Category.RESOURCE: r"leak|deadlock|\brace\b|use.after.free|double.free|uninitiali",
    Category.PERFORMANCE: r"performance|slow|quadratic",
    Category.CHECK: r"\bcheck|validat|\bnull\b|\bnone\b|undefined|\bnpe\b|nullpointer|\bempty\b|bounds",
}
_SEVERE = re.compile(r"crash|segfault|corrupt|data loss|deadlock|security|vulnerab|cve-", re.IGNORECASE)


def offline_opinion(evidence: Evidence) -> Opinion:
    pair = evidence.pair
    not_real, not_present = _why_no_defect(pair), _why_not_present(evidence)
    not_visible = "it speaks of a platform or version" if _ENVIRONMENT.search(pair.fix.subject) else None
    kinds = (kind for kind, words in _CATEGORIES.items() if re.search(words, pair.fix.subject, re.IGNORECASE))
    return Opinion(
        reasoning=f"offline rules: {not_real or not_present or not_visible or 'none objects'}",
        real_defect=not not_real,
        present_in_commit=not not_present,
        visible_in_review=not not_visible,
        title=pair.fix.subject,
        description=_description(pair),
        taxonomy=next(kinds, Category.LOGIC),
        severity=Severity.MAJOR if _SEVERE.search(pair.fix.subject) else Severity.NORMAL,
    )


def _why_no_defect(pair: Pair) -> str | None:
    if is_upkeep(pair.fix):
        return "the message speaks of upkeep or of a feature"
    if pair.suspects and all(_only_reworded(suspect.code, suspect.replacement) for suspect in pair.suspects):
        return "only the wording of a text changed"
    if is_revert(pair.fix) and not pair.named:
        return "a revert that names no commit"
    return None


def _only_reworded(code: str, replacement: str) -> bool:
    return bool(_PROSE.search(code)) and _PROSE.sub("", code) in _PROSE.sub("", replacement) and not _SQL.search(code)


def _why_not_present(evidence: Evidence) -> str | None:
    pair = evidence.pair
    if pair.named:
        return "the fix names several commits" if pair.rivals else None
    if (pair.fix.time - pair.commit.time).days > _MOST_DAYS:
        return "the lines served for years, so more likely something else changed"
    if pair.fix_lines > _MOST_FIX_LINES or pair.rivals > _MOST_RIVALS:
        return "the fix is too wide to tell which line was at fault"
    if pair.omission and pair.share < 1:
        return "the fix only added code, and this commit did not write all that surrounds it"
    if pair.share < _LEAST_SHARE:
        return "other commits wrote most of the fixed lines"
    if _inherited(evidence):
        return "what the fix changed was already in the lines that this commit replaced"
    return None


def _inherited(evidence: Evidence) -> bool:
    """Blame stops at any edit of a line, such as a rename in it. Compare the very tokens that the fix took out."""
    pair = evidence.pair
    faulty = set().union(*(_bigrams([suspect.code]) - _bigrams([suspect.replacement]) for suspect in pair.suspects))
    replaced = _bigrams(
        text
        for change in file_changes(evidence.commit_diff)
        if change.path == pair.location.file
        for edit in change.edits[0]
        if any(edit.new <= end and start < edit.new + len(edit.added) for start, end in pair.location.spans())
        for text in edit.removed
    )
    if pair.omission or not faulty:
        return bool(replaced)
    return len(faulty & replaced) > len(faulty) * 2 / 3


def _bigrams(lines: Iterable[str]) -> set[tuple[str, str]]:
    return {bigram for line in lines for bigram in pairwise(_TOKEN.findall(line.replace('"', "'")))}


def _description(pair: Pair) -> str:
    said = " ".join(without_trailers(pair.fix.message).split())[:600]
    runs: dict[str, list[str]] = {}
    for suspect in pair.suspects:
        runs.setdefault(suspect.replacement, []).append(suspect.code)
    changes = [_change(" ".join(code)[:200], new[:200], pair.omission) for new, code in list(runs.items())[:3]]
    return " ".join([f"A later fix says: {said}", *changes])


def _change(code: str, replacement: str, omission: bool) -> str:
    if omission:
        return f"Near `{code}` it had to add `{replacement}`."
    return f"It changed `{code}` to `{replacement}`." if replacement else f"It removed `{code}`."
