import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr.changes.diffs import file_diff, format_diff, parse_diff, with_plain_paths
from mcr.changes.interdiff import follow_line, own_change
from tests.stories import compare

BASE = [f"base {number}" for number in range(40)]
EDITS = st.lists(st.tuples(st.integers(0, 39), st.sampled_from(["drop", "add", "change"])), max_size=6)


def edited(lines, edits, tag):
    lines = list(lines)
    for serial, (at, kind) in enumerate(edits):
        lines[at : at + (kind != "add")] = [] if kind == "drop" else [f"{tag} {serial}"]
    return lines


def text(lines):
    return "".join(f"{line}\n" for line in lines)


def files(base, head):
    return [file_diff(each["filename"], each["patch"], each["status"]) for each in compare(base, head)]


def diff_of(lines):
    return files({"f.py": text(BASE)}, {"f.py": text(lines)})


@given(EDITS, EDITS)
def test_git_applies_the_own_change_to_the_earlier_head_and_gets_the_later(first_edits, second_edits):
    first = edited(BASE, first_edits, "first")
    second = edited(first, second_edits, "second")
    Path("f.py").write_text(text(first))
    if change := format_diff(own_change(diff_of(first), diff_of(second))):
        subprocess.run(["git", "apply", "--unidiff-zero"], input=change, text=True, check=True)
    assert Path("f.py").read_text() == text(second)


@given(EDITS, EDITS)
def test_a_line_that_survives_is_followed_to_its_new_place(first_edits, second_edits):
    first = edited(BASE, first_edits, "first")
    second = edited(first, second_edits, "second")
    before, after = (next((file.patch for file in diff_of(lines)), None) for lines in (first, second))
    for number, line in enumerate(first, 1):
        if line in second:
            assert second[follow_line(before, after, number) - 1] == line


def test_a_rebase_alone_changes_nothing():
    moved = ["upstream", *BASE]
    rebased = files({"f.py": text(moved)}, {"f.py": text(edited(moved, [(21, "change")], "x"))})
    before = diff_of(edited(BASE, [(20, "change")], "x"))
    assert own_change(before, rebased) == []
    assert follow_line(before[0].patch, rebased[0].patch, 21) == 22


def test_a_new_file_that_is_renamed_or_withdrawn():
    added = files({}, {"old.py": text(BASE)})
    [renamed] = own_change(added, files({}, {"new.py": text(BASE)}))
    [withdrawn] = own_change(added, [])
    assert (renamed.previous_path, renamed.path, renamed.patch) == ("old.py", "new.py", None)
    assert (withdrawn.status, withdrawn.deletions) == ("removed", 40)


def test_both_diff_formats_read_back():
    changed = files({"a b.py": "x\n"}, {"a b.py": "-- y\n", "c.py": "diff --git a/z b/z\n"})
    assert parse_diff(format_diff(changed)) == changed
    assert [file.patch for file in parse_diff(format_diff(changed, official=True))] == [file.patch for file in changed]


@pytest.mark.parametrize("name", ["café.py", 'a "b"\t\\.py', "new\nline.py", "a b/c b/d.py"])
def test_a_path_that_git_quotes_reads_as_itself_and_git_reads_ours(name):
    def git(*words, input=None):
        command = ["git", "-c", "core.quotePath=true", "-c", "user.name=A", "-c", "user.email=a@example.com", *words]
        return subprocess.run(command, input=input, text=True, check=True, capture_output=True).stdout

    git("init", "-q")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text(BASE))
    git("add", name)
    [added] = parse_diff(git("diff", "--cached"))
    assert "\\303" not in with_plain_paths(git("diff", "--cached"))
    git("commit", "-qm", "Add")
    git("mv", name, f"{name}x")
    Path(f"{name}x").write_text(text(BASE[1:]))
    [moved] = parse_diff(git("diff", "-M", "HEAD"))
    assert (added.path, moved.previous_path, moved.path) == (name, name, f"{name}x")
    assert parse_diff(format_diff([added, moved])) == [added, moved]
    git("reset", "-q", "--hard")
    git("apply", input=format_diff([moved]))
    assert Path(f"{name}x").read_text() == text(BASE[1:])
