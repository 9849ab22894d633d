import itertools
import json
import re
from pathlib import Path

import pytest

from mcr.datasets.versions import open_dataset, versions
from tests.model_server import error, prompt_of
from tests.stories import Story, reviewed_once


def annotator(evidence=(1,), absent_in=lambda: [2]):
    def reply(body):
        prompt = prompt_of(body)
        if numbers := re.findall(r"^# Candidate (\d+)", prompt, re.MULTILINE):
            return {f"candidate_{n}": {"same_as": None, "absent_in_rounds": absent_in()} for n in numbers}
        found = {"title": "Last item dropped", "description": "pop()", "category": "f.2", "severity": "major"}
        found |= {"visibility": "diff"}
        return {"defects": [found | {"comments": list(evidence), "file": "elsewhere.py", "lines": "99"}]}

    return reply


@pytest.fixture
def filtered(mcr):
    def prepare(*stories):
        for story in stories or [reviewed_once()]:
            story.save(Path("saved"))
        mcr("crawl", "--from", "saved")
        return mcr("filter", "--json").json

    return prepare


def keys(workspace):
    return [row.ground_truth for row in open_dataset(workspace).rows()]


def test_a_model_labels_a_pull_request_in_four_calls_and_only_once(mcr, filtered, model_server, workspace):
    filtered()
    server = model_server(annotator())
    mcr("annotate", "--model", "openai/m")
    [new], [resolved] = (key.defects for key in keys(workspace))
    assert (new.defect_id, new.state, new.taxonomy, new.comment_ids) == ("DEFECT-1001", "New", "F.2", (1001,))
    assert (new.location.file, new.location.lines, new.visibility) == ("cart.py", "2", "diff")
    assert (resolved.defect_id, resolved.previous_state, resolved.state) == ("DEFECT-1001", "New", "Resolved")
    assert "-    items.pop()" in server.prompts[-1]
    assert not mcr("annotate", "--model", "openai/m", "--json").json["new_version"]
    assert server.count == 4


def test_a_refresh_annotates_only_the_new_pull_request(mcr, filtered, model_server, workspace):
    filtered()
    server = model_server(annotator())
    mcr("annotate", "--model", "openai/m")
    filtered(reviewed_once(2))
    mcr("annotate", "--model", "openai/m")
    manifest = open_dataset(workspace).manifest
    assert (server.count, manifest.version, manifest.added, manifest.changed) == (8, 2, ("acme/shop#2",), ())


def test_evidence_that_does_not_exist_is_refused(mcr, filtered, model_server, workspace):
    filtered()
    model_server(annotator(evidence=[77]))
    counts = mcr("annotate", "--model", "openai/m", "--json").json["counts"]
    assert (counts["candidates"], counts["refused for lack of evidence"]) == (1, 1)
    assert [key.entries() for key in keys(workspace)] == [(), ()]


def test_one_dissenting_run_under_each_way_of_voting(mcr, filtered, model_server, workspace):
    filtered()
    answers = itertools.cycle([[2], [2], []])
    server = model_server(annotator(absent_in=lambda: next(answers)))
    mcr("annotate", "--model", "openai/m")
    assert [(len(key.defects), len(key.disputed)) for key in keys(workspace)] == [(0, 1), (0, 1)]
    mcr("annotate", "--model", "openai/m", "--vote", "majority")
    assert [key.defects[0].state for key in keys(workspace)] == ["New", "Resolved"]
    dropped = mcr("annotate", "--model", "openai/m", "--vote", "drop-task", "--json").json
    assert (dropped["tasks"], dropped["counts"]["tasks dropped for a dispute"], server.count) == (0, 2, 4)


def test_a_failed_call_leaves_a_draft_that_the_same_command_finishes(
    mcr, filtered, model_server, workspace, monkeypatch
):
    monkeypatch.setattr("mcr.models.sending.sender.BACKOFF.max", 0.005)
    filtered(reviewed_once(1), reviewed_once(2))
    Path("mcr.toml").write_text('annotator = "openai/m"\n')
    failing = error(500)
    server = model_server(lambda body: failing if "cart 2" in prompt_of(body) else annotator()(body))
    assert list(mcr("annotate", "--json", status=3).json["missing"]) == ["acme/shop#2"]
    assert open_dataset(workspace).manifest.draft
    server.reply, before = annotator(), server.count
    mcr("annotate")
    assert (versions(workspace, "built"), len(keys(workspace)), server.count - before) == ([1], 4, 4)


def test_a_dry_run_counts_both_steps_and_calls_nothing(mcr, filtered, model_server, workspace):
    filtered()
    server = model_server(annotator())
    stages = mcr("annotate", "--model", "openai/m", "--dry-run", "--json").json["spend"]["stages"]
    assert {stage["stage"]: stage["remaining"]["calls"] for stage in stages} == {"extract": 1, "link": 3}
    assert (server.count, versions(workspace, "built")) == (0, [])


def test_a_dry_run_expects_every_thread_to_be_linked(mcr, filtered, model_server):
    story = Story()
    story.push("Add", {"app.py": "".join(f"line_{number} = 1\n" for number in range(12))})
    remark = "This value is wrong. " * 60
    for number in range(12):
        story.comment(remark, "app.py", f"line_{number} ")
    story.push("Fix", edit=("app.py", "= 1", "= 2"))
    filtered(story.merge())
    model_server(annotator())
    stages = mcr("annotate", "--model", "openai/m", "--dry-run", "--json").json["spend"]["stages"]
    [link] = [stage["remaining"] for stage in stages if stage["stage"] == "link"]
    assert link["input_tokens"] / link["calls"] > 12 * len(remark) / 3


