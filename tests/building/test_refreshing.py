"""What a later build keeps: paid labels, hand edits and published tasks."""

import json
from pathlib import Path

import pytest

from mcr.datasets.versions import open_dataset, versions
from mcr.labels.corrections.decisions import Decision, Decisions
from mcr.prompts import render
from mcr.sources.saved import stage as saved_stage
from tests.building.test_annotation import annotator
from tests.model_server import prompt_of
from tests.stories import reviewed_once

SAVED = Path("saved")


@pytest.fixture
def build(mcr):
    def run(*stories, by="offline", flags=(), status=0):
        for story in stories:
            story.save(SAVED)
        return mcr("build", "--from", SAVED, "--annotator", by, "--json", *flags, status=status).json

    return run


def edit_rows(workspace, change):
    path = workspace.datasets / "py.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    change(rows)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_after_an_upgrade_only_new_and_changed_pull_requests_are_labelled(build, model_server, workspace, monkeypatch):
    server = model_server(annotator())
    build(reviewed_once(1), reviewed_once(2), by="openai/m")
    earlier = open_dataset(workspace).manifest.provenance.prompt_hashes["link"]
    module = "mcr.building.annotation.model"
    monkeypatch.setattr(f"{module}.render", lambda *names, **values: f"Reworded.\n{render(*names, **values)}")
    monkeypatch.setattr(f"{module}.template_hash", lambda name: "new")
    monkeypatch.setattr("mcr.__version__", "9.0")
    assert (build(by="openai/m")["new_version"], server.count) == (False, 8)
    changed = reviewed_once(2)
    changed.saved["review_comments"][0]["body"] = "On second thought, the sum is wrong."
    assert build(changed, reviewed_once(3), by="openai/m")["annotated_now"] == 2
    assert [prompt.startswith("Reworded.") for prompt in server.prompts[8:]] == [True] * 8
    assert open_dataset(workspace).manifest.provenance.prompt_hashes["link"] == f"{earlier}, new"


def test_redo_asks_again_loses_nothing_meanwhile_and_resumes(build, model_server, monkeypatch):
    server = model_server(annotator())
    build(reviewed_once(1), reviewed_once(2), by="openai/m")
    server.reply = lambda body: "nonsense" if "cart 2" in prompt_of(body) else annotator()(body)
    assert build(by="openai/m", flags=["--redo"], status=3)["tasks"] == 4
    server.reply, before = annotator(), server.count
    assert (build(by="openai/m", flags=["--redo"])["annotated_now"], server.count - before) == (1, 4)
    assert (build(by="openai/m")["annotated_now"], server.count - before) == (0, 4)
    assert (build(by="openai/m", flags=["--redo"])["annotated_now"], server.count - before) == (2, 12)


def test_a_changed_pull_request_keeps_its_rows_until_it_is_labelled(build, model_server):
    server, changed = model_server(annotator()), reviewed_once(2)
    build(reviewed_once(1), changed, by="openai/m")
    changed.saved["review_comments"][0]["body"] += " Really."
    server.reply = lambda body: "nonsense"
    assert build(changed, by="openai/m", status=3)["tasks"] == 4


def test_builds_keep_every_kind_of_hand_edit(build, workspace):
    build(*map(reviewed_once, (1, 2, 3, 4)))

    def change(rows):
        rows[0]["pr_description"] = "Written by hand."
        rows[0]["ground_truth"]["defects"][0]["severity"] = "Critical"
        added = {"defect_id": "MINE", "title": "No currency", "state": "New", "source": "audit"}
        rows[1]["ground_truth"]["defects"].append(added)
        rows[1]["ground_truth"]["defects_count"] = 2
        for row in rows[2:4]:
            row["ground_truth"] |= {"defects": [], "defects_count": 0}
        rows.append(rows[2] | {"task_id": "acme__shop-99_round1", "pr_number": 99})
        del rows[5:8]

    edit_rows(workspace, change)
    edited = list(open_dataset(workspace).rows())
    assert (build(status=None)["dataset"], len(edited)) == ("built@2", 6)
    edit_rows(workspace, lambda rows: rows[0].update(pr_title="Edited again"))
    build(reviewed_once(5), status=None)
    kept = [row for row in open_dataset(workspace).rows() if row.pr_number != 5]
    assert kept == [edited[0].replace(pr_title="Edited again"), *edited[1:]]
    assert open_dataset(workspace).manifest.added == ("acme/shop#5",)


def test_of_a_hand_edit_and_an_audit_the_later_holds(build, workspace):
    def defects():
        build()
        return [defect.title for defect in next(open_dataset(workspace).rows()).ground_truth.defects]

    build(reviewed_once())
    original = json.loads((workspace.datasets / "py.jsonl").read_text().splitlines()[0])["ground_truth"]
    rejection = Decision(pr="acme/shop#1", subject="DEFECT-1001", labeller="one", outcome="reject")
    Decisions(workspace, "built").save(rejection)
    assert defects() == []
    original["defects"][0]["title"] = "It is one after all"
    edit_rows(workspace, lambda rows: rows[0].update(ground_truth=original))
    build(status=None)
    assert next(open_dataset(workspace).rows()).ground_truth.defects[0].title == "It is one after all"
    Decisions(workspace, "built").save(rejection.replace(labeller="two", settles=True))
    assert defects() == []


def test_what_a_broken_off_crawl_brought_is_only_a_draft(mcr, build, workspace, monkeypatch):
    def read_one(path, read=saved_stage.read_saved):
        if path.stem != "1":
            raise KeyboardInterrupt
        return read(path)

    with monkeypatch.context() as patch:
        patch.setattr(saved_stage, "read_saved", read_one)
        build(reviewed_once(1), reviewed_once(2), status=3)
    mcr("filter")
    assert "crawl of saved is unfinished" in mcr("annotate", "--model", "offline", status=3).stdout
    assert open_dataset(workspace).manifest.draft
    assert (build()["tasks"], versions(workspace, "built"), open_dataset(workspace).manifest.draft) == (4, [1], False)


def test_published_text_stays_in_its_task_until_it_changes_or_is_withheld(build, workspace):
    def shown():
        return [row.pr_number for row in open_dataset(workspace).rows() if "totals" in row.pr_description]

    build(*map(reviewed_once, (1, 2)), flags=["--undated-text", "show"])
    edited = reviewed_once(2)
    edited.pull["body"] = "Adds totals. Edit: no longer pops."
    assert (build(edited, reviewed_once(3))["annotated_now"], shown()) == (1, [1, 1])
    assert (build(flags=["--undated-text", "withhold"])["annotated_now"], shown()) == (0, [])


def test_a_task_that_leaks_is_neither_shown_nor_scored(mcr, build, model_server, workspace):
    leaking = reviewed_once(2)
    leaking.pull["body"] = leaking.saved["review_comments"][0]["body"]
    build(reviewed_once(1), leaking, flags=["--undated-text", "show"], status=1)
    server = model_server(lambda body: {"defects": []})
    result = mcr("evaluate", "--reviewer", "openai/m", "--judge", "offline", "--json").json
    [run] = result["runs"]
    assert (server.count, result["stages"]["review"]["leaking"], run["tasks"], run["unscored"]) == (3, 1, 3, 0)
    assert "shop-2_round1" not in workspace.prompts_file("py").read_text()
