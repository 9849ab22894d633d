import asyncio
import json
from pathlib import Path

import pytest

import mcr as api
from mcr.evaluation.reviewers import build_reviewers
from mcr.evaluation.reviewers.function import with_functions
from mcr.evaluation.reviewers.stage import review_tasks
from mcr.flows.pipelines.calling import with_calls
from tests.builders import dataset_of, defect, row

BOT = """
import os
import mcr

async def review(task):
    assert not os.path.exists("mcr-work/dataset/py.jsonl")
    if task.pr_number == 2:
        raise KeyError("no luck")
    return [mcr.Finding(title=open("prompt.txt").read(), rule="R1", severity="high", confidence=0.75)]
"""


@pytest.fixture
def dataset(workspace):
    return dataset_of(workspace, [row(pr, defects=[defect(1, "The total is wrong")]) for pr in (1, 2)])


def reviewed(reviewers, **given):
    settings = with_functions(api.Settings(**given), reviewers)
    return {run.reviewer: run for run in with_calls(settings, review_tasks).runs}


def test_a_named_function_runs_in_the_sandbox(dataset, workspace, mcr):
    Path("bot.py").write_text(BOT)
    Path("prompt.txt").write_text("The total is wrong")
    done = mcr("review", "--reviewer", "python:bot:review", status=3)
    assert "acme__shop-2_round1" in done.stderr and "KeyError: 'no luck'" in done.stderr
    first = workspace.responses_file("python:bot:review", "py").read_text().splitlines()[0]
    [found] = json.loads(first)["generated_results"]["defects"]
    assert [found[name] for name in ("title", "rule", "severity", "confidence")] == [
        "The total is wrong",
        "R1",
        "high",
        0.75,
    ]


@pytest.mark.parametrize(
    ("target", "message"),
    [("bot", "names no function"), ("absent:review", "no module 'absent'"), ("bot:reveiw", "did you mean 'review'")],
)
def test_a_mistyped_function_is_refused_without_running_its_module(dataset, mcr, target, message):
    Path("bot.py").write_text(f"open('ran', 'w')\n{BOT}")
    assert message in mcr("review", "--reviewer", f"python:{target}", status=2).stderr
    assert not Path("ran").exists()


def test_functions_of_every_kind_are_repeated_and_resumed(dataset):
    calls = []

    def plain(task):
        calls.append(task.task_id)
        with open("seen.txt", "a") as file:  # noqa: PTH123
            print(task.task_id, file=file)
        return [api.Finding(title="a")]

    async def awaited(task):
        await asyncio.sleep(0)
        return [{"title": "a"}]

    def generated(task):
        yield api.Finding(title="a")

    for _ in range(2):
        runs = reviewed([plain, awaited, generated], repeats=2)
        assert {name: run.findings for name, run in runs.items()} == {"plain": 4, "awaited": 4, "generated": 4}
    assert len(calls) == 4


def test_an_exception_is_unscored_until_it_recurs_while_other_tasks_are_answered(dataset, caplog):
    def down(task):
        raise ConnectionError("no service")

    def buggy(task):
        return [] if task.pr_number == 1 else 1 / 0

    for _ in range(3):
        runs = reviewed({"down": down, "buggy": buggy, "wordy": lambda task: "Looks good"})
    assert {name: (run.failed, run.unscored) for name, run in runs.items()} == {
        "down": (0, 2),
        "buggy": (1, 0),
        "wordy": (2, 0),
    }
    assert "buggy gave no review of acme__shop-2_round1: it raised ZeroDivisionError" in caplog.text


def test_an_edit_of_a_function_or_of_what_it_uses_is_a_new_version(dataset):
    source = "WORDS = ['a']\ndef helper(): return 1\ndef bot(task): return [helper(), WORDS, open('prompt.txt'), 2]\n"

    def version(text=source):
        exec(text, names := {})
        return build_reviewers(with_functions(api.Settings(), names["bot"]), dataset)[0][1].identity.fingerprint

    Path("prompt.txt").write_text("one")
    versions = [version(), *(version(source.replace(old, "3")) for old in ("'a'", "1", "2"))]
    assert version(f"unrelated = 1\n{source}") == versions[0]
    Path("prompt.txt").write_text("two")
    assert len({*versions, version()}) == 5


def test_a_function_needs_a_name_of_its_own():
    with pytest.raises(api.McrError, match="a lambda has no name"):
        with_functions(api.Settings(), lambda task: [])
    with pytest.raises(api.McrError, match="built-in"):
        with_functions(api.Settings(), {"baseline:parrot": lambda task: []})


def test_evaluate_scores_a_function_under_its_name(dataset):
    async def sharp(task):
        return [api.Finding(title="The total is wrong")]

    [run] = json.loads(api.evaluate(api.Settings(judge="offline"), reviewer=sharp).to_json())["runs"]
    assert (run["reviewer"], run["tp"]) == ("sharp", 2)
