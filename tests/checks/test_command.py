import json
import shutil
from pathlib import Path

import pytest

from mcr.datasets.card import write_card
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import publish, versions
from tests.builders import dataset_of, defect, row
from tests.checks.test_checks import sound


def found(result):
    return [(Path(each["place"]).name, each["kind"], each["task_id"]) for each in result.json["problems"]]


def test_broken_rows_in_the_edited_copy_are_named_and_the_check_goes_on(workspace, mcr):
    dataset_of(workspace, [*sound(), row(2, 1, [defect(1, "x")]), row(3, 1)])
    assert mcr("check", "--json").json["tasks"] == 5
    path = workspace.datasets / "py.jsonl"
    lines = path.read_text().splitlines()
    lines[1] = lines[1].replace('"Resolved"', '"Mended"')
    lines[3] = lines[3].replace('"state":"New"', '"state":"Open"')
    path.write_text("\n".join([*lines, lines[4], lines[4][:60], "[]"]))
    assert sorted(found(mcr("check", "--json", status=1))) == [
        ("py.jsonl:2", "schema", "acme__shop-1_round2"),
        ("py.jsonl:3", "missing-round", "acme__shop-1_round3"),
        ("py.jsonl:4", "lifecycle", "acme__shop-2_round1"),
        ("py.jsonl:6", "duplicate-task", "acme__shop-3_round1"),
        ("py.jsonl:7", "schema", "acme__shop-3_round1"),
        ("py.jsonl:8", "schema", None),
    ]
    assert (
        "py.jsonl:2: error [schema]: acme__shop-1_round2: ground_truth.defects.0.state" in mcr("check", status=1).stdout
    )
    assert versions(workspace, "built") == [1]


def test_bare_official_rows_in_any_order_and_as_people_save_them(mcr):
    ours = {"repo", "pr_number", "round", "language"}
    rows = [json.dumps(each.model_dump(mode="json", exclude=ours, exclude_unset=True)) for each in reversed(sound())]
    Path("rows.jsonl").write_bytes(("\ufeff" + "\r\n\r\n".join(rows).replace('"Resolved"', '"RESOLVED"')).encode())
    for path in ("rows.jsonl", "."):
        summary = mcr("check", path, "--json").json
        assert (summary["pulls"], summary["tasks"], summary["problems"]) == (1, 3, [])
    assert not Path("mcr-work").exists()


def test_warnings_alone_exit_0(workspace, mcr):
    dataset_of(workspace, [row(1, 1, [defect(1, "same"), defect(2, "same")])])
    assert found(mcr("check", "--json")) == [("py.jsonl:1", "duplicate-defect", "acme__shop-1_round1")]


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"\n", "no dataset rows"), ("{}".encode("utf-16"), "UTF-8")]
)
def test_a_path_with_nothing_to_check_is_refused(mcr, content, cause):
    if content:
        Path("rows.jsonl").write_bytes(content)
    assert cause in mcr("check", "rows.jsonl", status=2).stderr


def test_the_released_rows_name_a_future_commit(shared_data, mcr):
    assert [kind for _, kind, _ in found(mcr("check", shared_data / "mcr-bench", "--json", status=1))] == ["leaked-sha"]


def test_our_own_build_of_real_pull_requests_has_no_error(shared_data, mcr):
    source = shared_data / "pull-requests"
    for folder in sorted(path for path in source.iterdir() if path.is_dir())[::5]:
        shutil.copytree(folder, Path("saved") / folder.name)
    mcr("crawl", "--from", "saved")
    mcr("filter")
    mcr("annotate", "--model", "offline")
    summary = mcr("check", "--json").json
    assert summary["errors"] == 0 and summary["tasks"] > 20


def test_the_card_counts_each_defect_once_and_credits_each_repository(workspace):
    details = {"funnel": {"kept": 2}, "agreement": {"agreed": 3, "disputed": 1}, "licenses": {"acme/shop": "MIT"}}
    rows = [*sound(), row(2, 1, [defect(1, "x", taxonomy="a|<b>")], repo="acme/other", language="ts")]
    dataset = publish(workspace, "built", rows, Provenance(origin="built", annotator="offline", details=details))
    card = write_card(workspace, dataset).read_text()
    assert card == (workspace.datasets / "README.md").read_text()
    squeezed = " ".join(card.split())
    for expected in (
        "| all | 2 | 4 | 3 | 0 | 0 |",
        "| Resolved | 2 | 40.0% |",
        "| F.2 logic | 2 | 66.7% |",
        "| a\\|\\<b> | 1 |",
        "| kept | 2 |",
        "| agreed | 3 | 75.0% |",
        "| acme/shop | 1 | MIT |",
        "| acme/other | 1 | not recorded |",
        "offline (rules and word statistics",
    ):
        assert expected in squeezed


def test_an_import_has_a_card_of_its_own_without_what_it_lacks(workspace):
    card = write_card(workspace, publish(workspace, "theirs", [row()], Provenance(origin="martian")))
    assert "Funnel" not in card.read_text() and not (workspace.datasets / "README.md").exists()


def test_a_language_narrows_the_check_even_to_nothing(workspace, mcr):
    dataset_of(workspace, [row(1, 1, [defect(1, "x", "Open")]), row(2, 1, language="ts")])
    assert mcr("check", "--language", "typescript", "--json").json["tasks"] == 1
    assert mcr("check", "--language", "java", "--json").json["tasks"] == 0
    assert "unknown language" in mcr("check", "--language", "pyton", status=2).stderr
