"""The manual's CI job is run as a runner would: in a new checkout each time, with only its cache kept."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from tests.any_answer import any_answer
from tests.builders import dataset_of, defect, row
from tests.conftest import ROOT
from tests.model_server import completion, prompt_of
from tests.test_docs import blocks

PAGE = ROOT / "docs" / "improving.md"
BUG = "pop drops the last item"


def reply(body):
    if body["model"] != "NAME":
        return any_answer(body)
    found = [{"title": BUG, "location": "app.py:2"}] if "Look hard" in prompt_of(body) else []
    return completion(json.dumps({"defects": found}), "stop", {"prompt_tokens": 100, "completion_tokens": 10})


def git(*arguments):
    subprocess.run(["git", "-c", "user.name=author", "-c", "user.email=a@example.com", *arguments], check=True)


def run_job(checkout, cache):
    """Gives the exit status and the job's summary."""
    [job] = yaml.safe_load(blocks(PAGE, "yaml")[0])["jobs"].values()
    git("clone", "-q", ".", checkout)
    summary, status = checkout.with_suffix(".md"), 0
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | job["env"] | {"GITHUB_STEP_SUMMARY": str(summary), "PATH": path}
    for step in job["steps"]:
        action = step.get("uses", "")
        if "cache/restore" in action and cache.exists():
            shutil.copytree(cache, checkout / step["with"]["path"])
        elif "cache/save" in action:
            shutil.copytree(checkout / step["with"]["path"], cache, dirs_exist_ok=True)
        elif "mcr " in step.get("run", "") and not status:
            status = subprocess.run(["bash", "-ec", step["run"]], cwd=checkout, env=environment, check=False).returncode
    return status, summary.read_text()


def test_the_job_stops_a_worse_prompt_and_pays_once_for_each(mcr, workspace, model_server, tmp_path):
    server = model_server(reply)
    dataset_of(workspace, [row(pr, defects=[defect(1, BUG)]) for pr in (1, 2)])
    mcr("export", "mcr-bench", "benchmark")
    prices = "".join(f"[prices.{name}]\ninput = 1\noutput = 1\n" for name in ("NAME", "OTHER"))
    Path("mcr.toml").write_text(blocks(PAGE, "toml")[0] + prices)
    git("init", "-q")

    def commit(prompt):
        Path("review.j2").write_text(prompt + '\n{% include "task.j2" %}')
        git("add", "review.j2", "mcr.toml", "benchmark")
        git("commit", "-qm", prompt)

    commit("Look hard."), commit("Be kindly.")
    status, summary = run_job(tmp_path / "first", tmp_path / "cache")
    assert status == 1 and "Gate FAILED: Caught" in summary and f"Lost: {BUG}" in summary
    paid = server.count
    commit("Look hard.")
    status, summary = run_job(tmp_path / "second", tmp_path / "cache")
    assert (status, server.count) == (0, paid) and f"Gained: {BUG}" in summary
