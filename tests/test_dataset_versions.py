import resource
import shutil

import pytest

from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import open_dataset, publish, versions
from mcr.errors import McrError
from mcr.settings.selection import Selection
from tests.builders import dataset_of, defect, row


def test_a_new_version_lists_what_moved_and_the_old_one_stays(workspace):
    dataset_of(workspace, [row(1), row(2), row(3)])
    second = dataset_of(workspace, [row(1), row(2, defects=[defect(1, "leak")]), row(4)]).manifest
    assert (second.added, second.changed, second.removed) == (("acme/shop#4",), ("acme/shop#2",), ("acme/shop#3",))
    assert [task.pr_number for task in open_dataset(workspace, "built@1").rows()] == [1, 2, 3]


def test_no_change_makes_no_version(workspace):
    dataset_of(workspace, [row(1)])
    assert dataset_of(workspace, [row(1)]).label == "built@1"


def test_the_finished_run_replaces_its_draft(workspace):
    publish(workspace, "built", [row(1)], Provenance(origin="built"), draft=True)
    finished = dataset_of(workspace, [row(1), row(2)]).manifest
    assert (versions(workspace, "built"), finished.draft, len(finished.added)) == ([1], False, 2)


def test_an_edit_of_the_latest_files_becomes_a_version(workspace):
    first = dataset_of(workspace, [row(1)])
    path = workspace.datasets / "py.jsonl"
    path.write_text(path.read_text().replace("Change 1", "Edited"))
    edited = open_dataset(workspace)
    assert (edited.label, next(edited.rows()).pr_title) == ("built@2", "Edited")
    assert edited.manifest.hash != first.manifest.hash
    for folder in (workspace.datasets, edited.folder):
        assert (folder / "README.md").read_text().startswith("# built@2")
    assert next(open_dataset(workspace, "built@1").rows()).pr_title == "Change 1"


def test_saving_with_a_bom_and_crlf_is_no_edit(workspace):
    dataset_of(workspace, [row(1), row(2)])
    path = workspace.datasets / "py.jsonl"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert open_dataset(workspace).label == "built@1"


def test_a_broken_edit_is_named_and_left_alone(workspace):
    dataset_of(workspace, [row(1)])
    path = workspace.datasets / "py.jsonl"
    path.write_text(path.read_text() + "{oops\n")
    with pytest.raises(McrError, match=r"py\.jsonl:2: Invalid JSON"):
        open_dataset(workspace)
    assert path.read_text().endswith("{oops\n")


def test_a_split_covers_all_and_survives_a_refresh(workspace):
    small = dataset_of(workspace, [row(number) for number in range(40)])
    large = dataset_of(workspace, [row(number) for number in range(80)])
    dev, held_out = Selection(split="dev"), Selection(split="Held_Out")
    assert small.chosen(dev) | small.chosen(held_out) == small.chosen()
    assert set() < small.chosen(held_out) == large.chosen(held_out) & small.chosen() < small.chosen()


def test_the_task_has_no_answer_key():
    shown = row(defects=[defect(1, "secret")], reviewed=False).task().model_dump_json()
    assert "secret" not in shown
    assert "reviewed" not in shown


def test_a_copy_of_a_version_is_no_version(workspace):
    folder = dataset_of(workspace, [row(1)]).folder
    shutil.copytree(folder, folder.with_name("1 copy"))
    assert open_dataset(workspace).label == "built@1"


def test_a_deleted_file_comes_back_and_rows_in_another_order_are_no_edit(workspace):
    dataset_of(workspace, [row(1), row(1, round=2), row(2), row(3, language="js")])
    before = {path: path.read_bytes() for path in workspace.datasets.glob("*.jsonl")}
    (workspace.datasets / "js.jsonl").unlink()
    first, second, third = (workspace.datasets / "py.jsonl").read_text().splitlines()
    (workspace.datasets / "py.jsonl").write_text("\n".join([second, third, first]))
    assert open_dataset(workspace).label == "built@1"
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("lost", ["1/py.jsonl", "1/manifest.json", "1"])
def test_what_a_version_has_lost_is_reported_and_then_restored(workspace, mcr, lost):
    folder = dataset_of(workspace, [row(1), row(2, language="js")]).folder
    before = {path: path.read_bytes() for path in folder.glob("*.json*")}
    path = folder.parent / lost
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert any(
        each["place"].startswith(f"mcr-work/dataset/built/{lost}")
        for each in mcr("check", "--json", status=1).json["problems"]
    )
    assert len(list(open_dataset(workspace).rows())) == 2
    assert {path: path.read_bytes() for path in before} == before
    mcr("check")


def test_an_edit_of_a_published_version_is_set_aside(workspace):
    path = dataset_of(workspace, [row(1)]).folder / "py.jsonl"
    path.write_text(path.read_text().replace("Change 1", "Edited"))
    assert next(open_dataset(workspace).rows()).pr_title == "Change 1"
    assert ["Edited" in kept.read_text() for kept in path.parent.glob("py.jsonl.edited-*")] == [True]


def test_damage_with_no_copy_stops_a_command_until_the_dataset_is_made_again(workspace, mcr):
    path = dataset_of(workspace, [row(1), row(2)], "theirs").folder / "py.jsonl"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert open_dataset(workspace).count() == 2
    path.write_text(path.read_text().splitlines()[0])
    assert "theirs/1/py.jsonl was edited" in mcr("review", "--reviewer", "baseline:silent", status=2).stderr
    assert mcr("check", "--json", status=1).json["counts"] == {"damaged-version": 1}
    assert dataset_of(workspace, [row(1), row(2)], "theirs").label == "theirs@1"
    assert len(list(open_dataset(workspace).rows())) == 2


def test_a_lost_manifest_is_named_and_no_older_version_stands_in(workspace, mcr):
    dataset_of(workspace, [row(1)], "theirs")
    (dataset_of(workspace, [row(1), row(2)], "theirs").folder / "manifest.json").unlink()
    assert "theirs/2/manifest.json was deleted" in mcr("prompts", status=2).stderr


def test_an_edit_outlives_the_manifest_beside_it(workspace):
    dataset_of(workspace, [row(1)])
    path = workspace.datasets / "py.jsonl"
    path.write_text(path.read_text().replace("Change 1", "Edited"))
    (workspace.datasets / "manifest.json").unlink()
    assert next(open_dataset(workspace).rows()).pr_title == "Edited"


def test_a_failed_write_names_its_file(workspace):
    rows = [row(1, pr_description="x" * 300_000), row(2, language="js")]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"File too large.*/py\.jsonl"):
            dataset_of(workspace, rows[::-1])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not versions(workspace, "built")


def test_files_that_were_not_built_here_are_not_written_over(workspace):
    workspace.datasets.mkdir(parents=True)
    (workspace.datasets / "java.jsonl").write_text("theirs")
    with pytest.raises(McrError, match="mcr import"):
        dataset_of(workspace, [row(1)])
    assert (workspace.datasets / "java.jsonl").read_text() == "theirs"
