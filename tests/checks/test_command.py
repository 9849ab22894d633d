import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import open_dataset, publish, versions
from mcr.labels.checks.stage import check_dataset
from mcr.settings import Settings
from mcr.storage.files import write_records
from tests.builders import dataset_of, defect, row
from tests.checks.faults import FAULTS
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


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_edited_into_the_built_dataset_exits_1_and_names_its_task(workspace, mcr, name):
    dataset_of(workspace, rows := sound())
    kind, plant = FAULTS[name]
    write_records(workspace.datasets / "py.jsonl", plant(rows, 0, rows[0].ground_truth.defects[0]))
    assert f"error [{kind}]: acme__shop-1_round" in mcr("check", status=1).stdout


def test_an_edit_is_no_less_an_error_once_it_is_a_version_and_other_pull_requests_keep_their_warnings(workspace, mcr):
    twice = [defect(1, "same"), defect(2, "same")]
    built = dataset_of(workspace, [row(1, 1, twice), row(2, 1)])
    write_records(workspace.datasets / "py.jsonl", [next(built.rows()), row(2, 1, twice)])
    for label in ("built@1", "built@2"):
        summary = mcr("check", "--json", status=1).json
        levels = [(each["task_id"], each["level"]) for each in summary["problems"]]
        assert levels == [("acme__shop-2_round1", "error"), ("acme__shop-1_round1", "warning")]
        assert (summary["dataset"], open_dataset(workspace).label) == (label, "built@2")


def test_every_error_is_shown_and_a_partly_offline_dataset_says_so(workspace, mcr):
    rows = [row(number, 1, [defect(1, "x", "Open")]) for number in range(1, 31)]
    dataset = publish(workspace, "built", rows, Provenance(origin="built", annotator="offline, openai/x"))
    text = mcr("check", status=1).stdout
    assert all(each.task_id in text for each in rows) and "labelled offline" in text
    assert "no language model" in (dataset.folder / "README.md").read_text()


@given(st.data())
def test_any_value_in_any_field_is_checked_without_a_crash(tmp_path_factory, data):
    rows = [json.loads(each.to_json()) for each in sound()]
    holder, key = data.draw(st.sampled_from(list(fields_of(rows))))
    odd = [None, -1, 0, 10**30, [], {}, [[]], "0001-01-01T00:00:00+23:00", "diff --git a/x b/x\n@@ "]
    holder[key] = data.draw(st.sampled_from(odd) | st.text())
    path = tmp_path_factory.getbasetemp() / "fuzzed.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    summary = check_dataset(Settings(), path)
    assert summary.markdown() and (summary.tasks == 3 or summary.errors)


def fields_of(value):
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(part, dict | list):
            yield from fields_of(part)


def test_warnings_alone_exit_0(workspace, mcr):
    dataset_of(workspace, [row(1, 1, [defect(1, "same"), defect(2, "same")])])
    assert found(mcr("check", "--json")) == [("py.jsonl:1", "duplicate-defect", "acme__shop-1_round1")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"\n", "no dataset rows"),
        (b"[\n{}\n]", "rows.jsonl:1: Invalid JSON"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_path_with_nothing_to_check_is_refused(mcr, content, cause):
    if content:
        Path("rows.jsonl").write_bytes(content)
    assert cause in mcr("check", "rows.jsonl", status=2).stderr


def test_the_released_rows_name_a_future_commit(shared_data, mcr):
    assert [kind for _, kind, _ in found(mcr("check", shared_data / "mcr-bench", "--json", status=1))] == ["leaked-sha"]


def test_our_own_build_of_real_pull_requests_has_no_error(shared_data, mcr):
    shutil.copytree(shared_data / "pull-requests" / "TanStack__query", "saved/TanStack__query")
    mcr("crawl", "--from", "saved")
    mcr("filter")
    mcr("annotate", "--model", "offline")
    summary = mcr("check", "--json").json
    assert summary["errors"] == 0 and summary["tasks"] > 20


def test_the_card_counts_each_defect_once_and_credits_each_repository(workspace):
    details = {
        "funnel": {"kept": 2},
        "candidates": {"candidates": 4, "kept as defects": 3},
        "agreement": {"agreed": 3, "disputed": 1},
        "licenses": {"acme/shop": "MIT"},
    }
    rows = [*sound(), row(2, 1, [defect(1, "x", taxonomy="a|<b>")], repo="acme/other", language="ts")]
    dataset = publish(workspace, "built", rows, Provenance(origin="built", annotator="offline", details=details))
    card = (dataset.folder / "README.md").read_text()
    assert card == (workspace.datasets / "README.md").read_text()
    squeezed = " ".join(card.split())
    for expected in (
        "| all | 2 | 4 | 3 | 0 | 0 |",
        "| Resolved | 2 | 40.0% |",
        "| F.2 logic | 2 | 66.7% |",
        "| a\\|\\<b> | 1 |",
        "| kept | 2 |",
        "| kept as defects | 3 | ##",
        "| agreed | 3 | 75.0% |",
        "| acme/shop | 1 | MIT |",
        "| acme/other | 1 | not recorded |",
        "offline (rules and word statistics",
    ):
        assert expected in squeezed


def test_an_import_has_a_card_of_its_own_without_what_it_lacks(workspace):
    card = publish(workspace, "theirs", [row()], Provenance(origin="martian")).folder / "README.md"
    assert "Funnel" not in card.read_text() and not (workspace.datasets / "README.md").exists()


def test_a_language_narrows_the_check_even_to_nothing(workspace, mcr):
    dataset_of(workspace, [row(1, 1, [defect(1, "x", "Open")]), row(2, 1, language="ts")])
    assert mcr("check", "--language", "typescript", "--json").json["tasks"] == 1
    assert mcr("check", "--language", "java", "--json").json["tasks"] == 0
    assert "unknown language" in mcr("check", "--language", "pyton", status=2).stderr