def test_building_one_language_keeps_the_others(mcr, filtered, workspace):
    filtered(reviewed_once(1), reviewed_once(2, path="cart.ts"))
    mcr("annotate", "--model", "offline", "--language", "Python")
    assert list(open_dataset(workspace).manifest.files) == ["py"]
    mcr("annotate", "--model", "offline", "--lang", "ts", "--output", "ts.jsonl")
    assert list(open_dataset(workspace).manifest.files) == ["py", "ts"]
    assert Path("ts.jsonl").read_bytes() == (workspace.datasets / "ts.jsonl").read_bytes()


def test_rule_5_equal_input_gives_equal_files(mcr):
    for number in (1, 2, 10):
        reviewed_once(number).save(Path("saved"))
    for folder, concurrency in (("a", 1), ("b", 8)):
        mcr("crawl", "--from", "saved", "--dir", folder)
        mcr("filter", "--dir", folder)
        mcr("annotate", "--model", "offline", "--dir", folder, "--concurrency", concurrency)
    for name in ("py.jsonl", "manifest.json"):
        assert Path("a/dataset", name).read_bytes() == Path("b/dataset", name).read_bytes()


def test_one_broken_file_is_rejected_by_name_and_the_funnel_adds_up(filtered, workspace):
    broken = reviewed_once(2).save(Path("saved"))
    broken.write_text('{\n"pull": {\n oops')
    unmerged = reviewed_once(3)
    unmerged.pull |= {"merged": False, "merged_at": None}
    funnel = filtered(reviewed_once(1), unmerged)
    assert (funnel["pull_requests"], funnel["rejected"], funnel["kept"]) == (3, {"unreadable": 1, "unmerged": 1}, 1)
    rejected = {row["pr"]: row for row in map(json.loads, workspace.rejected_file.read_text().splitlines())}
    assert "2.json:3: Invalid JSON" in rejected["acme/shop#2"]["detail"]


def test_a_pull_request_that_left_the_folder_stays_until_its_record_is_deleted(mcr, filtered, workspace):
    filtered(reviewed_once(1), reviewed_once(2))
    mcr("annotate", "--model", "offline")
    Path("saved/acme__shop/2.json").unlink()
    filtered(reviewed_once(1))
    assert not mcr("annotate", "--model", "offline", "--json").json["new_version"]
    workspace.pull_file("acme/shop", 2).unlink()
    filtered(reviewed_once(1))
    mcr("annotate", "--model", "offline")
    assert open_dataset(workspace).manifest.removed == ("acme/shop#2",)


def test_filters_that_keep_nothing_are_no_error(mcr, filtered):
    filtered()
    assert mcr("filter", "--max-lines", 1, "--json").json["kept"] == 0
    assert mcr("annotate", "--model", "offline", "--json").json["tasks"] == 0


def test_calibration_counts_each_kind_of_error(mcr):
    stories = [reviewed_once(number) for number in (1, 2, 3)]
    for story in stories:
        story.save(Path("saved"))
    labels = [
        {"pr": "acme/shop#1", "thread": 1001, "defect": True, "fixed_in": stories[0].head[:10], "same_as": None},
        {"pr": "acme/shop#2", "thread": 2001, "defect": True, "fixed_in": None},
        {"pr": "acme/shop#3", "thread": 3001, "defect": False},
        {"pr": "acme/shop#3", "thread": 3002},
    ]
    Path("labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    result = mcr("calibrate", "annotator", "--labels=labels.jsonl", "--from=saved", "--model=offline", "--json").json
    counts = {name: (figure["right"], figure["of"]) for name, figure in result["figures"].items()}
    assert (counts["precision"], counts["recall"], counts["fix_round"]) == ((2, 3), (2, 2), (1, 2))
    rare = result["figures"]["fix_round_when_not_next"]
    assert (rare["of"], rare["baseline_rate"], result["figures"]["fix_round"]["baseline_rate"]) == (1, 0, 0.5)
    assert {each["name"] for each in result["rare_classes"] if each["labelled"]} == {"not a defect", "never fixed"}
    assert (result["left_out"], len(result["disagreements"])) == (1, 2)


def test_a_review_and_a_comment_with_one_id_stay_apart(mcr, filtered, workspace):
    story = Story()
    story.push("Add total", {"cart.py": "def total(items):\n    items.pop()\n"})
    review = story.review("CHANGES_REQUESTED", "Needs work.")
    story.comment("This drops the last item.", "cart.py", "items.pop()", id=review["id"])
    story.push("Keep the last item", edit=("cart.py", "items.pop()", "pass"))
    filtered(story.merge())
    mcr("annotate", "--model", "offline")
    [found] = keys(workspace)[0].defects
    assert (found.description, str(found.location)) == ("This drops the last item.", "cart.py:2")


def test_a_file_that_is_broken_in_two_folders_counts_once(mcr):
    for folder in (Path("one"), Path("two")):
        reviewed_once(1).save(folder)
        reviewed_once(2).save(folder).write_text("{")
        mcr("crawl", "--from", folder)
    assert mcr("filter", "--json").json["pull_requests"] == 2
