import json
from pathlib import Path

import pytest

from mcr.datasets.versions import open_dataset
from mcr.labels.corrections.decisions import Decision, Decisions
from tests.builders import DIFF, dataset_of, defect, row


def official(task_id, **changes):
    entry = {
        "defect_id": "DEFECT-1",
        "title": "Drops an item",
        "description": "Café totals lose the last item.",
        "taxonomy": "F.2",
        "severity": "Major",
        "state": "New",
        "previous_state": "NotPresent",
        "location": {"file": "app.py", "lines": "2"},
    }
    return {
        "task_id": task_id,
        "pr_title": "Sum",
        "pr_description": None,
        "events_up_to_round": [],
        "code_diff": {"commits": [{"sha": "abc", "message": "Sum"}], "diff": DIFF},
        "linked_issues": [],
        "ground_truth": {"defects": [entry], "defects_count": 1},
    } | changes


def write(path, *rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in rows))


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_real_rows_come_out_equal(shared_data, mcr):
    assert mcr("import", "mcr-bench", shared_data / "mcr-bench", "--json").json["tasks"] == 3
    mcr("export", "mcr-bench", "out")
    assert read("out/py.jsonl") == read(shared_data / "mcr-bench" / "py.jsonl")


def test_unknown_keys_missing_keys_and_numbers_survive_the_round_trip(mcr):
    event = {"event_id": "e", "round_id": 1, "event_type": "review_comment", "in_reply_to": 7, "mood": None}
    odd = official("a__b-1_round2", events_up_to_round=[event], linked_issues={"3": "text"}, language="js", extra=[1.5])
    del odd["pr_title"]
    write("in/js.jsonl", odd)
    mcr("import", "mcr-bench", "in")
    mcr("export", "mcr-bench", "out")
    assert read("out/js.jsonl") == [odd]


def test_ids_and_file_names_give_the_rest_and_rounds_are_put_in_order(workspace, mcr):
    ids = ["my-org__web-2.0-7_round10", "a__b__c-1_round1", "my-org__web-2.0-7_round2", "free-form"]
    write("in/dataset/TypeScript.jsonl", *map(official, ids))
    write("in/dataset/sample.jsonl", official("x__y-3_round1"))
    mcr("import", "mcr-bench", "in", "--dataset", "mine")
    assert [(each.pr, each.round, each.language) for each in open_dataset(workspace, "mine").rows()] == [
        ("x/y#3", 1, "py"),
        ("my-org/web-2.0#7", 2, "ts"),
        ("my-org/web-2.0#7", 10, "ts"),
        ("a/b__c#1", 1, "ts"),
        ("free-form", 1, "ts"),
    ]


def test_a_file_saved_another_way_is_the_same_version(mcr):
    write("py.jsonl", official("a__b-1_round1"))
    clean = mcr("import", "mcr-bench", "py.jsonl", "--json").json
    text = json.dumps(official("a__b-1_round1"), ensure_ascii=False).replace('"New"', '"NEW"').replace("Major", "major")
    Path("py.jsonl").write_bytes(f"\r\n{text}\r\n\r\n".encode("utf-8-sig"))
    assert mcr("import", "mcr-bench", "py.jsonl", "--json").json == clean


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"task_id": ', "Invalid JSON"),
        ("[]", "object"),
        ({"task_id": "a__b-3_round1"}, "ground_truth"),
        (official("a__b-1_round1"), "appears twice"),
        (official("a__b-3_round1", language="../up"), "language"),
        (official("a__b-3_round1", schema_version=99), "newer"),
    ],
)
def test_a_broken_row_is_named_and_nothing_is_written(workspace, mcr, line, cause):
    write("in/java.jsonl", official("a__b-1_round1"))
    write("in/py.jsonl", official("a__b-2_round1"), line)
    message = mcr("import", "mcr-bench", "in", status=2).stderr
    assert "py.jsonl:2: " in message
    assert cause in message
    assert not workspace.root.exists()


def test_built_rows_get_every_official_key_and_import_again_whole(workspace, mcr):
    built = row(defects=[defect(1, "Leak", location=None, comment_ids=(5,))], key={"disputed": [defect(2, "Typo")]})
    dataset_of(workspace, [built, row(2, language="js")])
    assert mcr("export", "mcr-bench", "out", "--lang", "python", "--json").json["files"] == {"out/py.jsonl": 1}
    [exported], model = read("out/py.jsonl"), official("")
    assert exported.keys() >= model.keys()
    assert exported["ground_truth"]["defects"][0].keys() >= model["ground_truth"]["defects"][0].keys()
    assert exported["ground_truth"]["defects"][0]["location"]["lines"] == "unknown"
    mcr("import", "mcr-bench", "out")
    [back] = open_dataset(workspace, "mcr-bench").rows()
    assert (back.task(), back.ground_truth.disputed) == (
        built.task().replace(linked_issues=[]),
        built.ground_truth.disputed,
    )


def test_importing_again_keeps_an_audits_corrections_and_writes_the_card(workspace, mcr):
    untouched = official("acme__shop-2_round1")
    write("py.jsonl", official("acme__shop-1_round1"), untouched)
    mcr("import", "mcr-bench", "py.jsonl")
    rejection = Decision(pr="acme/shop#1", subject="DEFECT-1", labeller="one", outcome="reject")
    Decisions(workspace, "mcr-bench").save(rejection)
    assert mcr("import", "mcr-bench", "py.jsonl", "--json").json["defects"] == 1
    assert "# mcr-bench@2" in (open_dataset(workspace).folder / "README.md").read_text()
    mcr("export", "mcr-bench", "out")
    corrected, other = read("out/py.jsonl")
    assert (corrected["ground_truth"]["defects"], other) == ([], untouched)


def test_a_corrected_row_is_exported_as_corrected(workspace, mcr):
    write("py.jsonl", official("a__b-1_round1"))
    mcr("import", "mcr-bench", "py.jsonl")
    [imported] = open_dataset(workspace).rows()
    dataset_of(workspace, [imported.with_answer_key(imported.ground_truth.with_defects(()))], "mcr-bench")
    mcr("export", "mcr-bench", "out")
    assert read("out/py.jsonl")[0]["ground_truth"] == {"defects": [], "defects_count": 0}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("import", "mcrbench", "empty.jsonl"), "did you mean 'mcr-bench'"),
        (("import", "mcr-bench", "absent"), "no such file"),
        (("import", "mcr-bench", "empty.jsonl"), "no tasks"),
        (("import", "aacr", "."), "holds no"),
        (("export", "martian", "out"), "mcr-bench"),
        (("import", "aacr", ".", "--verdicts", "x"), "only martian"),
        (("export", "aacr", "out"), "choose from: mcr-bench"),
        (("export", "mcr-bench", "mcr-work/dataset"), "another folder"),
    ],
)
def test_bad_usage_is_explained(workspace, mcr, arguments, cause):
    dataset_of(workspace, [row()])
    write("empty.jsonl")
    assert cause in mcr(*arguments, status=2).stderr
