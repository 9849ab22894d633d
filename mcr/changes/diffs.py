"""Reading and writing unified diffs."""

import codecs
import re
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from mcr.records.pulls import FileDiff

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d+))? \+(\d{1,9})(?:,(\d+))? @@")
_QUOTED = r'"(?:[^"\\\n]|\\[0-3][0-7]{2}|\\[abfnrtv"\\])*"'
_FILE = re.compile(rf"^diff --git (?:a/(.+) b/\1|({_QUOTED}|a/.+?) ({_QUOTED}|b/.+?))\r?$", re.MULTILINE)
_MOVE = re.compile(r"^(rename|copy) from (.+?)\r?\n\1 to (.+?)\r?$", re.MULTILINE)
_NEEDS_QUOTES = re.compile(r'["\\\x00-\x1f]')
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n"}
_NO_NEWLINE = "\n\\ No newline at end of file"
_STATUS_LINES = {"added": "new file mode 100644", "removed": "deleted file mode 100644"}


class Line(NamedTuple):
    """`old` and `new` are its numbers; on the side that lacks the line, the number of the line that follows."""

    kind: str  # This is " ", "+" or "-".
    text: str
    old: int
    new: int


def unquoted(path: str) -> str:
    """Git writes an unusual path in quotes, with its bytes escaped as in C."""
    if not re.fullmatch(_QUOTED, path):
        return path
    return codecs.decode(path[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="replace")


def with_plain_paths(diff: str | None) -> str:
    """Writes paths without git's escapes, for a reader that does not know them.

    Any other diff stays exactly as it is.
    """
    is_escaped = diff and re.search(r'^diff --git .*"', diff, re.MULTILINE)
    return format_diff(parse_diff(diff)) if is_escaped else diff or ""


def _quoted(path: str) -> str:
    """A path is quoted only where it would break its line of the diff. Letters of any script stay readable."""
    escaped = _NEEDS_QUOTES.sub(lambda found: _ESCAPES.get(found[0], f"\\{ord(found[0]):03o}"), path)
    return path if escaped == path else f'"{escaped}"'


def patch_lines(patch: str | None, *, mark_end: bool = False) -> list[Line]:
    """The lines of all hunks. A hunk may be cut short, as it is in a review comment.

    With `mark_end`, git's note of a missing final newline is part of that line's text.
    """
    lines: list[Line] = []
    old = new = 0
    for text in (patch or "").removesuffix("\n").split("\n"):
        if text[:1] == "@" and (header := _HUNK.match(text)):
            # An empty side names the line before it.
            old, new = int(header[1]) + (header[2] == "0"), int(header[3]) + (header[4] == "0")
        elif (old or new) and (kind := text[:1] or " ") in " +-":
            lines.append(Line(kind, text[1:], old, new))
            old, new = old + (kind != "+"), new + (kind != "-")
        elif mark_end and lines and text[:1] == "\\":
            lines[-1] = lines[-1]._replace(text=lines[-1].text + _NO_NEWLINE)
    return lines


@lru_cache(maxsize=64)
def numbered(diff: str) -> str:
    """Each line that the new file has, led by its number there. Text outside the hunks stays as it is."""
    lines = []
    number = end = width = 0
    for text in diff.removesuffix("\n").split("\n"):
        if text[:1] == "@" and (header := _HUNK.match(text)):
            number = int(header[3])
            end = number + int((header[4] or "1")[:9])
            width = len(str(end - 1))
        elif text.startswith("diff --git "):
            end = width = 0
        elif number < end and text[:1] in " +":
            text, number = f"{number:>{width}} {text}", number + 1
        elif width and text[:1] == "-":
            text = f"{'':{width}} {text}"
        lines.append(text)
    return "\n".join(lines)


def changed_lines(patch: str | None) -> set[int]:
    """The new file's lines that a patch adds, or removes something just before."""
    return {line.new for line in patch_lines(patch) if line.kind != " "}


@lru_cache(maxsize=64)
def touched_lines(patch: str | None) -> frozenset[int]:
    """The old file's lines that a patch removes, or adds something just before."""
    touched = set()
    previous = " "
    for line in patch_lines(patch):
        if line.kind == "-" or (line.kind == "+" and previous == " "):
            touched.add(line.old)
        previous = line.kind
    return frozenset(touched)


def file_diff(path: str, patch: str | None, status: str = "modified", previous_path: str | None = None) -> FileDiff:
    return FileDiff(
        path=path,
        previous_path=previous_path,
        status=status,
        additions=(patch or "").count("\n+"),
        deletions=(patch or "").count("\n-"),
        patch=patch,
    )


def parse_diff(diff: str | None) -> list[FileDiff]:
    """Split git's format or MCR-Bench's into files. In MCR-Bench's a file can recur."""
    parts = _FILE.split(diff or "")[1:]
    files = []
    for same, before, after, body in zip(*[iter(parts)] * 4, strict=True):
        header, start, hunks = body.partition("\n@@ ")
        status = "added" if "\nnew file" in header else "removed" if "\ndeleted file" in header else "modified"
        patch = ("@@ " + hunks).removesuffix("\n") if start else None
        before, after = (same, same) if same else (unquoted(before)[2:], unquoted(after)[2:])
        if move := _MOVE.search(header):  # The first line is ambiguous where a path holds " b/".
            before, after = unquoted(move[2]), unquoted(move[3])
        moved = before != after
        files.append(file_diff(after, patch, "renamed" if moved else status, before if moved else None))
    return files


@lru_cache(maxsize=64)
def files_by_path(diff: str | None) -> Mapping[str, FileDiff]:
    """This is cached, since each defect of a pull request looks into the same few diffs."""
    return {file.path: file for file in parse_diff(diff)}


def format_diff(files: Iterable[FileDiff], *, official: bool = False) -> str:
    """Writes the diff as git does. If `official`, hunks come directly after the `diff --git` line, as in MCR-Bench."""
    lines = []
    for file in files:
        before = file.previous_path or file.path
        lines.append(f"diff --git {_quoted(f'a/{before}')} {_quoted(f'b/{file.path}')}")
        if not official:
            lines += _git_header(file, before)
        if file.patch:
            lines.append(file.patch.removesuffix("\n"))
    return "".join(f"{line}\n" for line in lines)


def with_files_first(diff: str, paths: Container[str | None]) -> str:
    """Puts these files first, so that they remain when the diff is shortened."""
    return format_diff(sorted(parse_diff(diff), key=lambda file: file.path not in paths))


def _git_header(file: FileDiff, before: str) -> list[str]:
    header = [_STATUS_LINES[file.status]] if file.status in _STATUS_LINES else []
    if before != file.path:
        header += [f"rename from {_quoted(before)}", f"rename to {_quoted(file.path)}"]
    if file.patch:
        header.append("--- /dev/null" if file.status == "added" else f"--- {_quoted(f'a/{before}')}")
        header.append("+++ /dev/null" if file.status == "removed" else f"+++ {_quoted(f'b/{file.path}')}")
    return header
