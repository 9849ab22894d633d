"""What git allows in a repository, and users have in theirs."""

import os
import shutil

import pytest

from mcr.datasets.versions import open_dataset
from tests.conftest import run_mcr
from tests.mining.conftest import CART, LAST, MENDED

FIX = "Fix IndexError in last()"
SHOP = (
    "class Shop:\n    def total(self):\n" + "".join(f"        a{n} = {n}\n\n" for n in range(5)) + "        return 1\n"
)


def summary(mcr, path):
    return mcr("mine", path, "--model", "offline", "--dataset", "shop", "--json").json


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".gitattributes", "*.py diff=python\n"),
        (".gitattributes", "*.py binary\n"),
        (".git/info/attributes", "*.py -diff\n"),
        (".git/info/grafts", "{bug}\n"),
        (".git/config", "[diff]\nsuppressBlankEmpty = true\n"),
        (".git/config", "[core]\nbigFileThreshold = 1\n"),
    ],
)
def test_a_repositorys_settings_do_not_change_the_dataset(repo, mcr, file, text):
    repo.commit("Shop", {"shop.py": SHOP})
    bug = repo.commit("Count", {"shop.py": SHOP.replace("return 1", "return a1 - a2")})
    repo.commit("Fix the total", {"shop.py": SHOP.replace("return 1", "return a1 + a2")})
    assert summary(mcr, repo.path)["dataset"] == "shop@1"
    (repo.path / file).parent.mkdir(exist_ok=True)
    with (repo.path / file).open("a") as settings:
        settings.write(text.format(bug=bug))
    repo.commit("Settings")
    assert summary(mcr, repo.path)["dataset"] == "shop@1"


def test_a_worktree_and_a_clone_that_borrows_its_objects_are_mined(repo, fix, mcr):
    repo.git("worktree", "add", "--detach", "../linked")
    repo.git("clone", "--shared", ".", "../shared: é")
    repo.git("reset", "--hard", "HEAD^")
    assert [summary(mcr, path)["dataset"] for path in ("linked", "shared: é")] == ["shop@1", "shop@1"]


def test_a_sha256_repository_is_mined_and_checked_out(repo, mined):
    shutil.rmtree(repo.path / ".git")
    repo.git("init", "--object-format=sha256")
    bug = repo.commit("Start", {"cart.py": CART + LAST})
    repo.commit(FIX, {"cart.py": CART + MENDED})
    assert mined() == {bug: ["cart.py:9"]} and len(bug) == 64
    command = """command:git grep -q index $RB_HEAD && echo '{"findings": []}' > $RB_OUT"""
    [run] = run_mcr("evaluate", "--reviewer", command, "--judge", "offline", "--json").json["runs"]
    assert (run["tasks"], run["failed"], run["unscored"]) == (1, 0, 0)


@pytest.mark.parametrize("kind", ["submodule", "link", "lfs"])
def test_a_pointer_is_not_source(repo, mcr, kind):
    for message, digit in (("Draw", "1"), ("Fix crash in drawing", "2")):
        if kind == "submodule":
            (repo.path / "three.js").mkdir(exist_ok=True)
            repo.git("update-index", "--add", "--cacheinfo", f"160000,{digit * len(repo.head)},three.js")
        elif kind == "link":
            (repo.path / "three.js").unlink(missing_ok=True)
            (repo.path / "three.js").symlink_to(f"three-{digit}.js")
        else:
            pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digit * 64}\nsize 9\n"
            (repo.path / "logo.png").write_text(pointer)
        repo.commit(message)
    assert summary(mcr, repo.path)["funnel"] == {"no_source_changed": 1, "kept": 0}


@pytest.mark.parametrize(
    ("files", "is_source"),
    [
        ({".gitattributes": "* linguist-vendored\n*.py linguist-vendored=false\n"}, True),
        ({".gitattributes": "my*/** linguist-generated\n*.py -linguist-generated\n"}, True),
        ({".gitattributes": "/*.py linguist-generated\n"}, True),
        ({".gitattributes": b"# caf\xe9\n"}, True),
        ({".gitattributes": '"my api/*" linguist-generated\n'}, False),
        ({"my api/.gitattributes": "*.py linguist-generated=true\r\n"}, False),
    ],
)
def test_attributes_mean_what_they_do_to_git(repo, mined, files, is_source):
    bug = repo.commit("More", {"my api/list.py": LAST})
    repo.commit(FIX, {"my api/list.py": MENDED})
    repo.commit("Attributes", files)
    assert (bug in mined()) == is_source


def test_a_comment_in_the_ignore_file_need_not_be_utf8(repo, bug, fix, mined):
    repo.commit("List", {".git-blame-ignore-revs": b"# Ren\xe9's reformatting\n"})
    assert bug in mined()


@pytest.mark.parametrize(
    ("time", "rest", "title"),
    [
        (1_700_000_000_000, b"\nIn milliseconds\n", "In milliseconds"),
        (1_700_000_000, b"encoding ISO-8859-1\n\nCaf\xe9\n", "Café"),
        (1_700_000_000, b"\nCaf\xe9\n\ncommit 1234567\n", "Caf\ufffd"),
        (1_700_000_000, b"\n", ""),
    ],
)
def test_odd_commits_are_read(repo, bug, mined, workspace, tmp_path, time, rest, title):
    tree, parent = repo.git("rev-parse", "HEAD^{tree}", "HEAD^").split()
    who = f"A <a@example.com> {time} +0000"
    (tmp_path / "raw").write_bytes(f"tree {tree}\nparent {parent}\nauthor {who}\ncommitter {who}\n".encode() + rest)
    repo.git("reset", "--soft", repo.git("hash-object", "-w", "-t", "commit", "--literally", tmp_path / "raw"))
    repo.commit(FIX, {"cart.py": CART + MENDED})
    mined("--controls", 0)
    assert [row.pr_title for row in open_dataset(workspace).rows()] == [title]


@pytest.mark.parametrize("name", ["my cart é.py", os.fsdecode(b"caf\xe9.py")])
def test_a_bug_in_a_file_with_an_odd_name_is_kept(repo, mined, name):
    try:
        bug = repo.commit("More", {name: LAST})
    except OSError:
        pytest.skip("the file system refuses the name")
    repo.commit(FIX, {name: MENDED})
    assert mined() == {bug: [f"{os.fsencode(name).decode(errors='replace')}:4"]}
