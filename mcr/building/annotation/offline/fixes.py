"""Guessing which push mended a defect, from where the pushes fall and what its thread says."""

from collections.abc import Sequence

from mcr.building.annotation.offline.clues import TEST_FILE
from mcr.building.annotation.offline.wording import (
    commented_lines,
    is_debated,
    is_put_off,
    mentions_tests,
    round_last_asked,
    round_said_done,
)
from mcr.building.rounds.events import timestamp
from mcr.changes.diffs import files_by_path, touched_lines
from mcr.labels.locations import locations_by_round, patch_of
from mcr.labels.threads import Thread
from mcr.records.tasks import DatasetRow, Location

_NEAR = 3  # This is in lines.
_SHORTEST_TELLING_LINE = 12


def absent_in(location: Location | None, thread: Thread, rounds: Sequence[DatasetRow]) -> frozenset[int]:
    """Returns the rounds from the push that mends the defect until its lines come back.

    `rounds` start with the thread's own.
    """
    locations = locations_by_round(location, rounds)
    distances = {row.round: _distance(locations[row.round - 1], row) for row in rounds[1:]}
    # A thread can be started late on an old head, and then the pushes between had not mended it.
    later = {row.round for row in rounds if row.pushed_at and timestamp(row.pushed_at) > (thread[0].created_at or "")}
    if any(distances.get(round) is not None for round in later):
        distances = {round: distance for round, distance in distances.items() if round in later}
    if not (fixed := _fixed_in(thread, distances, [row for row in rounds[1:] if row.round in later])):
        return frozenset()
    lines = {line for line in commented_lines(thread[0]) if len(line.strip()) >= _SHORTEST_TELLING_LINE}
    shown = {row.round: bool(lines) and _adds(row, locations[row.round], lines) for row in rounds}
    vanished = shown[rounds[0].round] and not shown[fixed]
    return frozenset(round for round in shown if round >= fixed and not (vanished and shown[round]))


def _fixed_in(thread: Thread, distances: dict[int, int | None], later: list[DatasetRow]) -> int | None:
    """Returns the first push with the best kind of evidence.

    The more a request was resisted, the better that has to be.
    """
    asked = round_last_asked(thread)  # The reviewer found the pushes up to this one wanting.
    later = [row for row in later if row.round > asked]
    in_file = {round: distance for round, distance in distances.items() if distance is not None and round > asked}
    near = [round for round, distance in in_file.items() if distance <= _NEAR]
    exact = [round for round in near if not in_file[round]]
    if done := round_said_done(thread):
        done = max(done, asked + 1)  # It is often said just before the push.
        anywhere = [row.round for row in later if row.code_diff.diff and row.round >= done]
        by_then = [[round for round in pushes if round <= done] for pushes in (near, in_file)]
        evidence = [*by_then, near, [*in_file], anywhere]
    elif is_put_off(thread):
        evidence = [exact]
    elif is_debated(thread):
        evidence = [exact, near]
    elif mentions_tests(thread[0]):
        in_tests = [row.round for row in later if any(map(TEST_FILE.search, files_by_path(row.code_diff.diff)))]
        evidence = [near, [*in_file], in_tests]
    else:
        evidence = [near, [*in_file]]
    return next((min(pushes) for pushes in evidence if pushes), None)


def _distance(location: Location | None, row: DatasetRow) -> int | None:
    """Returns the number of lines from the location to the round's nearest change, or None if the round leaves its
    file alone.
    """
    files = files_by_path(row.code_diff.diff).values()
    if location is None or location.file == "unknown":
        return 0 if files else None
    file = next((file for file in files if location.file in (file.path, file.previous_path)), None)
    if file is None:
        return None
    gaps = [max(start - line, line - end, 0) for start, end in location.spans() for line in touched_lines(file.patch)]
    return min(gaps, default=0)


def _adds(row: DatasetRow, location: Location | None, lines: set[str]) -> bool:
    patch = f"{patch_of(row, location.file if location else None)}\n"
    return all(f"\n+{line}\n" in patch for line in lines)
