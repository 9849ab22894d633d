import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mcr.datasets.versions import latest
from tests.conftest import run_mcr
from tests.flows.test_flows import api
from tests.github.made_up import made_up_pull
from tests.github_stand_in import StandIn
from tests.prefect_fixtures import eventually, free_port

SETTINGS = 'annotator = "offline"\nrepo = "acme/shop"\n[schedules]\nPython = "{cron}"\n'


def submit_form(page):
    """Prefect answers 503 when another write to its SQLite file comes between, and its UI does not retry."""

    def press():
        with page.expect_response("**/create_flow_run") as sent:
            page.get_by_role("button", name="Submit").press("Enter")  # the error message covers the button
        assert sent.value.ok or sent.value.status == 503, sent.value.text()
        return sent.value.ok

    eventually(press)


@pytest.mark.skipif(not shutil.which("npm"), reason="npm, which fetches GitHub's schema, is not installed")
def test_a_schedule_picks_up_a_new_merge_and_the_form_starts_a_run(workspace, page):
    Path("mcr.toml").write_text('reviewer = "baseline:parrot"\njudge = "offline"\n' + SETTINGS.format(cron="* * * * *"))
    port = free_port()
    served = {"PREFECT_API_URL": f"http://127.0.0.1:{port}/api"}
    with StandIn() as github, Path("serve.log").open("w") as log:
        github.add(made_up_pull(1))
        for stage in ("crawl", "filter", "annotate"):
            run_mcr(stage, env=github.env)
        github.add(made_up_pull(2))
        start = [sys.executable, "-m", "mcr", "serve", f"--port={port}"]
        serve = subprocess.Popen(start, env=os.environ | github.env, stdout=log, stderr=log)
        try:
            eventually(lambda: len(api(served, "/deployments/filter", {})) == 6)
            [evaluate] = api(served, "/deployments/filter", {"deployments": {"name": {"any_": ["evaluate"]}}})
            page.goto(f"http://127.0.0.1:{port}/v2/deployments/deployment/{evaluate['id']}/run")
            page.get_by_text("The folder that holds the dataset").first.wait_for()
            submit_form(page)
            eventually(lambda: (workspace.root / "report.html").exists())
            runs = api(served, "/flow_runs/filter", {"deployments": {"name": {"any_": ["evaluate"]}}})
            assert [run["name"] for run in runs] == ["Evaluate"]
            eventually(lambda: latest(workspace, "built").manifest.added == ("acme/shop#2",))
        finally:
            serve.terminate()
            serve.wait(60)
            print(Path("serve.log").read_text())  # pytest shows it on a failure
    assert latest(workspace, "built").manifest.version == 2
    with pytest.raises(OSError, match="refused"):
        api(served, "/deployments/filter", {})


def test_a_bad_schedule_is_refused_before_a_server_starts():
    Path("mcr.toml").write_text(SETTINGS.format(cron="at dawn"))
    assert "schedules.py" in run_mcr("serve", "--port", free_port(), status=2).stderr


def test_a_work_pool_gets_the_schedules_as_they_are_now(prefect_server):
    def registered():
        [build] = api(prefect_server, "/deployments/filter", {"deployments": {"name": {"any_": ["build-py"]}}})
        return build["work_pool_name"], [each["schedule"]["cron"] for each in build["schedules"]]

    api(prefect_server, "/work_pools/", {"name": "pool", "type": "process"})
    Path("mcr.toml").write_text(SETTINGS.format(cron="0 3 1 1 *"))
    assert "build-py" in run_mcr("serve", "--work-pool=pool", "--json", env=prefect_server).json["deployments"]
    assert registered() == ("pool", ["0 3 1 1 *"])
    Path("mcr.toml").unlink()
    run_mcr("serve", "--work-pool=pool", env=prefect_server)
    assert registered() == ("pool", [])
    assert "absent" in run_mcr("serve", "--work-pool=absent", env=prefect_server, status=2).stderr
