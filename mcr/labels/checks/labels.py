"""Labels that the diffs, or one another, contradict."""

from collections.abc import Iterator
from itertools import combinations

from mcr.changes.diffs import parse_diff, patch_lines
from mcr.labels.checks.problems import Fault, Kind, Level, Pull
from mcr.labels.similarity import likeness, words
from mcr.records.labels import State
from mcr.records.pulls import FileDiff
from mcr.records.tasks import DatasetRow, Defect, Location

_LIKENESS_IN_ONE_PLACE = 0.6
_FEWEST_WORDS_IN_A_COPY = 6


def _file_of(defect: Defect) -> str | None:
    file = defect.location.file if defect.location else None
    return None if file == "unknown" else file


def _changes_to(path: str, files: list[FileDiff]) -> list[FileDiff]:
    return [file for file in files if path in (file.path, file.previous_path)]


def check_locations(pull: Pull) -> Iterator[Fault]:
    """A defect is checked where it is first listed, and again wherever it moves to another file."""
    seen = set()
    for row in pull.rows:
        for defect in row.ground_truth.defects:
            if defect.location and (path := _file_of(defect)) and (defect.defect_id, path) not in seen:
                seen.add((defect.defect_id, path))
                if cause := _outside(pull, row, path, defect.location, defect.state == State.NEW):
                    yield Fault(Kind.OUTSIDE_DIFF, row, cause, defect, _level_outside(pull, defect, defect.location))


def _outside(pull: Pull, row: DatasetRow, path: str, location: Location, is_new: bool) -> str | None:
    """Without a cumulative diff, the pushes so far give the files, and the lines to within their own length."""
    is_exact = is_new and bool(row.cumulative_diff or row.round == 1)
    if not is_exact and pull.has_gaps:
        return None
    so_far = (earlier.whole_diff for earlier in pull.rows if earlier.round <= row.round)
    diffs = [row.whole_diff] if is_exact else [*so_far, row.code_diff.diff]
    if not (files := [file for diff in diffs for file in parse_diff(diff)]):
        return None
    if not (changes := _changes_to(path, files)):
        return f"is in {path}, which the diff does not have"
    shown = [line.old if line.kind == "-" else line.new for file in changes for line in patch_lines(file.patch)]
    slack, spans = 0 if is_exact else len(shown), location.spans()
    is_shown = any(start - slack <= number <= end + slack for start, end in spans for number in shown)
    return f"is at {location}, outside the diff's hunks" if is_new and spans and shown and not is_shown else None


def _level_outside(pull: Pull, defect: Defect, location: Location) -> Level:
    """GitHub lets people comment beside a hunk too."""
    commented = (Location.at(event.file_path, event.line_start, event.line_end) for _, event in pull.discussion)
    return "warning" if location in commented else pull.level_of_doubt(defect)


def check_resolutions(pull: Pull) -> Iterator[Fault]:
    if not any(row.code_diff.diff for row in pull.rows):
        return
    earlier: dict[str, Defect] = {}
    for row in pull.rows:
        for defect in row.ground_truth.defects:
            paths = {path for entry in (defect, earlier.get(defect.defect_id, defect)) if (path := _file_of(entry))}
            earlier[defect.defect_id] = defect
            if defect.state == State.RESOLVED and paths:
                pushed = parse_diff(row.code_diff.diff)
                if not any(_changes_to(path, pushed) for path in paths):
                    cause = f"is Resolved by a push that does not touch {min(paths)}"
                    yield Fault(Kind.RESOLVED_UNTOUCHED, row, cause, defect, pull.level_of_doubt(defect))


def check_duplicates(pull: Pull) -> Iterator[Fault]:
    reported = set()
    for row in pull.rows:
        present = [defect for defect in row.ground_truth.defects if defect.state != State.RESOLVED]
        for one, other in combinations(present, 2):
            is_copy = _text(one) == _text(other) and one.location == other.location
            if (other.defect_id, is_copy) not in reported and (is_copy or _look_alike(one, other)):
                reported.add((other.defect_id, is_copy))
                cause = f"{'is a copy of' if is_copy else 'reads like'} {one.defect_id}"
                level = pull.level_of_doubt(other) if is_copy else "warning"
                yield Fault(Kind.DUPLICATE_DEFECT, row, cause, other, level)


def _text(defect: Defect) -> str:
    return defect.description or defect.title


def _look_alike(one: Defect, other: Defect) -> bool:
    """The same words anywhere, unless they are as few as "typo", or much the same words in one place."""
    if _text(one) == _text(other) and len(words(_text(one))) >= _FEWEST_WORDS_IN_A_COPY:
        return True
    if not (one.location and other.location and _file_of(one) == _file_of(other)):
        return False
    overlap = any(a <= d and c <= b for a, b in one.location.spans() for c, d in other.location.spans())
    return overlap and likeness(_text(one), _text(other)) >= _LIKENESS_IN_ONE_PLACE
