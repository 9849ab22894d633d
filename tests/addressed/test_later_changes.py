import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr.evaluation.oracles.addressed.later_changes import LaterChanges
from mcr.records.tasks import Location
from tests.addressed.heads import BASE, FIRST, edited, files, rounds


def touched(later, lines=range(1, 61), path="app.py"):
    return {line for line in lines if later.touches(Location.at(path, line))}


@pytest.mark.parametrize("cumulative", [True, False])
def test_lines_are_followed_through_every_later_round(cumulative):
    later = LaterChanges.of(rounds(cumulative=cumulative))
    assert touched(later) == {1, 2, 3, *range(7, 14), *range(27, 34)}
    assert later.floor == 2 / 4


def test_a_change_that_was_undone_still_counts():
    assert touched(LaterChanges.of(rounds([FIRST, edited(FIRST, 30), FIRST]))) == set(range(27, 34))


def test_what_a_rebase_brings_is_not_the_developers_change():
    upstream = [f"upstream {number}" for number in range(20)]
    rebased = files(upstream + BASE, upstream + edited(FIRST, 50))
    assert touched(LaterChanges.between([files(BASE, FIRST), rebased])) == set(range(47, 54))


def test_renamed_and_withdrawn_files_and_loose_paths():
    first = files(BASE, FIRST, "src/app.py")
    [moved] = files(BASE, edited(FIRST, 30), "lib/app.py")
    later = LaterChanges.between([first, [moved.replace(previous_path="src/app.py", status="renamed")]])
    for path in ("src/app.py", "./src/app.py", "b/src/app.py", "app.py"):
        assert touched(later, (10, 30), path) == {30}
    assert touched(later, path="other/app.py") == set()
    assert touched(LaterChanges.between([first, []]), (10, 20, 30), "src/app.py") == {10, 30}


@given(st.lists(st.tuples(st.integers(1, 60), st.booleans()), min_size=1, max_size=4), st.booleans())
def test_the_rule_agrees_with_whole_files(steps, cumulative):
    heads, expected = [FIRST], set()
    for step, (line, inserts) in enumerate(steps):
        head = heads[-1]
        at = next(place for place, text in enumerate(head) if text.endswith(f"line {line}"))
        heads.append([*head[:at], f"added {step}", *head[at:]] if inserts else edited(head, at + 1))
        expected |= set(range(line - 3, line + (3 if inserts else 4)))
    assert touched(LaterChanges.of(rounds(heads, cumulative=cumulative))) == expected & set(range(1, 61))
