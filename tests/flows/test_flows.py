import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from mcr.datasets.versions import open_dataset
from mcr.errors import McrError
from mcr.flows.api import build as api_build
from mcr.flows.api import evaluate as api_evaluate
from mcr.flows.demo import SAMPLE
from mcr.flows.running import configure_prefect
from mcr.flows.tracking.parameters import flow_parameters, settings_from
from mcr.settings.loading import load_settings
from mcr.storage.masking import revealed
from mcr.storage.workspace import Workspace
from tests.conftest import NOWHERE, run_mcr
from tests.sample import write_sample
from tests.stories import reviewed_once


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = run_mcr("demo", "--json", env={"PYTHONPROFILEIMPORTTIME": "1"}, cwd=folder)
    return Workspace(folder / "mcr-work"), done


def test_with_no_server_running_a_run_does_not_even_import_prefect(demo):
    assert re.search(r"\| +mcr.flows.pipelines.evaluating$", demo[1].stderr, re.MULTILINE)
    assert not re.search(r"\| +prefect$", demo[1].stderr, re.MULTILINE)


def test_the_demo_shows_every_kind_of_life(demo):
    workspace, result = demo[0], demo[1].json
    dataset = open_dataset(workspace)
    defects = [defect for row in dataset.rows() for defect in row.ground_truth.defects]
    assert set(dataset.manifest.files) == {"py", "java", "js", "ts", "csharp"}
    assert {defect.state for defect in defects} == {"New", "Open", "Resolved", "Reopened"}
    assert any(len(defect.comment_ids) == 2 and defect.state == "New" for defect in defects)
    assert len(result["stages"]["filter"]["rejected"]) == 6


def test_the_demo_sets_a_reviewer_that_finds_early_against_one_that_nags(demo):
    runs = {run["reviewer"].removeprefix("made-up-"): run["whole_pr"] for run in demo[1].json["runs"]}
    assert runs.keys() == {"early@own", "nagging@own", "careful", "hasty", "baseline:parrot"}
    early, nagging = runs["early@own"], runs["nagging@own"]
    assert early["early"] == 1 > nagging["early"] and 2 * early["comments_per_pr"] < nagging["comments_per_pr"]
    assert all(early[habit] == 0 < nagging[habit] for habit in ("repeats", "stale", "late"))
    assert demo[1].json["opening"].startswith("made-up-early@own is best")


def test_a_server_that_does_not_answer_is_named():
    reviewed_once().save(Path("saved"))
    done = run_mcr("build", "--from=saved", "--model=offline", env={"PREFECT_API_URL": f"{NOWHERE}/api"}, status=2)
    assert "PREFECT_API_URL" in done.stderr


def test_real_pull_requests_never_mix_with_the_sample(mcr, workspace):
    write_sample(workspace.root / "sample")
    reviewed_once().save(Path("saved"))
    for source in (workspace.root / "sample" / "pulls", "saved"):
        for stage in (["crawl", "--from", source], ["filter"], ["annotate", "--model", "offline"]):
            mcr(*stage)
    assert (open_dataset(workspace).label, list(open_dataset(workspace).manifest.pulls)) == ("built@1", ["acme/shop#1"])
    assert "workspace of its own" in mcr("demo", status=2).stderr


def test_the_bundled_sample_is_what_its_source_writes(tmp_path):
    write_sample(tmp_path)
    written, bundled = ({p.relative_to(top): p.read_text() for p in top.rglob("*.json*")} for top in (tmp_path, SAMPLE))
    assert written == bundled, "run python -m tests.sample"


def test_a_flow_prints_the_outcome_and_not_every_table():
    reviewed_once().save(Path("saved"))
    settings = load_settings(from_="saved", annotator="offline", reviewer="baseline:parrot", judge="offline")
    built, evaluated = api_build(settings).markdown(), api_evaluate(settings).markdown()
    assert "Funnel" in built
    assert all(text in evaluated for text in ("Leaderboard", "offline", "report.html"))
    assert len(f"{built}\n{evaluated}".splitlines()) < 35


def test_a_missing_token_is_named_before_prefect_starts(mcr, workspace):
    assert "GITHUB_TOKEN" in mcr("build", "--repo", "acme/shop", "--model", "offline", status=2).stderr
    assert not workspace.prefect.exists()


def test_a_token_in_a_flag_never_becomes_a_parameter():
    with pytest.raises(McrError, match="MCR_CLONE_URL"):
        flow_parameters(load_settings(clone_url="https://me:secret@git.example.com"), ())


def test_a_flag_that_gives_the_default_reaches_the_flow(monkeypatch):
    """Without it, a build would keep the last selection's --top-n."""
    monkeypatch.setenv("MCR_SEED", "7")
    assert flow_parameters(load_settings(top_n=50), ["workspace"])["options"] == {"top_n": 50}


def test_a_mistyped_folder_leaves_the_demo_alone(mcr, workspace):
    write_sample(workspace.root / "sample")
    mcr("crawl", "--from", workspace.root / "sample" / "pulls")
    mcr("crawl", "--from", "absent", status=2)
    assert workspace.pull_files()


def test_a_workspace_path_with_url_characters_still_names_its_database(monkeypatch):
    from sqlalchemy import make_url

    monkeypatch.setattr("os.environ", {})
    settings = load_settings(dir="my%20work")
    configure_prefect(settings.workspace, {})
    database = make_url(os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"]).database
    assert Path(database).parent == settings.workspace.prefect.resolve()


def test_a_flow_that_is_asked_for_its_state_starts_no_server(tmp_path):
    reviewed_once().save(Path("saved"))
    script = (
        "from mcr.flows.definitions import build\n"
        "done = build(saved_pulls='saved', annotator='offline', return_state=True, wait_for=[])\n"
        "failed = build(saved_pulls='absent', annotator='offline', return_state=True)\n"
        "print(done.name, done.result().exit_status, failed.name)"
    )
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "home")}
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env, check=False)
    assert ran.stdout.split() == ["Completed", "0", "Failed"], ran.stderr
    assert not list(tmp_path.rglob("prefect.db"))


def test_a_key_in_a_command_is_masked_in_the_parameters_and_still_reaches_the_run(monkeypatch):
    monkeypatch.setattr("os.environ", dict(os.environ))
    command, wrapper = "command:API_KEY=hunter2hunter2 tool", "wrap --token hunter2hunter2"
    parameters = flow_parameters(load_settings(reviewer=command, fixer=command, command_wrapper=wrapper), ["reviewer"])
    assert "hunter2" not in str(parameters)
    given = settings_from(parameters)
    assert [*map(revealed, (*given.reviewer, given.fixer, given.command_wrapper))] == [command, command, wrapper]
