import random
from itertools import count

import pytest

from mcr.sources.mining.blame import blame, source_diffs
from mcr.sources.mining.changes import BlamedPlace, Version
from mcr.sources.mining.history import GitHistory
from mcr.sources.mining.suspects import Suspect
from tests.mining.conftest import CART, LAST, MENDED, Repo

FIX = "Fix IndexError in last()"


def test_case_22_each_file_of_a_fix_is_blamed_on_its_own(repo, mined):
    wrong, right = "def rate():\n    return 19 / 10\n", "def rate():\n    return 19 / 100\n"
    first = repo.commit("Tax at home", {"home.py": wrong})
    second = repo.commit("Tax abroad", {"abroad.py": wrong})
    repo.commit("Fix the tax rate", {"home.py": right, "abroad.py": right})
    assert mined() == {first: ["home.py:2"], second: ["abroad.py:2"]}


@pytest.mark.parametrize(
    "layout",
    [
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("index = len", "index=len").replace("def last", "@cached\ndef last"),
        lambda text: "import os\n\n\n" + text,
    ],
    ids=["tabs", "crlf", "spaces", "shifted"],
)
def test_blame_sees_through_layout(repo, bug, mined, layout):
    repo.commit("Tidy", {"cart.py": layout(CART + LAST)})
    repo.commit(FIX, {"cart.py": layout(CART + MENDED)})
    assert mined() == {bug: ["cart.py:9"]}


def test_blame_sees_through_new_line_breaks(repo, bug, mined):
    wrapped = (CART + LAST).replace("len(items)", "len(\n        items\n    )")
    repo.commit("Wrap", {"cart.py": wrapped})
    repo.commit(FIX, {"cart.py": wrapped.replace("        items\n", "        items[1:]\n")})
    assert mined() == {bug: ["cart.py:9"]}


@pytest.mark.parametrize("name", ["src/basket.py", "a/my cart é.py", 'odd"name\t.py', "cart.pyw"])
def test_blame_follows_renames(repo, bug, mined, name):
    repo.commit("Move", {"cart.py": None, name: CART + LAST})
    repo.commit("Explain", {name: "# Carts\n" + CART + LAST})
    repo.commit(FIX, {name: "# Carts\n" + CART + MENDED})
    assert mined() == {bug: ["cart.py:9"]}


@pytest.mark.parametrize(
    "arranged", [lambda last: {"cart.py": CART, "lists.py": last}, lambda last: {"cart.py": last + CART}]
)
def test_blame_follows_moved_code(repo, bug, mined, arranged):
    repo.commit("Rearrange", arranged(LAST))
    repo.commit(FIX, arranged(MENDED))
    assert mined() == {bug: ["cart.py:9"]}


@pytest.mark.parametrize("listing", ["# reformatting\n{sha}\n", "\ufeff\r\n{sha}  # names\r\n\r\n" + "0" * 40])
@pytest.mark.parametrize("bare", [False, True])
def test_ignored_commits_are_passed_over(repo, bug, mined, listing, bare):
    renaming = repo.commit("House names", {"cart.py": (CART + LAST).replace("index", "position")})
    repo.commit(FIX, {"cart.py": (CART + MENDED).replace("index", "position")})
    repo.commit("List it", {".git-blame-ignore-revs": listing.format(sha=renaming)})
    if bare:
        repo.git("clone", "--bare", ".", "../shop.git")
        repo.path = repo.path.with_suffix(".git")
    assert mined() == {bug: ["cart.py:9"]}


def test_a_branch_that_holds_the_same_file_is_not_blamed(repo, bug, fix, mined):
    repo.git("checkout", "-b", "side", f"{bug}^")
    repo.commit("The same, on a branch", {"cart.py": CART + LAST})
    side = repo.commit("Drop it again", {"cart.py": CART})
    for first, second in ((fix, side), (side, fix)):
        merge = repo.git("commit-tree", f"{fix}^{{tree}}", "-p", first, "-p", second, "-m", "Merge")
        repo.git("checkout", "--detach", merge)
        assert mined("--controls", 0) == {bug: ["cart.py:9"]}


def test_a_file_that_is_not_utf8_is_blamed(repo, mined):
    bug = repo.commit("Newest item", {"list.py": b"# caf\xe9 \x0c\r x\n" + LAST.encode()})
    repo.commit(FIX, {"list.py": b"# caf\xe9 \x0c\r x\n" + MENDED.rstrip().encode()})
    assert mined() == {bug: ["list.py:5"]}


