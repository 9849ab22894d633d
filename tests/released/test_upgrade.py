"""An upgrade never bills. `every-role` was written by release 860c2aa, from two pull requests of the sample."""

import json
import shutil
from pathlib import Path

import pytest

from mcr.prompts import template_hash
from mcr.records.listed_fields import hash_task
from mcr.records.tasks import DatasetRow, Task
from tests.any_answer import any_answer
from tests.builders import row
from tests.conftest import ROOT, write_approved

STORED = Path(__file__).parent / "every-role"
THEN = {run["reviewer"]: run for run in json.loads((STORED / "workspace" / "scores.json").read_text())["runs"]}
REVIEWERS = [f"--reviewer={name}" for name in THEN]
FIGURES = ("tp", "fp", "fn", "precision", "recall", "f1", "tasks", "unscored", "failed")
# No server answers at the stored address, and every call that is needed shows as a request in this folder.
BY_FILES = ("--write-requests", "requests", "--read-answers", "answers")


@pytest.fixture(autouse=True)
def upgraded(workspace, monkeypatch):
    shutil.copytree(STORED / "workspace", workspace.root)
    shutil.copy(STORED / "canned.jsonl", ".")
    write_approved((STORED / "mcr.toml").read_text())
    Path("answers").mkdir()
    for repository in ("made-up__orders", "made-up__reports"):
        shutil.copytree(ROOT / "dataset" / "sample" / "pulls" / repository, Path("saved", repository))
    for module in ("reviewers.task_prompt", "judges.model"):
        monkeypatch.setattr(f"mcr.evaluation.{module}.template_hash", lambda name: f"reworded {template_hash(name)}")


def requests():
    return [json.loads(line) for path in Path("requests").glob("*.jsonl") for line in path.read_text().splitlines()]


def answered(mcr, *command):
    """The number of calls that the command needs."""
    count = 0
    while (status := mcr(*command, *BY_FILES, status=None).status) == 3:
        rows = [{"custom_id": each["custom_id"], "content": any_answer(each["body"])} for each in requests()]
        assert rows
        count += len(rows)
        Path("answers", f"{rows[0]['custom_id']}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert status == 0
    return count


def figures(runs):
    return {run["reviewer"]: [run[name] for name in FIGURES] for run in runs}


def test_build_and_evaluate_make_no_call_and_change_no_figure(mcr, workspace):
    assert mcr("build", "--from", "saved", "--annotator", "openai/m", *BY_FILES) and not requests()
    for _ in range(2):
        now = mcr("evaluate", *REVIEWERS, "--judge", "openai/j", "--json", *BY_FILES).json
        assert not requests() and now["stages"]["review"]["spend"]["stages"] == []
        assert figures(now["runs"]) == figures(THEN.values())
    assert figures(mcr("score", "--json").json["runs"]) == figures(THEN.values())
    assert not (workspace.root / "logs").exists()  # The command was not started.


def test_a_new_field_of_a_task_changes_no_address():
    task = row().task()
    assert hash_task(task.replace(history="own")) == hash_task(task) != hash_task(task.replace(pr_title="Another"))
    assert "history" in Task.model_fields and "history" not in DatasetRow.model_json_schema()["properties"]


def test_new_reviews_under_a_changed_prompt_wait_for_redo(mcr):
    refusal = mcr("review", "--reviewer", "strict", "--repeats", 2, *BY_FILES, status=2).stderr
    assert "--redo" in refusal and "model calls" in refusal and "is now" not in refusal and not requests()
    assert figures(mcr("score", "--json").json["runs"]) == figures(THEN.values())
    assert answered(mcr, "review", "--reviewer", "strict", "--repeats", 2, "--redo") >= 4
    assert answered(mcr, "review", "--reviewer", "strict", "--repeats", 2, "--redo") == 0
    now = figures(mcr("score", "--json", status=None).json["runs"])
    assert now["strict@v1"] == figures(THEN.values())["strict"] and "strict" in now


def test_new_verdicts_under_a_changed_prompt_wait_for_redo(mcr):
    mcr("review", "--reviewer", "baseline:parrot")
    refusal = mcr("judge", *BY_FILES, status=2).stderr
    assert "--redo" in refusal and "openai/j" in refusal and not requests()
    assert answered(mcr, "judge", "--redo") > 0
    assert answered(mcr, "judge") == 0
    assert figures(mcr("score", "--json", "--judge", "openai/j@v1", *REVIEWERS).json["runs"]) == figures(THEN.values())


def test_evaluate_finds_a_judges_changed_prompt_before_it_pays_for_reviews(mcr):
    command = "evaluate", "--reviewer", "openai/new", "--judge", "openai/j"
    assert "The judge openai/j" in mcr(*command, *BY_FILES, status=2).stderr
    assert not requests() and figures(mcr("score", "--json").json["runs"]) == figures(THEN.values())
    assert answered(mcr, *command, "--redo") >= 4


def test_a_renamed_run_is_not_paid_for_again_under_its_first_name(mcr):
    mcr("runs", "rename", "strict", "kept")
    assert answered(mcr, "evaluate", "--reviewer", "strict", "--judge", "openai/j") == 0
    now = figures(mcr("score", "--json").json["runs"])
    assert now["kept"] == now["strict"] == figures(THEN.values())["strict"]


def test_changed_instructions_are_a_new_version_and_need_no_redo(mcr):
    write_approved((STORED / "mcr.toml").read_text().replace("only bugs", "only typos"))
    assert answered(mcr, "review", "--reviewer", "strict") == 4


def test_with_the_store_lost_the_responses_are_the_last_copy(mcr, workspace):
    (workspace.root / "store.sqlite").unlink()
    before = workspace.responses_file("openai/m", "java").read_text()
    assert "last copy" in mcr("check", status=1).stdout
    assert "last copy" in mcr("review", "--reviewer", "openai/m", "--limit", 1, *BY_FILES, status=2).stderr
    assert workspace.responses_file("openai/m", "java").read_text() == before


@pytest.mark.parametrize("loss", ["deleted", "cut to nothing", "deleted, and then written to"])
def test_once_upgraded_a_lost_store_costs_no_label_review_or_verdict(mcr, workspace, loss):
    build, evaluate = ("build", "--from=saved", "--annotator=openai/m"), ("evaluate", *REVIEWERS, "--judge=openai/j")
    assert answered(mcr, *build) == 0
    for path in workspace.root.glob("store.sqlite*"):
        path.unlink()
    if loss == "cut to nothing":
        (workspace.root / "store.sqlite").touch()
    elif loss != "deleted":
        mcr("crawl", "--from=saved")
    assert "last copy" in mcr("check", status=1).stdout
    assert answered(mcr, *build) == answered(mcr, *evaluate) == 0
    assert figures(mcr("score", "--json").json["runs"]) == figures(THEN.values())
    mcr("check")
