"""What differs between versions, and how old ones are kept."""

from mcr.datasets.manifest import today
from mcr.datasets.versions import open_dataset
from tests.builders import dataset_of, defect, row


def test_any_two_versions_are_compared_by_pull_request_and_label(mcr, workspace):
    kept, pops = defect(1, "Kept"), defect(2, "Pops")
    dataset_of(workspace, [row(1, defects=[kept, pops, defect(3, "Gone")]), row(2, defects=[kept]), row(3)])
    assert "no version before it" in mcr("changes", status=2).stderr
    dataset_of(workspace, [row(3)])
    dataset_of(workspace, [row(1, defects=[kept, pops.replace(severity="Major")]), row(3), row(4, defects=[kept])])
    found = mcr("changes", "1", "built@3", "--json").json
    assert [found[key] for key in ("added", "changed", "removed")] == [
        ["acme/shop#4"],
        ["acme/shop#1"],
        ["acme/shop#2"],
    ]
    assert [(each["pr"][-1], each["defect_id"][-1], each["change"], each["aspects"]) for each in found["labels"]] == [
        ("1", "2", "changed", ["severity"]),
        ("1", "3", "removed", []),
        ("2", "1", "removed", []),
        ("4", "1", "added", []),
    ]
    assert f"From built@2 ({today()}) to built@3 ({today()})" in mcr("changes").stdout
    assert "no version '9'" in mcr("changes", "9", status=2).stderr


def test_old_versions_share_their_rows_and_come_back_byte_for_byte(mcr, workspace):
    rows = [row(number, language="py" if number % 2 else "go") for number in range(1, 9)]
    first = dataset_of(workspace, rows[:2])
    files = {path: path.read_bytes() for path in first.folder.glob("*.jsonl")}
    for count in range(3, 9):
        dataset_of(workspace, rows[:count])
    assert not any(path.exists() for path in files)
    assert len(list(workspace.datasets.glob("built/rows/*"))) == 5
    assert [each.pr_number for each in open_dataset(workspace, "built@3").rows()] == [2, 4, 1, 3]
    assert mcr("check", "--dataset=built@1", "--json").json["tasks"] == 2
    assert {path: path.read_bytes() for path in files} == files

    for path in workspace.datasets.glob("built/rows/*"):
        path.write_text(path.read_text().replace("Change 3", "Changed"))
    assert "holds acme/shop#3 of built@2, and was edited" in mcr("changes", "1", "2", status=2).stderr
