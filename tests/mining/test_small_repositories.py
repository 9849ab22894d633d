"""Histories as a script makes them: a few commits, all in one second. Each step is a message and the new files."""

import pytest

from mcr.datasets.versions import open_dataset
from tests.mining.conftest import CART, LAST, MENDED, Repo

MEAN = "def mean(values):\n    return sum(values) / len(values)\n"
GUARDED = MEAN.replace(":\n", ":\n    if not values:\n        return 0\n")
PARITY = 'def parity(n):\n    return "even" if n % 2 == 1 else "odd"\n'
EARLY_RETURN = CART.replace("    return", "        return")
LOOKUP = "function price(shop, name) {\n  const item = shop.at(name);\n  return item.price;\n}\n"
FOUND = LOOKUP.replace("at(", "find(")
LONG = "the newest item on the basket page of the shop"


def two_spaces(text):
    return text.replace("    ", "  ")


# A star marks each commit that brings in a bug.
HISTORIES = {
    "root commit": [("*Start", LAST), ("fix: off by one", MENDED)],
    "issue alone": [("Start", CART), ("*Last", CART + LAST), ("Fixes #12", CART + MENDED)],
    "tokens dropped": [("Start", MENDED), ("*Shorter", LAST), ("Fix last", MENDED)],
    "stub filled": [("Start", "def last(items):\n    pass\n"), ("*Fill in", LAST), ("Fix last", MENDED)],
    "between strings": [("*Start", PARITY), ("Fix parity", PARITY.replace("== 1", "== 0"))],
    "in an f-string": [("*Start", 'say(f"you owe {a - b}")\n'), ("Fix the sum", 'say(f"you owe {a + b}")\n')],
    "guard": [("*Start", MEAN), ("Fix crash in mean", GUARDED)],
    "guard, older signature": [
        ("Start", "def mean(values):\n    return 0\n"),
        ("*Compute it", MEAN),
        ("Add a length check, fixes #3", GUARDED),
    ],
    "guard after the cause": [
        ("Start", {"a.js": LOOKUP}),
        ("*Search", {"a.js": FOUND}),
        ("Guard against unknown names", {"a.js": FOUND.replace("  return", "  if (!item) return 0;\n  return")}),
    ],
    "guard put back": [("Start", GUARDED), ("*Shorter", MEAN), ("Fix crash", GUARDED.replace("0", "None"))],
    "guard in a second file": [
        ("*Last", LAST),
        ("*Mean", {"b.py": MEAN}),
        ("Fix two crashes", {"a.py": MENDED, "b.py": GUARDED}),
    ],
    "indented from the start": [("*Start", EARLY_RETURN), ("Fix the indentation of return", CART)],
    "indented later": [("Start", CART), ("*Tidy", EARLY_RETURN), ("Fix total", CART)],
    "indented, then reformatted": [
        ("Start", CART),
        ("*Tidy", EARLY_RETURN),
        ("Two spaces", two_spaces(EARLY_RETURN)),
        ("Fix total", two_spaces(CART)),
    ],
    "indentation as layout": [("Start", CART + EARLY_RETURN), ("Fix it", two_spaces(CART + EARLY_RETURN))],
    "indentation in braces": [("Start", {"a.js": LOOKUP}), ("Fix it", {"a.js": LOOKUP.replace("  ret", "    ret")})],
    "other quotes": [
        ("*Start", "size = sizes['a'] - 1\n"),
        ("Run the formatter", 'size = sizes["a"] - 1\n'),
        ("Fix size", 'size = sizes["a"] + 1\n'),
    ],
    "renamed variable": [
        ("*Start", LAST),
        ("Rename items to rows", LAST.replace("items", "rows")),
        ("Fix last", MENDED.replace("items", "rows")),
    ],
    "bug in a rename": [
        ("Start", MENDED),
        ("*Rename items to rows", LAST.replace("items", "rows")),
        ("Fix last", MENDED.replace("items", "rows")),
    ],
    "revert by hand": [("Start", MENDED), ("*Simplify last", LAST), ('Revert "Simplify last"', MENDED)],
    "fix with a test": [("*Start", LAST), ("Fix last and add a test", {"a.py": MENDED, "test_a.py": "assert 1\n"})],
    "fix names its cause": [("Start", MENDED), ("*Tidy", LAST), ("Fix last, broken by the refactoring", MENDED)],
    "fix repeats the subject": [(f"*Fix {LONG}", LAST), (f"Fix {LONG}", MENDED)],
    "fix echoes the subject": [(f"*Show {LONG}", LAST), (f"Fix {LONG}", MENDED)],
    "no fix": [("Start", CART), ("Last", CART + LAST)],
}


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "shop", seconds_apart=0)


@pytest.mark.parametrize("name", HISTORIES)
def test_the_introducing_commits_are_found_and_the_dataset_passes_its_check(repo, mined, mcr, name):
    bugs = set()
    for message, files in HISTORIES[name]:
        sha = repo.commit(message.lstrip("*"), files if isinstance(files, dict) else {"a.py": files})
        if message.startswith("*"):
            bugs.add(sha)
    assert set(mined()) == bugs
    if bugs:
        assert mcr("check", "--json").json["problems"] == []


def test_a_control_may_be_the_first_commit_but_never_one_that_rewrote_a_faulty_line(repo, mined, workspace):
    first = repo.commit("Start", {"cart.py": CART})
    repo.commit("Last", {"a.py": LAST})
    repo.commit("Two spaces", {"a.py": two_spaces(LAST)})
    repo.commit("Fix last", {"a.py": two_spaces(MENDED)})
    mined("--controls", 5)
    assert [row.head_sha for row in open_dataset(workspace).rows() if row.ground_truth.control] == [first]


def test_years_in_which_nothing_happened_do_not_clear_a_commit(tmp_path, mcr):
    repo = Repo(tmp_path / "slow", seconds_apart=100_000_000)
    repo.commit("Start", {"a.py": LAST})
    repo.commit("Fix last", {"a.py": MENDED})
    assert mcr("mine", repo.path, "--model", "offline", "--json").json["defects"] == 1
