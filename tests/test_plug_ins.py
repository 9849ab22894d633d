"""Another package adds a reviewer and an oracle by entry point."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mcr import registry
from tests.builders import dataset_of, defect, row
from tests.conftest import ROOT


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if not (uv := shutil.which("uv")):
        pytest.skip("needs uv")
    folder = tmp_path_factory.mktemp("plug-in")
    source = shutil.copytree(ROOT / "examples" / "plug_in", folder / "source")
    with (source / "pyproject.toml").open("a") as project:
        project.write('human = "mcr_example:SAME_FILE"\n')  # a built-in oracle's name
    install = [uv, "pip", "install", "--quiet", "--python", sys.executable, "--target", folder / "site", source]
    subprocess.run(install, check=True)
    return folder / "site"


@pytest.fixture(autouse=True)
def installed(site, monkeypatch, workspace):
    diff = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -0,0 +1 @@\n+pass  # {}\n"
    defects = [defect(1, "Unfinished", location={"file": "a.py"})]
    marks = ["TODO", "TODO", "TODO", "FIXME"]
    dataset_of(workspace, [row(pr, defects=defects, cumulative_diff=diff.format(m)) for pr, m in enumerate(marks, 1)])
    monkeypatch.syspath_prepend(site)
    registry._plug_ins.cache_clear()
    yield
    registry._plug_ins.cache_clear()


def test_its_reviewers_are_ranked_compared_and_reported_by_its_oracle(mcr):
    both = ("--reviewer", "grep:TODO", "--reviewer", "grep:FIXME")
    runs = mcr("evaluate", *both, "--oracle", "same-file", "--json").json["runs"]
    assert [(run["reviewer"], run["found"]) for run in runs] == [("grep:TODO", 0.75), ("grep:FIXME", 0.25)]
    assert mcr("compare", "grep:FIXME", "grep:TODO", "--oracle", "same-file", "--json").json["difference"] == 0.5
    assert "have a finding in their file" in Path("mcr-work/report.html").read_text()


def test_it_cannot_replace_a_built_in_oracle(mcr):
    [run] = mcr("evaluate", "--reviewer", "grep:TODO", "--judge", "offline", "--json").json["runs"]
    assert (run["tp"], run["fp"], run["fn"]) == (0, 3, 4)


def test_its_names_are_suggested_and_need_approval_in_a_found_file(mcr):
    assert "did you mean 'same-file'" in mcr("score", "--oracle", "samefile", status=2).stderr
    assert "say what to look for" in mcr("review", "--reviewer", "grep", status=2).stderr
    Path("mcr.toml").write_text('reviewer = "grep"')
    assert "mcr approve" in mcr("review", status=2).stderr
