"""Removal for good, held against every byte of the workspace."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from mcr.datasets.versions import open_dataset
from mcr.storage.workspace import Workspace
from tests.any_answer import any_answer
from tests.conftest import ROOT
from tests.github.made_up import heads
from tests.living.conftest import echoing, marked_pull, traces, word
from tests.test_docs import repository_with_a_bug

EVALUATE = ("evaluate", "--reviewer=openai/m", "--judge=openai/j", "--markdown", "--csv", "--parquet")


def signs(number, repo="acme/shop"):
    return [word(number), f"{repo}#{number}", f"{repo.replace('/', '__')}-{number}_", *heads(marked_pull(number, repo))]


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file() and "sqlite" not in path.name}


def test_a_pull_request_leaves_no_trace_and_the_others_lose_nothing(mcr, build, model_server, workspace):
    server = model_server(echoing)
    for number in range(1, 6):
        build(marked_pull(number), by="openai/a")
    Path("tool.py").write_text("def review(task):\n    raise ValueError(task.pr_title)\n")
    mcr("review", "--reviewer=python:tool:review", status=3)
    mcr("review", "--reviewer=openai/m", "--history=own")
    mcr(*EVALUATE, "--write-requests", workspace.root / "batch", status=3)
    mcr(*EVALUATE)
    mcr("review", "--reviewer=openai/other", "--write-requests=outside", status=3)
    mcr("judge", "--reviewer=openai/m@own")
    mcr("release", "first", "--reviewer=openai/m")
    (workspace.root / "notes.txt").write_text("Ask about acme/shop#1.")
    assert {path.parts[0] for path in traces(workspace.root, signs(1))} >= {
        *("copies", "crawled", "dataset", "filtered", "generated_results", "logs", "prompts", "releases", "report.html")
    }

    before = contents(workspace.root)
    plan = mcr("remove", "https://github.com/ACME/shop/pull/1", "--json").json
    assert (plan["removed"], plan["releases"], len(plan["versions"]), plan["untraced"]) == (False, ["first"], 5, {})
    assert contents(workspace.root) == before

    done = mcr("remove", "acme/shop#1", "--yes", "--batch-files=outside", "--json").json
    assert [Path(path).name for path in done["own_files"]] == ["notes.txt"]
    assert traces(workspace.root, signs(1)) == {Path("notes.txt")}
    assert not traces(Path("outside"), signs(1)) and traces(Path("outside"), signs(2))
    [verified] = mcr("verify", "--json").json["releases"]
    assert [(each["removal"], each["pull_requests"]) for each in verified["removals"]] == [(done["removal"], 1)]

    paid = server.count
    assert build(by="openai/a")["new_version"] is False
    assert mcr(*EVALUATE, "--json").json["ranked_prs"] == 4
    assert mcr("score", "--reviewer=openai/m@own", "--json").json["ranked_prs"] == 4
    mcr("check")
    assert server.count == paid
    assert traces(workspace.root, signs(1)) == {Path("notes.txt")}


def test_a_repository_stays_out_under_any_later_name(mcr, build, workspace):
    build(marked_pull(1), marked_pull(2))
    mcr("evaluate", "--reviewer=baseline:answer-key", "--judge=offline")
    mcr("release", "only-shop")
    build(marked_pull(3, "acme/shop-front"))
    mcr("remove", "acme/shop", "--yes")
    mcr("verify")
    build(marked_pull(1), marked_pull(4), as_repo="new/name")
    assert list(open_dataset(workspace).manifest.pulls) == ["acme/shop-front#3"]
    assert not traces(workspace.root, [*signs(1), *signs(2), word(4), "new/name", 'acme/shop"'])


def test_an_interrupted_removal_is_finished_by_the_same_command(mcr, build, workspace, monkeypatch):
    build(marked_pull(1), marked_pull(2))
    with monkeypatch.context() as patched:
        patched.setattr("mcr.evaluation.removal.stage.withdraw", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        mcr("remove", "acme/shop#1", "--yes", status=3)
    mcr("remove", "acme/shop#1", "--yes")
    assert not traces(workspace.root, signs(1))
    assert len(workspace.removals_file.read_text().splitlines()) == 1


def test_prefect_forgets_it_too(mcr, build, workspace):
    build(marked_pull(1), marked_pull(12))
    workspace.prefect.mkdir()
    with closing(sqlite3.connect(workspace.prefect / "prefect.db")) as database, database:
        database.execute("CREATE TABLE artifact (data)")
        database.executemany("INSERT INTO artifact VALUES (?)", [(f"acme/shop#{n}: {word(n)}",) for n in (1, 12)])
    mcr("remove", "acme/shop#1", "--yes")
    assert not traces(workspace.root, [word(1)])
    assert traces(workspace.prefect, [word(12)])


def test_a_mistaken_name_removes_nothing(mcr, build, workspace):
    assert "is no workspace" in mcr("remove", "acme/shop", status=2).stderr
    build(marked_pull(1))
    assert "OWNER/NAME#NUMBER" in mcr("remove", "shop", "--yes", status=2).stderr
    assert "holds no such pull request" in mcr("remove", "acme/shop#10", "--yes").stdout
    assert list(open_dataset(workspace).manifest.pulls) == ["acme/shop#1"]


def test_a_mined_commit_or_repository_is_not_mined_again(mcr, model_server, monkeypatch, tmp_path):
    server, work = model_server(any_answer), tmp_path / "work"
    Path("cart").mkdir()
    monkeypatch.chdir("cart")
    repository_with_a_bug(Path())
    mine = ("mine", ".", "--model=openai/m", f"--dir={work}")
    mcr(*mine)
    [bug] = [row for row in open_dataset(Workspace(work)).rows() if row.ground_truth.defects]
    mcr("remove", bug.pr, "--yes", f"--dir={work}")
    mcr(*mine)
    assert server.count == 1 and not traces(work, [bug.head_sha, "len(items) - 1", "A made-up answer"])
    mcr("remove", "cart", "--yes", f"--dir={work}")
    assert "for good" in mcr(*mine, status=2).stderr


def test_a_workspace_of_the_first_release_loses_its_untraced_replies_and_no_score(mcr, workspace):
    shutil.copytree(ROOT / "tests" / "released" / "format-1", workspace.root)
    gone = next(open_dataset(workspace).rows())
    done = mcr("remove", gone.pr, "--yes", "--json").json
    assert (done["untraced"], done["records"]["annotations"]) == ({"replies": 16}, 1)
    assert not traces(workspace.root, [gone.pr, gone.task_id, gone.head_sha, gone.ground_truth.defects[0].defect_id])
    assert [(run["tasks"], run["unscored"]) for run in mcr("score", "--json").json["runs"]] == [(2, 0), (2, 0)]


def test_no_run_or_release_goes_on_naming_a_case_however_it_was_spelt(mcr, build, workspace):
    build(marked_pull(1), marked_pull(2))
    url, cases = "https://github.com/acme/shop/pull/1", ("--task=acme__shop-1_round1", "--task=acme__shop-2_round1")
    mcr("evaluate", "--reviewer=baseline:answer-key", "--judge=offline", f"--pr={url}", "--pr=2")
    mcr("evaluate", "--reviewer=baseline:silent", *cases)
    mcr("evaluate", "--reviewer=baseline:parrot", "--pr=acme/shop#1")
    mcr("release", "cases")
    (notes := workspace.datasets / "built" / "1" / "notes.txt").write_text("Mine.")
    mcr("remove", "acme/shop#1", "--yes")
    assert not traces(workspace.root, [*signs(1), url]) and notes.exists()
    assert mcr("verify", "--json").json["releases"][0]["figures"]["baseline:answer-key"] == 1
