import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.conftest import ROOT


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs_the_demo_beside_another_flows_package(source, tmp_path):
    uv = shutil.which("uv")
    if not (uv and (ROOT / ".git").exists()):
        pytest.skip("needs uv and a git checkout")
    package = f"mcr @ git+{ROOT.as_uri()}"
    if source == "wheel":
        call("git", "clone", "--quiet", ROOT, "clone")
        call(uv, "build", "--quiet", "--wheel", "clone", "--out-dir", "dist")
        [package] = Path("dist").glob("*.whl")
    call(sys.executable, "-m", "venv", "--without-pip", "venv")
    call(uv, "pip", "install", "--quiet", "--python", "venv", "--no-deps", package)
    [site] = Path("venv").glob("lib/*/site-packages")
    assert {path.name for path in site.iterdir() if not path.name.endswith("-info")} == {"mcr"}
    # The dependencies are borrowed, which saves a minute. This checkout is not, as its own .pth file is not run.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    Path("flows").mkdir()
    Path("flows/__init__.py").write_text("raise ImportError('this one belongs to the user')")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert "Leaderboard" in call("venv/bin/mcr", "demo", env=env)
    assert str(tmp_path) in call("venv/bin/python", "-c", "import mcr.flows; print(mcr.flows.__file__)")
