"""The lines of code that a fix found at fault."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from mcr.changes.diffs import Line, patch_lines
from mcr.sources.mining.changes import BlamedPlace, FileChange, edits_of, squeezed

CONTEXT = "-U40"  # enough to see where most comments and docstrings open

_STRING = r"""(?P<string>"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')"""
# A hunk can begin inside a block, which then shows as an end with no start.
_SLASHES = re.compile(
    rf"\A(?:(?!/\*)[^\"'])*?\*/$|{_STRING}|(?<!\\)//[^\n]*|/\*.*?(?:\*/|\Z)|^[ \t]*\*(?: [^\n]*)?$", re.S | re.M
)
_HASHES = re.compile(
    rf'(?:\A|(?<=:\n))\s*[ru]?"""[^\n].*?(?:"""|\Z)|(?<=:\n)\s*[ru]?""".*?(?:"""|\Z)|{_STRING}|(?<!\S)#[^\n]*', re.S
)
_DASHES = re.compile(rf"{_STRING}|--[^\n]*")
_COMMENTS = {
    **dict.fromkeys((".py", ".pyi", ".pyw", ".pyx", ".rb", ".sh", ".bash", ".pl", ".pm", ".r", ".ex", ".jl"), _HASHES),
    **dict.fromkeys((".lua", ".sql", ".hs", ".elm"), _DASHES),
}
_NO_BEHAVIOUR = re.compile(
    r"\s*(import\s|from\s+\S+\s+import\s|using\s+[\w.]+;|#\s*include\b|package\s|use\s+[\w:\\]+|"
    r"[^=\"']{0,40}(?i:version)\w*\s*[=:]?\s*[\"']v?\d+\.\d)"
)
_GUARD = re.compile(r"(if|unless|guard)\b.*\b(return|raise|throw|continue|break|goto)\b")
_INDENTED_LANGUAGES = (".py", ".pyi", ".pyw", ".pyx")


class Suspect(NamedTuple):
    place: BlamedPlace
    code: str
    replacement: str  # what the fix put in this run of lines
    # "guarded" and "beside" stayed as they were, and the fix added a guard or other code next to them.
    kind: Literal["changed", "indented", "guarded", "beside"] = "changed"


def suspects_of(changes: list[FileChange]) -> list[Suspect]:
    """In each file the code that a fix changed, or else guarded. Failing all that, the lines beside what it added."""
    files = [(change, _code_lines(change)) for change in changes if change.before[0].path]
    added = Counter(squeezed(line.text) for _, lines in files for line in lines if line.kind == "+")
    suspects, beside = [], []
    for change, lines in files:
        neighbours = list(_neighbours(change, lines))
        guarded = [suspect for suspect in neighbours if suspect.kind == "guarded"]
        suspects += list(_removed(change, lines, added)) or guarded
        beside += neighbours
    if suspects or beside:
        return suspects or beside
    return [
        Suspect(BlamedPlace(change.before[0], old.old), old.text.strip(), new.text.strip(), "indented")
        for change, _ in files
        for old, new in moved_to_another_block(change)
    ]


def moved_to_another_block(change: FileChange) -> Iterator[tuple[Line, Line]]:
    """Each line, before and after, whose new indentation changes what it means."""
    if not change.path.endswith(_INDENTED_LANGUAGES):
        return
    lines = [line for line in _code_lines(change) if _has_code(line.text)]
    added = defaultdict(list)
    for new, blocks in _with_blocks(lines, "+"):
        added[squeezed(new.text)].append((new, blocks))
    for old, before in _with_blocks(lines, "-"):
        if same := added[squeezed(old.text)]:
            new, after = same.pop(0)
            # Neither a new width of indentation nor a new block further out counts.
            if len(before) != len(after) and before[-1:] != after[-1:] and _indent(old) != _indent(new):
                yield old, new


def _with_blocks(lines: list[Line], kind: str) -> Iterator[tuple[Line, list[str]]]:
    """The lines of one kind, each with the lines that open the blocks around it."""
    openers: list[Line] = []
    for line in lines:
        if line.kind in (kind, " "):
            openers = [opener for opener in openers if _indent(opener) < _indent(line)]
            if line.kind == kind:
                yield line, [squeezed(opener.text) for opener in openers]
            if line.text.rstrip().endswith(":"):
                openers.append(line)


def _indent(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())


def _code_lines(change: FileChange) -> list[Line]:
    """The patch with its comments, docstrings, imports and version numbers blanked."""
    comments = _COMMENTS.get(PurePosixPath(change.path).suffix.lower(), _SLASHES)
    lines: list[Line] = []
    for hunk in re.split(r"\n(?=@@ )", change.patch):
        raw = patch_lines(hunk)
        old, new = (_blanked([line.text for line in raw if line.kind != other], comments) for other in "+-")
        for line in raw:
            before = next(old) if line.kind != "+" else ""
            text = next(new) if line.kind != "-" else before
            lines.append(Line(line.kind, "" if _NO_BEHAVIOUR.match(text) else text, line.old, line.new))
    return lines


def _blanked(texts: list[str], comments: re.Pattern[str]) -> Iterator[str]:
    source = "\n".join(text.rstrip()[:2000] for text in texts)
    return iter(comments.sub(lambda found: found["string"] or "\n" * found[0].count("\n"), source).split("\n"))


def _has_code(text: str) -> bool:
    return any(map(str.isalnum, text))


def _removed(change: FileChange, lines: list[Line], added: Counter[str]) -> Iterator[Suspect]:
    for edit in edits_of(lines):
        if edit.is_layout:
            continue
        for offset, text in enumerate(edit.removed):
            if added[squeezed(text)]:  # moved or indented
                added[squeezed(text)] -= 1
            elif _has_code(text):
                yield Suspect(BlamedPlace(change.before[0], edit.old + offset), text.strip(), _joined(edit.added))


def _neighbours(change: FileChange, lines: list[Line]) -> Iterator[Suspect]:
    code = [line for line in lines if line.kind != "+" and _has_code(line.text)]
    moved = {squeezed(line.text) for line in code if line.kind == "-"}
    for edit in edits_of(lines):
        new = _joined([text for text in edit.added if _has_code(text) and squeezed(text) not in moved])
        if new and not edit.is_layout:
            after = bisect_left(code, edit.old, key=lambda line: line.old)
            is_guard = bool(_GUARD.match(new))
            for line in code[max(after - 1, 0) : after + 1]:
                if not (is_guard and line.old < edit.old and line.text.rstrip().endswith((":", "{"))):  # a signature
                    place = BlamedPlace(change.before[0], line.old)
                    yield Suspect(place, line.text.strip(), new, "guarded" if is_guard else "beside")


def _joined(texts: list[str]) -> str:
    return " ".join(" ".join(texts).split())[:2000]
