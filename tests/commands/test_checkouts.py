import shutil
import subprocess
import sys

import pytest

from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import publish
from mcr.errors import McrError
from mcr.evaluation.checkouts.context import code_context
from mcr.evaluation.checkouts.source import CodeSource, CodeUnavailable
from mcr.programs.git import git
from mcr.settings import Settings
from tests.builders import dataset_of
from tests.commands.repositories import FIXED, HEAD, commit, make_history


def source_of(history, workspace, **settings):
    return CodeSource.of(Settings(**settings), dataset_of(workspace, [history.row]))


def objects(repository, *arguments):
    return {line.split()[0] for line in git(repository, *arguments).splitlines()}


@pytest.mark.parametrize("packed", [False, True])
def test_case_21_no_object_of_the_later_fix_is_in_the_checkout(tmp_path, packed):
    history = make_history(tmp_path / "origin")
    git(history.path, "tag", "-a", "v2", "-m", "FROM-THE-FUTURE")
    git(history.path, "branch", "hotfix")
    git(history.path, "notes", "add", "-m", "FROM-THE-FUTURE", history.head)
    git(history.path, "replace", history.head, history.fix)
    git(history.path, "remote", "add", "origin", str(tmp_path / "FROM-THE-FUTURE"))
    commit(history.path, "Only in the reflog", {"app.py": "FROM-THE-FUTURE"})
    git(history.path, "reset", "--hard", history.base)
    if packed:
        git(history.path, "repack", "-adb")
    checkout = CodeSource({"": history.path}).checkout(history.task, folder := tmp_path / "checkout")

    allowed = objects(history.path, "rev-list", "--objects", f"{history.base}^{{tree}}", f"{history.head}^{{tree}}")
    assert objects(folder, "cat-file", "--batch-all-objects", "--batch-check") == allowed | {
        checkout.base,
        checkout.head,
    }
    assert git(folder, "rev-list", "--all", "--reflog", "--topo-order").split() == [checkout.head, checkout.base]
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        assert not any(secret.encode() in file.read_bytes() for secret in ("FUTURE", history.fix, str(history.path)))
    shutil.rmtree(history.path)
    assert git(folder, "diff", f"{checkout.base}...{checkout.head}") == history.row.cumulative_diff
    assert (git(folder, "fsck", "--full"), git(folder, "status", "--short")) == ("", "")
    assert (folder / "app.py").read_text() == HEAD


def test_a_root_commit_has_an_empty_base(history, tmp_path):
    task = history.task.replace(base_sha=None, head_sha=history.base)
    checkout = CodeSource({"": history.path}).checkout(task, tmp_path / "checkout")
    assert git(checkout.folder, "ls-tree", checkout.base) == ""
    assert (checkout.folder / "shop" / "cart.py").exists()


def test_a_base_branch_that_moved_on_gives_the_merge_base(tmp_path):
    history = make_history(tmp_path / "origin")
    git(history.path, "checkout", "--quiet", history.base)
    tip = commit(history.path, "Later", {"later.py": "later"})
    checkout = CodeSource({"": history.path}).checkout(history.task.replace(base_sha=tip), tmp_path / "checkout")
    assert git(checkout.folder, "diff", "--name-only", checkout.base, checkout.head) == "app.py\n"


@pytest.mark.parametrize("sha", ["1" * 40, "HEAD", "--all"])
def test_a_commit_that_is_not_there_is_refused(history, tmp_path, sha):
    with pytest.raises(CodeUnavailable, match=sha[:12]):
        CodeSource({"": history.path}).checkout(history.task.replace(head_sha=sha), tmp_path / "checkout")


