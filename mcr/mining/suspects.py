"""The lines of code that a fix found at fault."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from mcr.diffs import Line, patch_lines
from mcr.mining.changes import FileChange, edits_of, squeezed
from mcr.mining.origins import Place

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


class Suspect(NamedTuple):
    place: Place
    code: str
    replacement: str  # what the fix put in this run of lines
    neighbour: bool = False  # the fix left it as it was, and added code beside it


def suspects_of(changes: list[FileChange]) -> list[Suspect]:
    """The code that a fix removed or changed. Where there is none, the lines on both sides of the code it added."""
    files = [(change, _code_lines(change)) for change in changes if change.before[0].path]
    added = Counter(squeezed(line.text) for _, lines in files for line in lines if line.kind == "+")
    removed = [suspect for change, lines in files for suspect in _removed(change, lines, added)]
    return removed or [suspect for change, lines in files for suspect in _neighbours(change, lines)]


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
        if squeezed("".join(edit.removed)) == squeezed("".join(edit.added)):
            continue
        for offset, text in enumerate(edit.removed):
            if added[squeezed(text)]:  # moved or indented
                added[squeezed(text)] -= 1
            elif _has_code(text):
                yield Suspect(Place(change.before[0], edit.old + offset), text.strip(), _joined(edit.added))


def _neighbours(change: FileChange, lines: list[Line]) -> Iterator[Suspect]:
    code = [line for line in lines if line.kind != "+" and _has_code(line.text)]
    moved = {squeezed(line.text) for line in code if line.kind == "-"}
    for edit in edits_of(lines):
        new = [text for text in edit.added if _has_code(text) and squeezed(text) not in moved]
        if new and squeezed("".join(edit.removed)) != squeezed("".join(edit.added)):
            after = bisect_left(code, edit.old, key=lambda line: line.old)
            for line in code[max(after - 1, 0) : after + 1]:
                yield Suspect(Place(change.before[0], line.old), line.text.strip(), _joined(new), neighbour=True)


def _joined(texts: list[str]) -> str:
    return " ".join(" ".join(texts).split())[:2000]
