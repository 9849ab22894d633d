"""A refresh packs old versions, but never a file that was promised, asked for or touched."""

import shutil

from mcr.datasets.versions import open_dataset, publish
from tests.builders import row
from tests.conftest import ROOT


def refresh(workspace, times):
    for _ in range(times):
        last = open_dataset(workspace)
        rows = [*last.rows(), row(pr=1000 + last.manifest.version)]
        publish(workspace, last.name, rows, last.manifest.provenance)


def test_only_files_that_nobody_relies_on_are_packed(mcr, workspace):
    shutil.copytree(ROOT / "tests" / "released" / "format-1", workspace.root)
    first, second, asked, edited, other, kept = (
        workspace.datasets / "built" / str(number) / "py.jsonl" for number in range(1, 7)
    )
    refresh(workspace, 3)
    before = {path: path.read_bytes() for path in (first, second, asked)}
    edited.write_text(edited.read_text().replace("{", '{"my_note": "keep me", ', 1))
    refresh(workspace, 1)
    assert not asked.exists()
    mcr("check", "--dataset=built@3", status=None)
    refresh(workspace, 2)
    assert {path: path.read_bytes() for path in before} == before
    assert "keep me" in edited.read_text() and not other.exists()

    (workspace.datasets / "KEEP").touch()
    refresh(workspace, 1)
    assert kept.exists()
