from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from mcr.building.annotation.protocol import Candidate, LinkProposal
from mcr.building.annotation.voting import lifecycles, vote
from mcr.records.labels import NEXT_STATES, State

IDS = "abcd"
LINKS = st.fixed_dictionaries(
    {
        id_: st.builds(
            LinkProposal, same_as=st.sampled_from([None, "nobody", *IDS]), absent_in=st.frozensets(st.integers(0, 7))
        )
        for id_ in IDS
    }
)
RAISED = st.lists(st.integers(1, 5), min_size=4, max_size=4).map(sorted)


def candidates(rounds):
    common = {"title": "t", "description": "d", "category": "F.2", "severity": "Minor", "comment_ids": (1,)}
    return [Candidate(id=id_, round=round, **common) for id_, round in zip(IDS, rounds, strict=False)]


@given(RAISED, LINKS)
def test_whatever_an_annotator_says_every_life_is_legal(raised, links):
    for lifecycle in lifecycles(candidates(raised), links, rounds=5):
        steps = [(lifecycle.states[0][0] - 1, State.NOT_PRESENT), *lifecycle.states]
        for (round, state), (next_round, next_state) in pairwise(steps):
            assert next_state in NEXT_STATES[state]
            assert next_round == round + 1 or state == State.RESOLVED
        assert lifecycle.states[-1][0] == 5 or lifecycle.states[-1][1] == State.RESOLVED


@given(RAISED, st.lists(LINKS, min_size=3, max_size=3), st.booleans())
def test_rule_3_each_candidate_is_kept_or_disputed_exactly_once(raised, runs, majority):
    outcome = vote([lifecycles(candidates(raised), links, rounds=5) for links in runs], majority=majority)
    assert sorted(member for lifecycle in outcome.agreed + outcome.disputed for member in lifecycle.members) == list(
        IDS
    )


def test_a_push_that_changed_nothing_fixed_nothing():
    [lifecycle] = lifecycles(candidates([1]), {"a": LinkProposal(absent_in={2, 3})}, rounds=3, unchanged={2})
    assert lifecycle.states == ((1, "New"), (2, "Open"), (3, "Resolved"))
