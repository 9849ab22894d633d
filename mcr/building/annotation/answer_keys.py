"""Writing voted defects into the rounds' answer keys."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from mcr.building.annotation.pipeline import Annotation
from mcr.building.annotation.protocol import Candidate
from mcr.building.annotation.threads import comment_id
from mcr.building.annotation.voting import Lifecycle, Outcome
from mcr.changes.diffs import files_by_path
from mcr.changes.interdiff import follow_line
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect, Location, PullHistory


def labelled_rows(history: PullHistory, annotation: Annotation, outcome: Outcome) -> Iterator[DatasetRow]:
    candidates = {candidate.id: candidate for candidate in annotation.candidates}
    agreed = [_by_round(lifecycle, candidates, history) for lifecycle in outcome.agreed]
    disputed = [_by_round(lifecycle, candidates, history) for lifecycle in outcome.disputed]
    for row in history.rounds:
        key = row.ground_truth.with_defects(tuple(each[row.round] for each in agreed if row.round in each))
        yield row.with_key(key.replace(disputed=tuple(each[row.round] for each in disputed if row.round in each)))


def _by_round(lifecycle: Lifecycle, candidates: dict[str, Candidate], history: PullHistory) -> dict[int, Defect]:
    members = [candidates[member] for member in lifecycle.members]
    first = members[0]
    locations = locations_by_round(first.location, history.rounds[first.round - 1 :])
    written_in = {
        comment_id(event): row.round for row in reversed(history.rounds) for event in row.ground_truth.discussion
    }
    evidence = dict.fromkeys(each for member in members for each in member.comment_ids)
    defects, previous = {}, State.NOT_PRESENT
    for round, state in lifecycle.states:
        defects[round] = Defect(
            defect_id=first.id,
            title=first.title,
            description=first.description,
            taxonomy=first.category.value,
            severity=first.severity.value,
            state=state,
            previous_state=previous,
            location=locations.get(round, first.location),
            comment_ids=tuple(each for each in evidence if written_in[each] <= max(round, first.round)),
        )
        previous = state
    return defects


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
