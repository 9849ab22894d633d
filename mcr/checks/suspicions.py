"""Labels that the diffs, or one another, put in doubt."""

from collections.abc import Iterator
from itertools import combinations

from mcr.checks.problems import Fault, Kind, Pull
from mcr.checks.wording import likeness, words
from mcr.diffs import parse_diff, patch_lines
from mcr.records.labels import State
from mcr.records.pulls import FileDiff
from mcr.records.tasks import Defect, Location

_LIKENESS_IN_ONE_PLACE = 0.6
_FEWEST_WORDS_IN_A_COPY = 6


def _file_of(defect: Defect) -> str | None:
    file = defect.location.file if defect.location else None
    return None if file == "unknown" else file


def _changes_to(path: str, files: list[FileDiff]) -> list[FileDiff]:
    return [file for file in files if path in (file.path, file.previous_path)]


def check_locations(pull: Pull) -> Iterator[Fault]:
    """Without a cumulative diff, the pushes so far give the files, and only the first push gives the lines."""
    for row in pull.rows:
        new = [defect for defect in row.ground_truth.defects if defect.state == State.NEW]
        if not new or (row.cumulative_diff is None and pull.has_gaps and row.round > 1):
            continue
        pushes = (earlier.code_diff.diff or "" for earlier in pull.rows if earlier.round <= row.round)
        files = parse_diff(row.cumulative_diff or "\n".join(pushes))
        for defect in new:
            if not (files and defect.location and (path := _file_of(defect))):
                continue
            changes = _changes_to(path, files)
            if not changes:
                yield Fault(Kind.OUTSIDE_DIFF, row, f"is in {path}, which the diff does not have", defect)
            elif (row.cumulative_diff or row.round == 1) and not _shows(changes, defect.location):
                yield Fault(Kind.OUTSIDE_DIFF, row, f"is at {defect.location}, outside the diff's hunks", defect)


def _shows(changes: list[FileDiff], location: Location) -> bool:
    lines = [line for file in changes for line in patch_lines(file.patch)]
    shown = {line.old if line.kind == "-" else line.new for line in lines}
    spans = location.spans()
    return not (spans and shown) or any(start <= number <= end for start, end in spans for number in shown)


def check_resolutions(pull: Pull) -> Iterator[Fault]:
    if not any(row.code_diff.diff for row in pull.rows):
        return
    for before, row in zip([None, *pull.rows], pull.rows, strict=False):
        resolved = [defect for defect in row.ground_truth.defects if defect.state == State.RESOLVED]
        pushed = parse_diff(row.code_diff.diff) if resolved else []
        earlier = {defect.defect_id: defect for defect in before.ground_truth.defects} if before else {}
        for defect in resolved:
            paths = {path for entry in (defect, earlier.get(defect.defect_id, defect)) if (path := _file_of(entry))}
            if paths and not any(_changes_to(path, pushed) for path in paths):
                cause = f"is Resolved by a push that does not touch {min(paths)}"
                yield Fault(Kind.RESOLVED_UNTOUCHED, row, cause, defect)


def check_duplicates(pull: Pull) -> Iterator[Fault]:
    reported = set()
    for row in pull.rows:
        present = [defect for defect in row.ground_truth.defects if defect.state != State.RESOLVED]
        for one, other in combinations(present, 2):
            if other.defect_id not in reported and _look_alike(one, other):
                reported.add(other.defect_id)
                yield Fault(Kind.DUPLICATE_DEFECT, row, f"reads like {one.defect_id}", other)


def _look_alike(one: Defect, other: Defect) -> bool:
    """The same words anywhere, unless they are as few as "typo", or much the same words in one place."""
    text, other_text = (defect.description or defect.title for defect in (one, other))
    if text == other_text and (one.location == other.location or len(words(text)) >= _FEWEST_WORDS_IN_A_COPY):
        return True
    if not (one.location and other.location and _file_of(one) == _file_of(other)):
        return False
    overlap = any(a <= d and c <= b for a, b in one.location.spans() for c, d in other.location.spans())
    return overlap and likeness(text, other_text) >= _LIKENESS_IN_ONE_PLACE
