"""From linking runs to agreed lifecycles. Only legal state transitions can come out of here."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from mcr.building.annotation.protocol import Candidate, LinkProposal
from mcr.records.base import Record
from mcr.records.labels import State


class Lifecycle(Record):
    """A defect in one run's view. Runs agree on it when both fields are equal."""

    members: tuple[str, ...]  # These are candidate ids, the earliest first.
    states: tuple[tuple[int, State], ...]  # Each round has a state, except the rounds after the fix.


class VoteResult(Record):
    agreed: tuple[Lifecycle, ...]
    disputed: tuple[Lifecycle, ...]  # There is one for each candidate, in every round where any run lists it.


def lifecycles(
    candidates: Sequence[Candidate], links: Mapping[str, LinkProposal], rounds: int, unchanged: Collection[int] = ()
) -> tuple[Lifecycle, ...]:
    """Group the candidates as one run linked them. A round in `unchanged` altered nothing, so it fixed nothing."""
    group_of = {candidate.id: candidate.id for candidate in candidates}
    for candidate in candidates:
        if (other := links[candidate.id].same_as) in group_of:
            merged, into = group_of[candidate.id], group_of[other]
            group_of = {member: into if group == merged else group for member, group in group_of.items()}
    groups = [[each for each in candidates if group_of[each.id] == group] for group in dict.fromkeys(group_of.values())]
    return tuple(
        Lifecycle(members=tuple(member.id for member in members), states=_states(members, links, rounds, unchanged))
        for members in groups
    )


def _states(
    members: list[Candidate], links: Mapping[str, LinkProposal], rounds: int, unchanged: Collection[int]
) -> tuple[tuple[int, State], ...]:
    raised = {member.round for member in members}
    states, was_present = [(min(raised), State.NEW)], True
    for round in range(min(raised) + 1, rounds + 1):
        last_raised = max(earlier for earlier in raised if earlier <= round)
        absent = all(round in links[member.id].absent_in for member in members if member.round == last_raised)
        present = round in raised or (was_present if round in unchanged else not absent)
        if present:
            states.append((round, State.OPEN if was_present else State.REOPENED))
        elif was_present:
            states.append((round, State.RESOLVED))
        was_present = present
    return tuple(states)


def vote(runs: Sequence[Sequence[Lifecycle]], *, majority: bool = False) -> VoteResult:
    needed = len(runs) // 2 + 1 if majority else len(runs)
    agreed = [
        lifecycle
        for lifecycle, votes in Counter(lifecycle for run in runs for lifecycle in run).items()
        if votes >= needed
    ]
    settled = {member for lifecycle in agreed for member in lifecycle.members}
    disputed: dict[str, dict[int, State]] = {}
    for lifecycle in (lifecycle for run in runs for lifecycle in run):
        for member in lifecycle.members:
            if member not in settled:
                disputed[member] = dict(lifecycle.states) | disputed.get(member, {})
    return VoteResult(
        agreed=tuple(agreed),
        disputed=tuple(
            Lifecycle(members=(id_,), states=tuple(sorted(states.items()))) for id_, states in disputed.items()
        ),
    )
