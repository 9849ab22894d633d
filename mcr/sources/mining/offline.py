"""The offline annotator: rules on the fix's message and on the shape of both diffs. It does not understand the code."""

import re
from collections.abc import Iterable
from itertools import pairwise

from mcr.records.labels import Category, Severity
from mcr.sources.mining.changes import file_changes
from mcr.sources.mining.history import GitHistory
from mcr.sources.mining.messages import is_revert, is_upkeep
from mcr.sources.mining.outcomes import Opinion
from mcr.sources.mining.pairs import BugPair
from mcr.sources.mining.wording import description_of, title_of

_MOST_FIX_LINES = 30
_MOST_OTHER_CULPRITS = 2
_FEW_LINES = 6
_LEAST_SHARE = 0.5
_MOST_DAYS, _FEW_COMMITS = 730, 20
_TOKEN = re.compile(r"\w+|[^\w\s;]")
_STRING = re.compile("\"[^\"]*\"|'[^']*'")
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


def offline_opinion(history: GitHistory, pair: BugPair, commit_diff: str) -> Opinion:
    not_real, not_present = _why_no_defect(pair), _why_not_present(pair, commit_diff)
    not_visible = "it speaks of a platform or version" if _ENVIRONMENT.search(pair.fix.subject) else None
    kinds = (kind for kind, words in _CATEGORIES.items() if re.search(words, pair.fix.subject, re.IGNORECASE))
    is_kept = not (not_real or not_present or not_visible)
    return Opinion(
        reasoning=f"offline rules: {not_real or not_present or not_visible or 'none objects'}",
        real_defect=not not_real,
        present_in_commit=not not_present,
        visible_in_review=not not_visible,
        title=title_of(history, pair) if is_kept else "",
        description=description_of(pair) if is_kept else "",
        taxonomy=next(kinds, Category.LOGIC),
        severity=Severity.MAJOR if _SEVERE.search(pair.fix.subject) else Severity.NORMAL,
    )


def _why_no_defect(pair: BugPair) -> str | None:
    if is_upkeep(pair.fix):
        return "the message speaks of upkeep or of a feature"
    if pair.suspects and all(_only_reworded(suspect.code, suspect.replacement) for suspect in pair.suspects):
        return "only the wording of a text changed"
    if is_revert(pair.fix) and not pair.named and pair.other_culprits:
        return "a revert that names no commit, and undoes parts of several"
    return None


def _only_reworded(code: str, replacement: str) -> bool:
    if _SQL.search(code) or code in replacement:
        return False
    return _without_prose(code) != code and _without_prose(code) in _without_prose(replacement)


def _without_prose(code: str) -> str:
    """Of a string with several words, only what it interpolates is left."""
    for text in _STRING.findall(code):
        if re.search(r"\w \w", text):
            code = code.replace(text, "".join(re.findall(r"\{.*?\}", text)))
    return code


def _why_not_present(pair: BugPair, commit_diff: str) -> str | None:
    if pair.named:
        return "the fix names several commits" if pair.other_culprits else None
    if (pair.fix.time - pair.commit.time).days > _MOST_DAYS and pair.commit.depth - pair.fix.depth > _FEW_COMMITS:
        return "the lines served for years, so more likely something else changed"
    if pair.fix_lines > _MOST_FIX_LINES or pair.other_culprits > _MOST_OTHER_CULPRITS:
        return "the fix is too wide to tell which line was at fault"
    if pair.is_bystander:
        return "the fix only added code, and this commit did not write all that surrounds it"
    if pair.share < _LEAST_SHARE:
        return "other commits wrote most of the fixed lines"
    if _inherited(pair, commit_diff):
        return "what the fix changed was already in the lines that this commit replaced"
    return None


def _inherited(pair: BugPair, commit_diff: str) -> bool:
    """Blame stops at any edit of a line, such as a rename in it. Compare the very tokens that the fix took out."""
    changes = file_changes(commit_diff)
    replaced = _bigrams(
        text
        for change in changes
        if change.path == pair.location.file
        for edit in change.edits[0]
        if any(edit.new <= end and start < edit.new + len(edit.added) for start, end in pair.location.spans())
        for text in edit.removed
    )
    faulty = set().union(*(_bigrams([suspect.code]) - _bigrams([suspect.replacement]) for suspect in pair.suspects))
    if faulty and not pair.omission:
        return len(faulty & replaced) > len(faulty) * 2 / 3
    # The fix took nothing out. A commit that rewrote only a few lines is unlikely to have touched these in passing.
    is_wide = sum(change.patch.count("\n-") for change in changes) > _FEW_LINES
    return bool(replaced) and is_wide and pair.suspects[0].kind != "indented"


def _bigrams(lines: Iterable[str]) -> set[tuple[str, str]]:
    return {bigram for line in lines for bigram in pairwise(_TOKEN.findall(line.replace('"', "'")))}
