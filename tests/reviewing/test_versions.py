"""Each version of a reviewer is a run of its own, and no later command changes or hides a finished one."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pytest

from mcr.evaluation.reviewers.stage import review_tasks
from mcr.evaluation.runs.results import Identity, Run
from mcr.flows import api
from mcr.models.session import Calls
from mcr.records.reviews import Review
from mcr.settings.loading import load_settings
from tests.any_answer import any_answer
from tests.builders import dataset_of, defect, finding, row
from tests.conftest import write_approved
from tests.model_server import error

BUG = "pop drops the last item"
FOUND = {"defects": [{"title": BUG, "location": "app.py:2"}]}


def publish(workspace, pulls):
    return dataset_of(workspace, [row(pr, defects=[defect(1, BUG)]) for pr in range(1, pulls + 1)])


@pytest.fixture(autouse=True)
def dataset(workspace):
    return publish(workspace, 3)


@pytest.fixture
def scored(mcr):
    def read(*flags, status=0):
        mcr("judge", "--judge", "offline", *flags, status=status)
        runs = mcr("score", "--json", *flags, status=status).json["runs"]
        return {run["reviewer"]: (run["tp"], run["tasks"]) for run in runs}

    return read


def run_bot(version, finds):
    api.review(load_settings(), "bot", lambda task: [finding(BUG)] * finds, version=version)


def test_a_new_version_leaves_the_earlier_one_listed(mcr, scored):
    run_bot("v1", finds=True)
    run_bot("v2", finds=False)
    assert scored() == {"bot@v1": (3, 3), "bot": (0, 3)}
    compared = mcr("compare", "bot@v1", "bot", "--json").json
    assert (compared["a"]["reviewer"], compared["b"]["reviewer"]) == ("bot@v1", "bot")
    run_bot("v1", finds=False)  # It is not asked again.
    assert scored() == {"bot": (3, 3), "bot@v2": (0, 3)}


def test_work_on_a_later_dataset_changes_no_figure_of_an_earlier_one(workspace, scored):
    run_bot("v1", finds=True)
    publish(workspace, 4)
    run_bot("v2", finds=False)
    assert (scored("--dataset", "built@1"), scored()) == ({"bot": (3, 3)}, {"bot": (0, 4)})


def respond(path, pulls, results=FOUND):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows = ({"task_id": f"acme__shop-{pr}_round1", "generated_results": results} for pr in pulls)
    Path(path).write_text("\n".join(map(json.dumps, rows)))


def test_a_file_that_holds_only_the_new_tasks_keeps_its_earlier_answers(mcr, workspace, scored):
    respond("r.jsonl", [1, 2, 3])
    mcr("review", "--reviewer", "file:r.jsonl")
    publish(workspace, 4)
    respond("r.jsonl", [4])
    mcr("review", "--reviewer", "file:r.jsonl")
    assert (scored("--dataset", "built@1"), scored()) == ({"file:r.jsonl": (3, 3)}, {"file:r.jsonl": (4, 4)})
    publish(workspace, 5)
    respond("r.jsonl", [4, 5], {"defects": []})  # It contradicts an earlier answer, so it is another reviewer's.
    mcr("review", "--reviewer", "file:r.jsonl")
    assert scored() == {"file:r.jsonl": (0, 5)}


@pytest.mark.parametrize("name", ["TS_Responses.JSONL", "ts/ts-responses.ndjson", "ts.jsonl", "responses_ts.json"])
def test_responses_are_found_under_any_name(mcr, scored, name):
    respond("given/py_responses.jsonl", [1, 2])
    respond(f"given/{name}", [3])
    respond("given/py_responses.repeat2.jsonl", [1], {"defects": []})
    Path("given/py_prompts.jsonl").write_text('{"task_id": "acme__shop-1_round1", "prompt": "Review."}')
    Path("given/._py_responses.jsonl").write_bytes(b"\0\5\x16\7")
    mcr("review", "--reviewer", "file:given")
    assert scored() == {"file:given": (3, 3)}


def test_a_trial_with_more_repeats_leaves_a_finished_run_whole(mcr, model_server, scored):
    server = model_server(lambda body: FOUND)
    mcr("review", "--model", "openai/m")
    trial = mcr("evaluate", "--model", "openai/m", "--judge", "offline", "--limit", 1, "--repeats", 2, "--json").json
    assert [run["reviewer"] for run in trial["runs"]] == ["openai/m@x2"]
    assert {name: tasks for name, (_, tasks) in scored().items()} == {"openai/m": 3, "openai/m@x2": 1}
    mcr("review", "--model", "openai/m", "--repeats", 2)
    whole = scored()
    mcr("review", "--model", "openai/m")
    assert (list(whole), scored(), server.count) == (["openai/m"], whole, 6)


def test_a_version_that_never_answered_gives_way(mcr, model_server, scored, monkeypatch):
    monkeypatch.setattr("mcr.models.sending.sender.BACKOFF.max", 0.005)
    model_server(lambda body: error(500) if "seed" in body else FOUND)
    mcr("review", "--model", "openai/m")
    write_approved("[roles.reviewer]\nparams = {seed = 1}\n")
    mcr("review", "--model", "openai/m", status=3)
    assert scored(status=3)["openai/m@v1"] == (3, 3)
    assert "mcr score" in mcr("review", "--model", "openai/m@v1", status=2).stderr
    write_approved("")
    mcr("review", "--model", "openai/m")
    assert scored() == {"openai/m": (3, 3)}


def test_a_changed_judge_hides_no_verdict_until_it_has_caught_up(mcr, model_server, monkeypatch):
    monkeypatch.setattr("mcr.models.sending.sender.BACKOFF.max", 0.005)
    server = model_server(lambda body: error(500) if "seed" in body else any_answer(body))
    run_bot("v1", finds=True)
    mcr("judge", "--judge", "openai/j")
    write_approved("[roles.judge]\nparams = {seed = 1}\n")
    mcr("judge", status=3)
    assert mcr("score", "--json").json["runs"][0]["tp"] == 3
    server.reply = lambda body: any_answer(body) | {"matches": []}
    mcr("judge", "--limit", 1)
    assert mcr("score", "--json").json["runs"][0]["tp"] == 3
    mcr("judge")
    assert mcr("score", "--json").json["runs"][0]["tp"] == 0
    assert mcr("score", "--json", "--judge", "openai/j@v1").json["runs"][0]["tp"] == 3


@pytest.mark.parametrize("emptied", [None, "reviews", "runs"])
def test_a_lost_store_is_reported_and_gets_its_reviews_back(mcr, model_server, workspace, scored, emptied):
    server = model_server(lambda body: FOUND)
    mcr("review", "--model", "openai/m")
    assert "lost-reviews" not in mcr("check", "--json", status=None).json["counts"]
    if emptied:
        with closing(sqlite3.connect(workspace.root / "store.sqlite")) as database, database:
            database.execute(f"DELETE FROM {emptied}")
            database.execute("DELETE FROM replies")
    else:
        for path in workspace.root.glob("store.sqlite*"):
            path.unlink()
    assert mcr("check", "--json", status=1).json["counts"]["lost-reviews"] == 1
    mcr("review", "--model", "openai/m", "--limit", 1)
    assert (scored(), server.count) == ({"openai/m": (3, 3)}, 3)
    assert "lost-reviews" not in mcr("check", "--json", status=None).json["counts"]


@dataclass
class Crashing:
    on: set[int]
    identity = Identity(name="tool")

    async def review(self, task, repeat, caller):
        return Review(status="unscored", may_be_outage=True) if task.pr_number in self.on else Review()


@pytest.mark.parametrize(
    ("crashes", "failed_and_unscored"),
    [
        ([{1, 2, 3}, {1, 2, 3}, set()], [(0, 3), (0, 3), (0, 0)]),
        ([{2, 3}, {1, 2, 3}, {1, 2, 3}, set()], [(0, 2), (0, 2), (0, 2), (0, 0)]),
        ([{1}, {1}, set()], [(0, 1), (1, 0), (1, 0)]),
        ([{3}, {3}], [(0, 1), (1, 0)]),
    ],
)
def test_a_crash_has_failed_only_once_it_recurs_while_others_are_answered(monkeypatch, crashes, failed_and_unscored):
    settings, seen = load_settings(concurrency=1), []
    for tool in map(Crashing, crashes):
        built = [(Run(reviewer=tool.identity), tool)]
        monkeypatch.setattr("mcr.evaluation.reviewers.stage.build_reviewers", lambda *_, built=built: built)
        with Calls(settings) as calls:
            [run] = review_tasks(settings, calls).runs
        seen.append((run.failed, run.unscored))
    assert seen == failed_and_unscored
