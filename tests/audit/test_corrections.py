from hypothesis import given
from hypothesis import strategies as st

from mcr.labels.corrections.corrections import apply_corrections
from mcr.labels.corrections.decisions import Decision, Decisions
from mcr.labels.corrections.tracks import Track, tracks_of
from mcr.records.labels import NEXT_STATES, State
from tests.builders import defect, row

PR = "acme/shop#1"


def annotated(wording="pop mutates the list"):
    first, second = {"comment_ids": (1,)}, {"comment_ids": (2,)}
    return [
        row(1, 1, [defect(1, wording, **first)], head_sha="a"),
        row(1, 2, [defect(1, wording, "Resolved", **first), defect(2, "still mutated", **second)], head_sha="b"),
        row(1, 3, [defect(2, "still mutated", "Resolved", **second)], head_sha="c"),
        row(2, 1, [defect(1, "another pull request's")]),
    ]


def decide(workspace, subject, outcome, labeller="one", **fields):
    Decisions(workspace, "built").save(Decision(pr=PR, subject=subject, labeller=labeller, outcome=outcome, **fields))


def corrected(workspace, rows):
    return list(apply_corrections(workspace, "built", rows))


def states(rows):
    return [{entry.defect_id[7:]: entry.state for entry in row.ground_truth.defects} for row in rows if row.pr == PR]


def as_bytes(rows):
    return [row.to_json() for row in rows]


def test_accepting_a_defect_as_it_is_changes_no_byte(workspace):
    decide(workspace, "DEFECT-1", "accept", track=tracks_of(annotated()[:3])["DEFECT-1"])
    assert as_bytes(corrected(workspace, annotated())) == as_bytes(annotated())


def test_a_rejected_defect_leaves_every_round_and_returns_when_that_is_withdrawn(workspace):
    decide(workspace, "DEFECT-1", "reject")
    once = corrected(workspace, annotated())
    assert states(once) == [{}, {"2": "New"}, {"2": "Resolved"}]
    assert once[0].ground_truth.defects_count == 0
    assert as_bytes(once)[2:] == as_bytes(annotated())[2:]
    assert as_bytes(corrected(workspace, once)) == as_bytes(once)
    Decisions(workspace, "built").withdraw(PR, "DEFECT-1", "one", False)
    assert as_bytes(corrected(workspace, once)) == as_bytes(annotated())


def test_a_merge_joins_evidence_and_lifecycles(workspace):
    decide(workspace, "DEFECT-2", "merge", into="DEFECT-1")
    rows = corrected(workspace, annotated())
    assert states(rows) == [{"1": "New"}, {"1": "Open"}, {"1": "Resolved"}]
    [last] = rows[2].ground_truth.defects
    assert (last.title, last.comment_ids, last.previous_state) == ("pop mutates the list", (1, 2), "Open")


def test_merges_in_a_circle_lose_no_defect(workspace):
    decide(workspace, "DEFECT-2", "merge", into="DEFECT-1")
    decide(workspace, "DEFECT-1", "merge", "two", into="DEFECT-2")
    assert as_bytes(corrected(workspace, annotated())) == as_bytes(annotated())


def test_a_difference_changes_nothing_until_it_is_settled(workspace):
    decide(workspace, "DEFECT-1", "reject")
    decide(workspace, "DEFECT-1", "accept", "two", track=tracks_of(annotated()[:3])["DEFECT-1"])
    assert states(corrected(workspace, annotated()))[0] == {"1": "New"}
    decide(workspace, "DEFECT-1", "reject", "three", settles=True)
    assert states(corrected(workspace, annotated()))[0] == {}


def test_an_edit_survives_new_wording_and_renumbered_rounds(workspace):
    track = tracks_of(annotated()[:3])["DEFECT-1"].edited(title="Corrected").with_presence([True, True, False])
    decide(workspace, "DEFECT-1", "accept", track=track, edited=True)
    a, b, c, _ = annotated("the annotator's new wording")
    refreshed = corrected(workspace, [a, row(1, 2, head_sha="between"), b.replace(round=3), c.replace(round=4)])
    assert [found["1"] for found in states(refreshed)] == ["New", "Open", "Open", "Resolved"]
    assert refreshed[0].ground_truth.defects[0].title == "Corrected"


@given(st.lists(st.booleans(), min_size=1, max_size=8))
def test_any_presence_gives_a_legal_lifecycle(present):
    track = Track.of(defect(1, "x"), [row(1, number + 1) for number in range(len(present))], present)
    assert track.presence == present
    previous = State.NOT_PRESENT
    for entry in filter(None, track.rounds.values()):
        assert entry.previous_state == previous and entry.state in NEXT_STATES[previous]
        previous = entry.state


def test_an_unknown_visibility_changes_no_byte():
    assert defect(1, "x", visibility=None).to_json() == defect(1, "x").to_json()
    assert '"visibility":"taste"' in defect(1, "x", visibility="Taste").to_json()
