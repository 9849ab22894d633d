"""What a commit's message says about whether it mends a bug, and whose."""

import re

from mcr.sources.mining.history import GitCommit, GitHistory

_FIX = re.compile(
    r"\b((bug|hot)?fix(es|ed(?![- ](size|width|point))|ing)?|bugs?|regressions?|crash(es|ed|ing)?|segfaults?|"
    r"leaks?|deadlocks?|off.by.one|race condition|guards? against|broken|incorrect(ly)?|wrong(ly)?|correct(s|ed)?|"
    r"repair(s|ed)?|CVE-\d+)\b",
    re.IGNORECASE,
)
_CLOSES_ISSUE = re.compile(
    r"\b(?i:fix(e[sd])?|close[sd]?|resolve[sd]?):? +(?i:(issue|bug) +)?"
    r"(([\w.-]+/[\w.-]+)?#\d|(?i:gh)-\d|[A-Z][A-Z\d]+-\d|https?://\S+/issues/\d)"
)
_REVERT = re.compile(r'revert(s|ed|ing)?\b(?!:? "?revert)', re.IGNORECASE)
_UNDOING = re.compile(
    r"(\S+: +|\[.*?\] *)?(revert\w*|undo|back(s|ed|ing)? ?out|roll(s|ed|ing)? ?back|re-?(appl(y|ied)|land\w*))\b",
    re.IGNORECASE,
)
_CULPRIT = re.compile(
    r"(?:\breverts?|^fixes:|\b(?:introduced|broken|caused|regressed|regression) +(?:in|by|from|since))"
    r"\s+(?:commit\s+)?([0-9a-f]{7,64})\b",
    re.IGNORECASE | re.MULTILINE,
)
_UPKEEP = re.compile(
    r"\b(typos?|spelling|misspel\w+|grammar|wording|docs?|documentation|docstrings?|javadocs?|jsdocs?|comments?|readme|"
    r"changelog|\w*lint\w*|flake8|pep ?-?8|flakes|ruff|mypy|pyright|error.?prone|typing|type (hints?|annotations?)|"
    r"(code|coding) style|style|formatting|whitespace|warnings?|deprecations?|unused|"
    r"fix types|renam\w+|deprecated|nits?|cosmetic|tests?|ci|coverage|review|(bug ?)?fix release|"
    r"(minor|small|various|some|misc|more|random|several|few) (\w+ )?(fixes|issues|changes))\b",
    re.IGNORECASE,
)
_REFACTORING = re.compile(r"\b(refactor\w*|simplif\w+|clean.?ups?)\b", re.IGNORECASE)
# What else a fix did, or where its bug came from, does not make it upkeep.
_ASIDE = re.compile(r"(,|;| and| with) (add\w* )?(\w+ ){0,2}tests?\b.*| (introduced|broken|caused) (in|by) .*")
_OTHER_KIND = re.compile(r"(feat|docs?|style|tests?|chore|ci|build|refactor|perf|deps)(\(.*?\))?!?:", re.IGNORECASE)
_FEATURE = re.compile(
    r"(\S+: +)?(add(s|ed)?(?! (\S+ ){0,2}(missing|check|guard|null)\b)|"
    r"implement|support|introduc|allow|improve|deprecat|updat|upgrad|bump|new\b)",
    re.IGNORECASE,
)
_SYMPTOM = re.compile(
    r"(?i:\b(bugs?|regressions?|crash\w*|segfault\w*|leak\w*|deadlock\w*|hangs?|race|overflow\w*|underflow|off.by.one|"
    r"corrupt\w*|infinite|use.after.free|double.free|out.of.bounds?|uninitiali[sz]ed|npe|panic\w*|CVE-\d+)\b)|"
    r"\b[A-Z]\w+(Error|Exception)\b"
)
_TRAILER = re.compile(r"^([\w-]+-by|change-id|git-svn-id|cc):.*\n?", re.IGNORECASE | re.MULTILINE)


def is_revert(commit: GitCommit) -> bool:
    return bool(_REVERT.match(commit.subject))


def speaks_of_undoing(commit: GitCommit) -> bool:
    """It takes a change back, or applies one again."""
    return bool(_UNDOING.match(commit.subject) or "This reverts commit" in commit.body)


def says_fix(commit: GitCommit) -> bool:
    """The subject speaks of a fix or a revert, or the message closes an issue or names the commit at fault."""
    if re.match(r'revert "revert|reapply ', commit.subject, re.IGNORECASE):
        return False
    by_subject = _FIX.search(commit.subject) or is_revert(commit)
    return bool(by_subject or _CLOSES_ISSUE.search(commit.message) or _CULPRIT.search(commit.message))


def says_rename(commit: GitCommit) -> bool:
    return "renam" in commit.subject.lower()


def culprits(history: GitHistory, commit: GitCommit) -> list[GitCommit]:
    """The commits that the message reverts or holds at fault."""
    return [found for name in _CULPRIT.findall(commit.message) if (found := history.resolve(name))]


def is_upkeep(commit: GitCommit) -> bool:
    """Says whether a commit that calls itself a fix is none, as with a typo, a linter's complaint or a new feature."""
    if _OTHER_KIND.match(commit.subject):
        return True
    subject = _ASIDE.sub("", commit.subject)
    refactors = _REFACTORING.search(subject) and not is_revert(commit)  # One that is taken back changed behaviour.
    return bool(refactors or _UPKEEP.search(subject) or _FEATURE.match(subject)) and not _SYMPTOM.search(commit.subject)


def without_trailers(text: str) -> str:
    return _TRAILER.sub("", text).strip()