def test_a_commit_with_a_lost_file_is_named_and_the_rest_is_mined(repo, fix, mcr):
    broken = repo.commit("Fix the logo", {"logo.py": "LOGO = 1\n"})
    blob = repo.git("rev-parse", "HEAD:logo.py")
    repo.commit("Drop the logo", {"logo.py": None})
    (repo.path / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    done = mcr("mine", repo.path, "--model", "offline", "--json")
    assert done.json["funnel"] == {"unreadable": 1, "kept": 1}
    assert done.stderr.count(f"{broken[:12]} cannot be read") == 1


@pytest.mark.parametrize("seed", range(4))
def test_one_walk_agrees_with_git_blame_on_random_histories(tmp_path, seed):
    repo, chance, numbers = Repo(tmp_path / "random"), random.Random(seed), count()

    def edit(message):
        path = chance.choice(sorted(repo.path.glob("*.py")))
        lines = [line for line in path.read_text().splitlines(keepends=True) if line.startswith("line")]
        for _ in range(2):
            at = chance.randrange(len(lines) + 1)
            lines[at : at + chance.randrange(3)] = [f"line_{next(numbers)}\n" for _ in range(chance.randrange(4))]
        return repo.commit(message, {path.name: "".join(lines)})

    repo.commit("Start", {name: "".join(f"line_{next(numbers)}\n" for _ in range(25)) for name in ("a.py", "b.py")})
    for step in range(4):
        repo.git("checkout", "-b", f"side{step}")
        if step == 2:
            repo.git("mv", "a.py", "c.py")
        edit("Side"), edit("Side")
        repo.git("checkout", "main")
        edit("Main")
        repo.git("merge", "--no-ff", "--no-commit", f"side{step}", check=False)
        edit("Merge, with changes of its own")
    last = repo.commit("Ask about every line")

    suspects, expected = [], []
    for path in sorted(repo.path.glob("*.py")):
        version = Version(path.name, repo.git("rev-parse", f"HEAD:{path.name}"))
        for number, line in enumerate(repo.git("blame", "--root", "-lfns", path.name).splitlines(), 1):
            sha, old_path, old_number = line.split()[:3]
            suspects.append(Suspect(BlamedPlace(version, number), "", ""))
            expected.append((sha, old_path, int(old_number)))
    history = GitHistory(repo.path)
    found = sorted(line for line in blame(history, {last: suspects}, source_diffs(history, ["a.py"])) if line.is_author)
    assert [(line.commit, line.path, line.line) for line in found] == expected


def test_a_line_in_a_template_string_is_code_although_it_looks_like_a_comment(repo, mined):
    page = "export const links = `\n" + "<br>\n" * 50 + "{}\n`;\n"
    repo.commit("Start a page", {"page.js": page.format("")})
    bug = repo.commit("Link the shop", {"page.js": page.format("//shop.example/cart")})
    repo.commit("Fix the broken link", {"page.js": page.format("//shop.example/basket")})
    assert mined() == {bug: ["page.js:52"]}


def test_the_end_of_a_long_comment_is_no_code(repo, mined):
    page = "/*\n" + "words\n" * 90 + "{}\n" + "words\n" * 90 + "*/\nint a = 1;\n"
    repo.commit("Explain", {"page.c": page.format("a = 2;")})
    repo.commit("Fix the crash", {"page.c": page.format("a = 1;")})
    assert mined() == {}


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("a.py", 'words = text.split("a b")', 'words = text.split("a  b")'),
        ("a.go", "var gap = `a b`", "var gap = `ab`"),
        ("a.rb", 'puts "#{name}"', "puts '#{name}'"),
        ("a.lua", 'gap = "a b"', 'gap = "a  b"'),
    ],
)
def test_a_change_inside_a_string_is_no_layout(repo, mined, name, right, wrong):
    repo.commit("Part the words", {name: f"{right}\n"})
    bug = repo.commit("Tidy", {name: f"{wrong}\n"})
    repo.commit("Space it", {name: f"{wrong.replace(' ', '  ', 1)}\n"})
    repo.commit("Fix the wrong output", {name: f"{right}\n"})
    assert mined() == {bug: [f"{name}:1"]}
