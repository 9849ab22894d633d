"""One id for each defect, and the rounds in which it was in the code."""

from difflib import unified_diff

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr.changes.diffs import format_diff, parse_diff
from mcr.changes.interdiff import own_change
from mcr.labels.lives import WholeKey
from mcr.records.tasks import CodeDiff, Event, Location
from tests.builders import defect, row


def diff(before, after, path="app.py"):
    return "\n".join([f"diff --git a/{path} b/{path}", *list(unified_diff(before, after, lineterm=""))[2:], ""])


def pull(heads, keys, *, whole=True, base=()):
    """Each head is the lines of app.py. An imported pull request has no whole diffs."""
    return [
        row(
            1,
            at + 1,
            keys.get(at, ()),
            code_diff=CodeDiff(diff=diff(heads[at - 1] if at else base, head)),
            cumulative_diff=diff(base, head) if whole else None,
        )
        for at, head in enumerate(heads)
    ]


def on(lines, state="New", number=1, text="Leak", **fields):
    return defect(number, text, state, location=Location(file="app.py", lines=str(lines)), **fields)


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(
    ("heads", "lines", "entered"),
    [
        (["abc", "xabc", "xyabc"], "4", 0),
        (["abc", "xabc", "xyabc"], "1", 1),
        (["abc", "xabc", "xyabc"], "2-4", 2),  # One of its lines is new.
        (["abc", "abcz", "acz"], "1-2", 2),  # A line was removed from its middle.
        (["abc", "abcz", "bcz"], "1-2", 0),
        (["abc", "axc", "abc"], "2", 2),
        (["abc", "xabc", "xyabc"], "unknown", 2),
    ],
)
def test_a_defect_entered_with_the_first_head_that_held_all_its_lines(heads, lines, entered, whole):
    [life] = WholeKey(pull(heads, {2: [on(lines)]}, whole=whole)).lives
    assert (life.entered, life.raised, life.in_code) == (entered, 2, set(range(entered, 3)))


@given(st.lists(st.sets(st.integers(0, 25), min_size=1), min_size=2, max_size=4), st.data(), st.booleans())
def test_a_line_is_followed_back_to_where_it_stood(kept, data, whole):
    heads = [[f"line {number}" for number in sorted(numbers)] + [f"head {at}"] for at, numbers in enumerate(kept)]
    text = data.draw(st.sampled_from(heads[-1]))
    [life] = WholeKey(pull(heads, {len(heads) - 1: [on(heads[-1].index(text) + 1)]}, whole=whole)).lives
    assert life.entered == max((at + 1 for at, head in enumerate(heads) if text not in head), default=0)
    assert all(heads[at][life.entries[at].location.spans()[0][0] - 1] == text for at in life.in_code)


def test_lines_are_followed_through_a_rename_and_a_merge_of_the_base():
    base, above = list("abcdefgh"), ["from the base"] * 20
    first = diff(base, [*base, "leak()"], "old.py")
    second = diff(above + base, [*above, *base, "leak()"]).replace("a/app.py", "a/old.py")
    own = format_diff(own_change(parse_diff(first), parse_diff(second)), official=True)
    rows = [row(cumulative_diff=first), row(1, 2, [on(29)], cumulative_diff=second, code_diff=CodeDiff(diff=own))]
    [life] = WholeKey(rows).lives
    assert [str(entry.location) for entry in life.entries] == ["old.py:9", "app.py:29"]


def test_lines_of_the_base_that_no_earlier_diff_showed_count_from_their_round():
    base = list("abcdefghijklmnop")
    [life] = WholeKey(pull([["x", *base], ["x", *base, "y"]], {1: [on(17)]}, base=base)).lives
    assert life.entered == 1


def test_a_defect_leaves_the_code_at_its_fix_and_returns_when_reopened():
    keys = {0: [on(1)], 1: [on(2, "Resolved")], 3: [on(4, "Reopened")], 4: [on(5, "Resolved")]}
    [life] = WholeKey(pull(["a", "ab", "abc", "abcd", "abcde"], keys)).lives
    assert (life.defect_id, life.in_code, life.fixes) == ("DEFECT-1", {0, 3}, (1, 4))


def test_an_import_that_numbers_each_round_afresh_still_has_one_id_for_each_defect():
    keys = {0: [on(1), on(1, number=2, text="Typo")], 1: [on(2, text="Race"), on(1, "Resolved", 7, "Typo")]}
    lives = WholeKey(pull(["a", "ab"], keys)).lives
    assert [(life.first.title, life.fixes) for life in lives] == [("Leak", ()), ("Typo", (1,)), ("Race", ())]
    assert len({life.defect_id for life in lives}) == 3


def test_a_defect_is_discussed_from_the_task_that_shows_a_comment_on_it():
    rows = pull(["a", "ab", "abc"], {0: [on(1, comment_ids=[7]), on(1, number=2), on(1, number=3, source="pool")]})
    comment = Event(event_id="7", round_id=1, event_type="review_comment", comment_id="7")
    rows[2] = rows[2].replace(events_up_to_round=(comment,))
    assert [life.discussed for life in WholeKey(rows).lives] == [{2}, {1, 2}, set()]
