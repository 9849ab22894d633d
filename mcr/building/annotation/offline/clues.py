"""What the commented code, and an edit suggested for it, say about a comment's category."""

import re
from collections import Counter
from collections.abc import Iterator

from mcr.building.annotation.offline.wording import commented_lines, suggested_edit
from mcr.records.labels import Category
from mcr.records.tasks import Event

_WEAK, _FAIR, _STRONG, _CERTAIN = 2, 4, 16, 1000  # A clue makes its category this many times likelier.

TEST_FILE = re.compile(r"(^|/)(tests?|specs?|__tests__)/|(^|[/._-])(test|spec)s?[._-]|Tests?\.\w+$")
_DOCUMENT = re.compile(r"\.(mdx?|rst|txt|adoc)$")
_BUILD_FILE = re.compile(r"\.(ya?ml|toml|cfg|ini|gradle|csproj|props)$|(^|/)(setup\.py|pom\.xml|package\.json)$")
_CODE_COMMENT = re.compile(r"\s*(#(?!\s*(if|el|end|def|incl))|//|/\*|\* )")
_TEXT_IN_CODE = re.compile(
    r"""(#|(?<![\w)\]] )///?) .*|^[ \t]*/?\*.*|"[^"\n]* [^"\n]*"|'[^'\n]* [^'\n]*'""", re.MULTILINE
)
# This finds prose, as in a docstring whose quotes are out of sight. Python's conditions are excluded, since they can
# have as many bare words in a row.
_SENTENCE = re.compile(r"^(?!\s*(if|elif|for|while|return|assert) |.* = ).*?\b([A-Za-z]+[,.]? ){6}")
_LAYOUT = re.compile(r"[\s'\"(),;{}]")
_TOKEN = re.compile(r"\w+|[-+*/<>=!&|?]+")
_DECLARING = re.compile(
    r"public|private|protected|internal|final|readonly|const|let|var|static|sealed|Override|Nullable|Optional|->"
)
_DECIDING = re.compile(r"[<>]=?|[=!]==?|&&|\|\||[-+!]|and|or|not|[Tt]rue|[Ff]alse|await|break|continue|\d")
_GUARDING = re.compile(r"raise|throw|except|catch")


def clues(comment: Event) -> Iterator[tuple[Category, int]]:
    lines, path = commented_lines(comment), comment.file_path or ""
    in_document = bool(_DOCUMENT.search(path))
    on_text = in_document or (bool(lines) and all(_CODE_COMMENT.match(s) or _SENTENCE.search(s) for s in lines))
    if on_text:
        yield Category.TEXTUAL, _FAIR
    if TEST_FILE.search(path):
        yield Category.VERIFICATION, _WEAK
    if _BUILD_FILE.search(path):
        yield Category.SUPPORT, _FAIR
    if edit := suggested_edit(comment):
        yield _purpose(*edit, on_text=on_text)
    elif "```" in (comment.body or ""):
        yield Category.SOLUTION_APPROACH, _WEAK


def _purpose(before: str, after: str, *, on_text: bool) -> tuple[Category, int]:
    layout = r"\s" if on_text else _LAYOUT  # In a sentence, a comma is grammar.
    reordered = "import " in before and sorted(_TOKEN.findall(before)) == sorted(_TOKEN.findall(after))
    if reordered or re.sub(layout, "", before) == re.sub(layout, "", after):
        return Category.VISUAL, _CERTAIN
    if not after.strip():
        return Category.ORGANIZATION, _FAIR
    old, new = (_TOKEN.findall(_TEXT_IN_CODE.sub("", text)) for text in (before, after))
    if on_text or old == new:
        return Category.TEXTUAL, _STRONG
    if _renames(old, new, before):
        return Category.TEXTUAL, _FAIR
    added, removed = Counter(new) - Counter(old), Counter(old) - Counter(new)
    changed = added + removed
    if changed and (all(map(_DECLARING.fullmatch, changed)) or "->" in added):
        return Category.LANGUAGE_SUPPORTED, _STRONG
    if all(map(_DECIDING.fullmatch, changed)):  # This also holds where no token changed, as when operands swap places.
        return Category.LOGIC, _FAIR
    if any(map(_GUARDING.fullmatch, added)):
        return Category.CHECK, _FAIR
    return Category.SOLUTION_APPROACH, _WEAK


def _renames(old: list[str], new: list[str], before: str) -> bool:
    """Is one name replaced throughout, on the line that gives it?"""
    swaps = {(was, now) for was, now in zip(old, new, strict=False) if was != now}
    if len(old) != len(new) or len(swaps) != 1:
        return False
    name = re.escape(swaps.pop()[0])
    return bool(re.search(rf"\b(def|class|function|interface|for) {name}\b|\b{name}(: \w+)? = ", before))
