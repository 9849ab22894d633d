"""A defect's lines: how they are written, and following them from round to round."""

import re
from collections.abc import Sequence
from itertools import pairwise

from mcr.changes.diffs import files_by_path
from mcr.changes.interdiff import follow_line
from mcr.records.tasks import DatasetRow, Location


def fault_in_lines(lines: str | None) -> str | None:
    """Why these are no line numbers. They may be left out, or be "unknown"."""
    for part in lines.split(",") if lines and lines != "unknown" else ():
        if not (span := re.fullmatch(r"\s*L?([1-9][0-9]{0,8})(?:\s*[-\u2013:]\s*L?([1-9][0-9]{0,8}))?\s*", part)):
            return f"{lines!r} is not a line or a range of lines, such as 12 or 12-20"
        if span[2] and int(span[2]) < int(span[1]):
            return f"{part.strip()} ends before it starts"
    return None


def locations_by_round(location: Location | None, rounds: Sequence[DatasetRow]) -> dict[int, Location | None]:
    """Follow a location of the first of these rounds through the others."""
    locations = {rounds[0].round: location}
    for before, after in pairwise(rounds):
        locations[after.round] = location = location and _follow(location, before, after)
    return locations


def _follow(location: Location, before: DatasetRow, after: DatasetRow) -> Location:
    changed = files_by_path(after.code_diff.diff).values()
    path = next((file.path for file in changed if file.previous_path == location.file), location.file)
    old, new = patch_of(before, location.file), patch_of(after, path)
    lines = [follow_line(old, new, line) for span in location.spans()[:1] for line in span]
    return Location.at(path, min(lines, default=None), max(lines, default=None))


def patch_of(row: DatasetRow, path: str | None) -> str | None:
    file = files_by_path(row.cumulative_diff).get(path or "")
    return file.patch if file else None
