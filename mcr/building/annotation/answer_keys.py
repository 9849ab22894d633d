"""Writing voted defects into the rounds' answer keys."""

from collections.abc import Iterator

from mcr.building.annotation.pipeline import Annotation
from mcr.building.annotation.protocol import Candidate
from mcr.building.annotation.voting import Lifecycle, VoteResult
from mcr.labels.locations import locations_by_round
from mcr.labels.threads import comment_id
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect, PullHistory


def labelled_rows(history: PullHistory, annotation: Annotation, outcome: VoteResult) -> Iterator[DatasetRow]:
    candidates = {candidate.id: candidate for candidate in annotation.candidates}
    agreed = [_by_round(lifecycle, candidates, history) for lifecycle in outcome.agreed]
    disputed = [_by_round(lifecycle, candidates, history) for lifecycle in outcome.disputed]
    for row in history.rounds:
        key = row.ground_truth.with_defects(tuple(each[row.round] for each in agreed if row.round in each))
        yield row.with_answer_key(
            key.replace(disputed=tuple(each[row.round] for each in disputed if row.round in each))
        )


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
            visibility=first.visibility,
            state=state,
            previous_state=previous,
            location=locations.get(round, first.location),
            comment_ids=tuple(each for each in evidence if written_in[each] <= max(round, first.round)),
        )
        previous = state
    return defects
