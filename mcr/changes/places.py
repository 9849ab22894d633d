"""A place in the code, across the heads of a pull request: what stands there, and where it stood one head earlier."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from mcr.changes.diffs import Line, parse_diff, patch_lines
from mcr.changes.interdiff import CONTEXT, follow_line
from mcr.records.pulls import FileDiff
from mcr.records.tasks import Location, Task

LINES_AROUND = 6
MOST_LINES = 40
LONGEST_LINE = 200

_files = lru_cache(maxsize=64)(parse_diff)
_lines = lru_cache(maxsize=256)(patch_lines)


def _changes_to(path: str | None, diff: str | None) -> list[FileDiff]:
    """MCR-Bench's diffs list a file once for each commit. Reviewers may give a path with more or fewer folders."""
    wanted, files = (path or "").replace("\\", "/").removeprefix("./"), _files(diff)
    return [file for file in files if file.path == wanted] or [
        file for file in files if f"/{file.path}".endswith(f"/{wanted}") or wanted.endswith(f"/{file.path}")
    ]


def points_at_change(location: Location | None, diff: str | None) -> bool:
    """Is it on or beside a changed line? A place with no lines points at its whole file."""
    if not (location and (files := _changes_to(location.file, diff))):
        return False
    changed = [line.new for file in files for line in _lines(file.patch) if line.kind != " "]
    if not (changed and (spans := location.spans())):
        return True
    return any(start - CONTEXT <= line <= end + CONTEXT for start, end in spans for line in changed)


def one_head_back(location: Location, before: Task, after: Task) -> Location | None:
    """Returns where the lines stood at the earlier head, or None if the later head wrote any of them or if that is
    unknown.
    """
    path, spans = location.file, location.spans()
    if not (path and spans and (after.code_diff.diff or after.cumulative_diff)):
        return None
    for change in reversed(_changes_to(path, after.code_diff.diff)):
        lines = _lines(change.patch)
        is_unknown = not lines and change.status != "renamed"
        if is_unknown or any(_is_rewritten(start, end, lines) for start, end in spans):
            return None
        path = change.previous_path or change.path
        spans = [(_number_before(start, lines), _number_before(end, lines)) for start, end in spans]
    new, old = _changes_to(location.file, after.cumulative_diff), _changes_to(path, before.cumulative_diff)
    if new and old:  # A merge of the base moves lines too, and only the whole diffs show that.
        patches = new[0].patch, old[0].patch
        spans = [(follow_line(*patches, start), follow_line(*patches, end)) for start, end in location.spans()]
    return Location(
        file=path, lines=", ".join(str(start) if start == end else f"{start}-{end}" for start, end in spans)
    )


def _is_rewritten(start: int, end: int, lines: Sequence[Line]) -> bool:
    """A removed line carries the number of the line after it, so one numbered `start` lay outside."""
    return any(start + (line.kind == "-") <= line.new <= end for line in lines if line.kind != " ")


def _number_before(number: int, lines: Sequence[Line]) -> int:
    removed = sum(line.kind == "-" and line.new <= number for line in lines)
    return number + removed - sum(line.kind == "+" and line.new < number for line in lines)


def code_at(location: Location | None, rounds: Sequence[Task]) -> str:
    """The numbered diff lines at and around a place in the last of these rounds. Empty if no diff shows the place."""
    if not (location and (spans := location.spans())):
        return ""
    *earlier, last = rounds
    shown = range(min(spans)[0] - LINES_AROUND, max(end for _, end in spans) + LINES_AROUND + 1)
    files = _changes_to(location.file, last.whole_diff)[-1:]
    lines = [line for file in files for line in _lines(file.patch) if line.new in shown]
    if any(start <= line.new <= end for line in lines for start, end in spans):
        distance = [min(max(start - line.new, line.new - end, 0) for start, end in spans) for line in lines]
        near = [at for at in range(len(lines)) if distance[at] <= LINES_AROUND]
        nearest = sorted(near, key=lambda at: (distance[at], lines[at].kind == "-"))[:MOST_LINES]
        return "\n".join(_numbered(lines[at]) for at in sorted(nearest))
    # An imported round may have only its own change, so an earlier round's diff may be the one that shows the lines.
    if earlier and not last.cumulative_diff:
        return code_at(one_head_back(location, earlier[-1], last), earlier)
    return ""


def numbered_diff(diff: str) -> str:
    """Each line with its number in the new file. Text that is in no known format stays as it is."""
    shown = []
    for file in _files(diff):
        shown.append(f"### {file.path} ({f'renamed from {file.previous_path}' if file.previous_path else file.status})")
        lines = _lines(file.patch)
        for before, line in pairwise([*lines[:1], *lines]):
            shown += ["..."] * (line.new > before.new + (before.kind != "-")) + [_numbered(line, longest=None)]
    return "\n".join(shown) or diff


def _numbered(line: Line, longest: int | None = LONGEST_LINE) -> str:
    return f"{'' if line.kind == '-' else line.new:>5} {line.kind}{line.text[:longest]}".rstrip()
