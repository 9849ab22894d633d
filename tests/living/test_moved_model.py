"""A server that answers for one name with another model than before."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.living.conftest import Snapshots, marked_pull
from tests.model_server import prompt_of

EVALUATE = ("evaluate", "--reviewer=openai/m", "--judge=offline", "--json")


def sizes(scores):
    return {run["reviewer"]: (run["served_by"], run["tasks"], run["unscored"]) for run in scores["runs"]}


def answered(folder):
    rows = map(json.loads, (folder / "py" / "py_responses.jsonl").read_text().splitlines())
    return {int(re.findall(r"\d+", row["task_id"])[0]) for row in rows if row["generated_results"]}


@pytest.mark.parametrize("history", ["people", "own"])
def test_each_snapshot_is_a_run_and_redo_asks_only_what_the_new_one_lacks(mcr, build, model_server, workspace, history):
    server, name = model_server(model := Snapshots()), "openai/m" + "@own" * (history == "own")
    evaluate = (*EVALUATE, f"--history={history}")
    build(marked_pull(1), marked_pull(2))
    first = mcr(*evaluate).json
    model.snapshot = "june"
    build(marked_pull(3))
    moved = mcr(*evaluate)
    assert "now answers as m-june" in moved.stderr and "--redo" in " ".join(moved.json["caveats"])
    assert sizes(moved.json) == {name: ("m-june", 2, 0), f"{name}@m-january": ("m-january", 4, 0)}
    assert server.count == 6
    folders = {"m-june": workspace.responses_folder(name), "m-january": workspace.responses_folder(f"{name}@m-january")}
    exported = mcr("export", "mcr-bench", "out", "--runs", "--json").json["runs"]
    assert [answered(folder) for folder in (*folders.values(), *map(Path, exported.values()))] == [{3}, {1, 2}] * 2
    assert [[run["reviewer"] for run in point["runs"]] for point in moved.json["trend"]] == [
        [f"{name}@m-january"],
        [name],
    ]
    mcr("check")
    assert "m-january" in Path("mcr-work/report.html").read_text()
    assert mcr("score", "--dataset=built@1", "--json").json["runs"] == first["runs"]
    assert mcr("compare", f"{name}@m-january", name, "--json").json["tasks"] == 0

    for _ in range(2):
        assert sizes(mcr(*evaluate, "--redo").json) == {name: ("m-june", 6, 0)}
        assert server.count == 10
    assert sizes(mcr("score", "--json").json)[f"{name}@v1@m-january"] == ("m-january", 4, 0)
    assert answered(folders["m-june"]) == {1, 2, 3}
    assert answered(workspace.responses_folder(f"{name}@v1@m-january")) == {1, 2}
    mcr("runs", "remove", f"{name}@v1", "--yes")
    assert list(folders["m-june"].parent.iterdir()) == [folders["m-june"]]


def test_a_move_within_a_pull_request_leaves_no_work_missing(mcr, build, model_server):
    model = Snapshots()

    def moving(body):
        model.snapshot = "june" if server.count > 3 else "january"
        return model(body)

    server = model_server(moving)
    build(marked_pull(1), marked_pull(2), marked_pull(3))
    scores = mcr(*EVALUATE, "--concurrency=1").json
    assert sizes(scores) == {"openai/m": ("m-june", 3, 0), "openai/m@m-january": ("m-january", 3, 0)}


def test_a_moved_annotator_or_judge_is_named_and_redo_leaves_the_newest_judge_alone(mcr, build, model_server):
    server = model_server(model := Snapshots())
    for number, model.snapshot in enumerate(("january", "june"), 1):
        build(marked_pull(number), by="openai/a")
        scores = mcr("evaluate", "--reviewer=baseline:answer-key", "--judge=openai/j", "--json").json
    assert scores["manifest"]["dataset_provenance"]["served_by"] == ["a-january", "a-june"]
    assert scores["manifest"]["judges"][0]["served_by"] == ["j-january", "j-june"]
    assert "More than one model has answered as the judge openai/j: j-january, j-june." in " ".join(scores["caveats"])
    assert mcr("score", "--dataset=built@1", "--json").json["manifest"]["judges"][0]["served_by"] == ["j-january"]

    judged = [prompt_of(body) for body in server.requests if body["model"] == "j"]
    paid = server.count
    for _ in range(2):
        mcr("judge", "--redo")
        assert server.prompts[paid:] and sorted(server.prompts[paid:]) == sorted(judged[: len(judged) // 2])
    for judge, served in {"openai/j": ["j-june"], "openai/j@v1": ["j-january", "j-june"]}.items():
        assert mcr("score", f"--judge={judge}", "--json").json["manifest"]["judges"][0]["served_by"] == served


def test_a_blend_that_the_first_release_stored_is_taken_apart(mcr, workspace):
    shutil.copytree(ROOT / "tests" / "released" / "format-1", workspace.root)
    with closing(sqlite3.connect(workspace.root / "store.sqlite")) as store, store:
        kinds = {"replies": "record ->> 'stage' = 'review'", "reviews": "record ->> 'usage' IS NOT NULL"}
        for table, kind in kinds.items():
            for place, (row,) in enumerate(
                store.execute(f"SELECT rowid FROM {table} WHERE {kind} ORDER BY 1").fetchall()
            ):
                named = ["$.served_by", "old" if place < 2 else "new"] * (table == "replies")
                values = ["$.usage.seconds", place, *named]
                marks = ", ".join("?" * len(values))
                store.execute(f"UPDATE {table} SET record = json_set(record, {marks}) WHERE rowid = {row}", values)
    found = sizes(mcr("score", "--reviewer=openai/m", "--json").json)
    assert found == {"openai/m": ("new", 2, 0), "openai/m@old": ("old", 2, 0)}