def test_a_mirror_is_cloned_once_and_fetches_a_head_that_is_on_no_branch(tmp_path, workspace, monkeypatch):
    (tmp_path / "config").write_text("[safe]\nbareRepository = explicit\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    history = make_history(tmp_path / "host" / "acme" / "shop")
    source = source_of(history, workspace, clone=True, clone_url=(tmp_path / "host").as_uri())
    assert source.checkout(history.task, tmp_path / "first")
    pushed = commit(history.path, "A pull request", {"new.py": "new"})
    git(history.path, "update-ref", "refs/pull/2/head", pushed)
    git(history.path, "reset", "--hard", history.fix)
    assert source.checkout(history.task.replace(head_sha=pushed), tmp_path / "second")
    shutil.rmtree(history.path)
    assert (source.checkout(history.task.replace(head_sha=pushed), tmp_path / "third").folder / "new.py").exists()
    with pytest.raises(CodeUnavailable, match="git clone"):
        source.repository("acme/missing")
    assert source.repository("../..") is None


def test_local_repositories_are_found_by_name_and_checked_at_once(history, workspace, tmp_path):
    source = source_of(history, workspace, local_repo=f"Acme/Shop={history.path}")
    assert (source.repository("acme/shop"), source.repository("acme/other")) == (history.path, None)
    with pytest.raises(McrError, match=r"--local-repo .*not a usable git repository"):
        source_of(history, workspace, local_repo=str(tmp_path / "nowhere"))


def test_a_mined_dataset_remembers_its_repository(history, workspace):
    made = Provenance(origin="mined", details={"repository": str(history.path)})
    assert CodeSource.of(Settings(), publish(workspace, "shop", [history.row], made)).repository(None) == history.path
    moved = publish(workspace, "moved", [history.row], made.replace(details={"repository": "gone"}))
    with pytest.raises(McrError, match="--local-repo"):
        CodeSource.of(Settings(), moved)


def test_git_ignores_the_users_config_hooks_and_variables(tmp_path, monkeypatch):
    history = make_history(tmp_path / "origin")
    (tmp_path / ".gitconfig").write_text("[diff]\ncontext = 0\n[commit]\ngpgsign = true\n")
    hook = history.path / ".git" / "hooks" / "pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "nowhere"))
    (history.path / "raw.txt").write_bytes(b"caf\xff\r\n")
    commit(history.path, "Bytes", {})
    assert git(history.path, "diff", history.base, history.head) == history.row.cumulative_diff
    assert git(history.path, "show", "HEAD:raw.txt") == "caf\ufffd\r\n"
    with pytest.raises(McrError, match="no-such-branch"):
        git(history.path, "log", "no-such-branch")


def test_a_git_that_is_too_old_is_refused(tmp_path):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.30.2\n")
    (tmp_path / "git").chmod(0o755)
    script = "from mcr.programs.git import git; git('.', 'status')"
    done = subprocess.run([sys.executable, "-c", script], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert "git 2.32 or later" in done.stderr


def test_a_repositorys_own_config_does_not_change_a_diff(tmp_path):
    history = make_history(tmp_path / "origin")
    (tmp_path / "order").write_text("late.py\n")
    expected = git(history.path, "diff", history.base, history.fix)
    settings = {"color.diff": "always", "diff.context": "0", "diff.suppressBlankEmpty": "true", "core.abbrev": "20"}
    for name, value in (settings | {"diff.orderFile": tmp_path / "order"}).items():
        git(history.path, "config", name, value)
    assert git(history.path, "diff", history.base, history.fix) == expected


def test_the_end_of_a_shallow_clone_is_not_taken_for_a_root_commit(history, tmp_path):
    git(tmp_path, "clone", "--quiet", "--depth=2", history.path.as_uri(), "shallow")
    with pytest.raises(CodeUnavailable, match=f"lacks commit {history.base[:12]}"):
        CodeSource({"": tmp_path / "shallow"}).checkout(history.task.replace(base_sha=None), tmp_path / "checkout")


def test_a_partial_clone_is_not_made_to_fetch(tmp_path):
    history = make_history(tmp_path / "origin")
    git(history.path, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--quiet", "--bare", "--filter=blob:none", history.path.as_uri(), "part")
    source, before = CodeSource({"": tmp_path / "part"}), set((tmp_path / "part").rglob("*"))
    with pytest.raises(CodeUnavailable, match="partial clone"):
        code_context(source, history.task, 10_000, "bytes")
    with pytest.raises(CodeUnavailable, match="partial clone"):
        source.checkout(history.task, tmp_path / "checkout")
    assert set((tmp_path / "part").rglob("*")) == before


def test_a_checkout_has_every_file_whatever_the_attributes_say(tmp_path):
    history = make_history(tmp_path / "origin")
    (history.path / "link.py").symlink_to("app.py")
    (history.path / "inner").mkdir()
    git(history.path, "update-index", "--add", "--cacheinfo", f"160000,{history.base},inner")
    head = commit(history.path, "More", {".gitattributes": "*.py export-ignore filter=lfs\n"})
    git(history.path, "config", "filter.lfs.smudge", "echo SMUDGED")
    git(history.path, "worktree", "add", "--detach", tmp_path / "linked")
    source = CodeSource({"": tmp_path / "linked" / "shop"})
    folder = source.checkout(history.task.replace(head_sha=head), tmp_path / "checkout").folder
    assert (folder / "link.py").is_symlink() and (folder / "link.py").read_text() == FIXED
    assert not list((folder / "inner").iterdir())


def test_a_clone_obeys_the_users_limit_on_protocols(history, workspace, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "ssh")
    with pytest.raises(CodeUnavailable, match="not allowed"):
        source_of(history, workspace, clone=True, clone_url=history.path.parents[1].as_uri()).repository("acme/shop")
