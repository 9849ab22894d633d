"""One real `mcr serve`, shared by these tests because it is slow to start."""

import asyncio
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.error import HTTPError

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from mcr.datasets.versions import latest
from mcr.flows.server.access import running_server, sign_in_file
from mcr.flows.tracking.parameters import CREDENTIAL_ADVICE
from tests.conftest import run_mcr
from tests.flows.served import Served, eventually, free_port
from tests.mining.conftest import CART, LAST, MENDED, Repo
from tests.model_server import KEY, STALL, ModelServer, error
from tests.stories import reviewed_once

SETTINGS = 'annotator = "offline"\njudge = "offline"\nfrom = "saved"\nmine = "shop"\n'
SECRET_URL = "https://me:hunter2@git.example.com"
ANSWERS = {
    "nonsense": "I like it.",
    "dead": error(429, f"key {KEY} is out of luck", headers={"retry-after": "600"}),
    "stalled": STALL,
}


@pytest.fixture(scope="module")
def models():
    with ModelServer(lambda body: ANSWERS.get(body["model"], {"defects": []})) as server:
        yield server


@pytest.fixture(scope="module")
def served(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("served")
    reviewed_once().save(folder / "saved")
    (folder / "mcr.toml").write_text(SETTINGS)
    served = Served(folder, models.env | {"MCR_CONFIG": "mcr.toml"})
    run_mcr("build", env=served.env, cwd=folder)
    served.start()
    yield served
    served.stop()
    print(served.log.read_text())  # pytest shows it on a failure


def from_command_line(served, *arguments, status=0):
    """The run that the command's own link leads to."""
    done = run_mcr(*arguments, env=served.env, cwd=served.folder, status=status)
    return served.ended(re.search(rf"{served.access.url}/\S*flow-run/([\w-]+)", done.stderr)[1])


@contextmanager
def holding_back(models, call):
    """The models leave their `call`th next call unanswered until the block ends. Gives an event for its arrival."""
    usual, held, arrived, ended = models.reply, models.count + call, threading.Event(), threading.Event()

    async def reply(body):
        if models.count == held:
            arrived.set()
            await asyncio.to_thread(ended.wait)
        return usual(body)

    models.reply = reply
    try:
        yield arrived
    finally:
        models.reply = usual
        ended.set()


@pytest.fixture
def ui(served, page):
    page.set_viewport_size({"width": 1280, "height": 900})
    page.set_default_timeout(60_000)
    page.goto(sign_in_file(served.workspace).as_uri())
    page.get_by_role("link", name="Deployments").first.wait_for()
    return page


def test_a_stranger_another_host_and_another_site_are_refused(served):
    wrong = {"Authorization": "Basic bWNyOmd1ZXNz"}
    foreign = [served.signed_in | {"Host": "example.com"}, served.signed_in | {"Origin": "http://127.0.0.1:1"}]
    for headers, status in zip([{}, wrong, *foreign], [401, 401, 403, 403], strict=True):
        with pytest.raises(HTTPError) as refused:
            served.api("/deployments/filter", {}, headers)
        assert refused.value.code == status
    assert served.api("/deployments/filter", {}, served.signed_in | {"Host": "localhost:9999"})


@pytest.mark.parametrize("path", ["events/in", "events/out", "logs/out"])
def test_websockets_are_guarded_too(served, path):
    def greet(password, **options):
        with connect(f"ws://127.0.0.1:{served.port}/api/{path}", subprotocols=["prefect"], **options) as socket:
            socket.send(json.dumps({"type": "auth", "token": password}))
            return json.loads(socket.recv(30))["type"]

    assert greet(served.access.password) == "auth_success"
    with pytest.raises(ConnectionClosed):
        greet(None)
    with pytest.raises(InvalidStatus, match="403"):
        greet(served.access.password, origin="http://example.com")


def test_a_run_in_which_every_review_failed_warns(served):
    run = from_command_line(served, "evaluate", "--reviewer=openai/nonsense")
    assert (run["name"], run["state_name"]) == ("Evaluate openai/nonsense", "CompletedWithWarnings")
    assert re.search("Warning.*2 failed", run["state"]["message"])
    stages = served.stages(run["id"], "Report")
    assert set(stages) == {"Prompts", "Review", "Judge", "Score", "Report"}
    assert stages["Review"]["name"] == "CompletedWithWarnings"
    assert "Completed()" not in served.logs(run["id"])


def test_a_build_that_keeps_nothing_warns_and_claims_no_other_language(served):
    run = served.ended(served.submit("build-java"))
    assert (run["name"], run["state_name"]) == ("Build java", "CompletedWithWarnings")
    assert "Kept none of 1" in run["state"]["message"]
    assert served.artifacts(run["id"])["dataset"]["data"].startswith("No pull request in java was kept")


def test_a_dead_model_server_turns_its_stage_red_and_gives_the_cause(served):
    run = from_command_line(served, "evaluate", "--reviewer=openai/dead", status=3)
    assert run["state_name"] == "Failed"
    assert re.match("Review: openai/dead: .*2 unscored.*429", run["state"]["message"])
    stages = served.stages(run["id"], "Report")
    assert (stages["Prompts"]["name"], stages["Review"]["name"]) == ("Completed", "Failed")
    assert not re.search(r"Traceback|\w+Error\(|Summary\(|NoneType", served.logs(run["id"]))


def test_a_live_run_shows_progress_counts_and_spend(served, models, monkeypatch):
    monkeypatch.setattr(models, "latency", 1.1)  # Progress shows after two seconds, and a repeat has two rounds.
    with ThreadPoolExecutor() as threads, holding_back(models, call=4) as last_call:
        running = threads.submit(from_command_line, served, "evaluate", "--reviewer=openai/gpt-4o-mini", "--repeats=2")
        eventually(last_call.is_set)
        [live] = served.api("/flow_runs/filter", {"flow_runs": {"name": {"any_": ["Evaluate openai/gpt-4o-mini"]}}})
        eventually(lambda: re.search(r"review: 1 of 2\. Calls paid for", served.logs(live["id"])))
        assert eventually(lambda: served.artifacts(live["id"]).get("review-progress"))["data"] == 50
    run = running.result()
    assert run["state_name"] == "Completed"
    assert re.search(r"F1 0.000.*Calls paid for: 4, cost \$0.0", run["state"]["message"])
    assert re.search(r"4 tasks.*cost \$", served.stages(run["id"], "Report")["Review"]["message"])
    assert served.artifacts(run["id"])["review-progress"]["data"] == 100


def test_the_form_starts_a_named_run_whose_scores_can_be_read(served, ui):
    ui.goto(f"{served.access.url}/v2/deployments/deployment/{served.deployment('evaluate')['id']}/run")
    ui.get_by_text("The most that this run may pay").first.wait_for()
    ui.get_by_label("Run Name").fill("nightly-python")
    ui.get_by_label("max_cost").fill("0.5")
    options = ui.get_by_role("tabpanel", name="str").get_by_role("textbox")
    options.fill(f'clone_url = "{SECRET_URL}"')
    ui.get_by_role("button", name="Submit").press("Enter")
    refusal = ui.get_by_role("tabpanel", name="Form").get_by_text("Prefect would store this password")
    assert refusal.inner_text() == CREDENTIAL_ADVICE
    options.fill('reviewer = "baseline:parrot"')
    ui.get_by_role("button", name="Submit").press("Enter")  # after a refusal, the first press only checks again
    refusal.wait_for(state="detached")
    with ui.expect_response(lambda answer: answer.url.endswith("/create_flow_run") and answer.ok) as sent:
        ui.get_by_role("button", name="Submit").press("Enter")
    run = served.ended(sent.value.json()["id"])
    assert (run["name"], run["state_name"], run["parameters"]["max_cost"]) == ("nightly-python", "Completed", 0.5)

    ui.goto(eventually(lambda: re.search(r"http\S+", served.logs(run["id"])))[0])
    ui.get_by_text("Review: baseline:parrot: 2 tasks").first.wait_for()
    ui.goto(f"{served.access.url}/v2/artifacts/artifact/{served.artifacts(run['id'])['scores']['id']}")
    ui.get_by_role("columnheader", name="Failed").first.wait_for()
    side_panel = ui.get_by_text("Start time").bounding_box()["x"]
    assert max(ui.locator("th").evaluate_all("all => all.map(th => th.getBoundingClientRect().right)")) <= side_panel


def test_a_command_gets_its_api_key_and_prefect_does_not(served):
    answer = """echo '{"findings": []}' > $RB_OUT"""
    command = f"command:API_KEY={KEY} sh -c 'test ${{#API_KEY}} = {len(KEY)}' && {answer}"
    run = from_command_line(served, "evaluate", "--reviewer", command, "--allow-unsandboxed")
    assert run["state_name"] == "Completed"
    assert "API_KEY=***" in run["name"]
    assert KEY not in json.dumps(run)


def test_errors_in_the_ui_name_fields_and_not_flags(served):
    run = served.ended(served.submit("evaluate", options="max_cost = -1"))
    assert run["state_name"] == "Failed"
    assert run["state"]["message"].startswith("max_cost: ")


def test_a_states_message_names_fields_and_the_runs_workspace(monkeypatch):
    from mcr.flows.tracking import stages

    monkeypatch.setitem(stages.runtime.flow_run.FIELDS, "parameters", lambda: {"workspace": "my work"})
    text = "Raise --max-cost, or run `mcr judge --redo`."
    for state in (stages.finished(text, None), stages.finished("", text), stages.failed(ValueError(text))):
        assert state.message.endswith("Raise max_cost, or run `mcr judge --redo --dir 'my work'`.")


def test_a_dry_run_from_the_form_gives_its_estimate(served):
    run = served.ended(served.submit("build-py", annotator="openai/gpt-4o-mini", options="dry_run = true\nredo = true"))
    assert (run["state_name"], "estimated cost" in run["state"]["message"]) == ("Completed", True)


def test_a_url_with_a_password_is_refused_in_any_field(served):
    for parameters in (
        {"repo": [SECRET_URL]},
        {"options": 'reviewer = "command:API_KEY=hunter2 tool"'},
        {"options": f'clone_url = "{SECRET_URL}"'},
        {"options": {"repo": [SECRET_URL]}},
    ):
        with pytest.raises(HTTPError) as refused:
            served.submit("build-py", **parameters)
        assert (refused.value.code, json.load(refused.value)) == (409, {"detail": CREDENTIAL_ADVICE})
    assert b"hunter2" not in b"".join(path.read_bytes() for path in served.workspace.prefect.glob("*.*"))
    unchecked = served.ended(served.submit("build-py", {"enforce_parameter_schema": False}, repo=[SECRET_URL]))
    assert unchecked["state_name"] == "Failed"
    assert "hunter2" not in json.dumps(unchecked)


def test_a_run_is_accepted_while_the_database_is_busy(served):
    later = {"state": {"type": "SCHEDULED", "state_details": {"scheduled_time": "2100-01-01T00:00:00Z"}}}
    with closing(sqlite3.connect(served.workspace.prefect / "prefect.db", 60, check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(1.5, other.rollback).start()
        assert served.submit("evaluate", later)


def test_the_mine_deployment_picks_up_a_new_fix(served):
    repo = Repo(served.folder / "shop")
    repo.commit("Start the shop", {"cart.py": CART})
    repo.commit("Add last", {"cart.py": CART + LAST})
    assert run_mcr("mine", "shop", "--dir=elsewhere", "--json", env=served.env, cwd=served.folder).json["tasks"] == 0
    repo.commit("Fix the index of the last item", {"cart.py": CART + MENDED})
    run = served.ended(served.submit("mine", workspace=str(served.folder / "elsewhere")))
    assert (run["state_name"], "Published shop@1" in run["state"]["message"]) == ("Completed", True)


def test_the_python_flows_report_to_a_running_server_and_start_none(served):
    script = (
        "from mcr.flows.definitions import build, evaluate\n"
        "print(build(workspace='unserved').exit_status, evaluate(reviewer=['baseline:silent']).exit_status)"
    )
    env = os.environ | served.env | {"PREFECT_HOME": str(Path("home").resolve())}
    done = subprocess.run([sys.executable, "-c", script], cwd=served.folder, env=env, capture_output=True, text=True)
    assert done.stdout == "0 0\n", done.stderr
    assert not Path("home/prefect.db").exists()
    [run] = served.api("/flow_runs/filter", {"flow_runs": {"name": {"any_": ["Evaluate baseline:silent"]}}})
    assert served.stages(run["id"], "Report")


def test_a_killed_command_is_crashed(served, models):
    start = [sys.executable, "-m", "mcr", "evaluate", "--reviewer=openai/stalled"]
    with subprocess.Popen(
        start, cwd=served.folder, env=os.environ | served.env, stderr=subprocess.PIPE, text=True
    ) as run:
        run_id = next(found[1] for line in run.stderr if (found := re.search(r"flow-run/([\w-]+)", line)))
        eventually(lambda: models.in_flight)
        run.kill()
    assert served.ended(run_id)["state_name"] == "Crashed"


def test_after_a_kill_the_run_is_crashed_and_the_schedule_goes_on(served, models):
    eventually(lambda: not models.in_flight)
    killed = served.submit("evaluate", reviewer=["openai/stalled"])
    eventually(lambda: models.in_flight)
    served.process.kill()
    served.process.wait()
    eventually(lambda: not models.in_flight)
    reviewed_once(2).save(served.folder / "saved")
    (served.folder / "mcr.toml").write_text(f'{SETTINGS}[schedules]\npython = "* * * * * */20"\n')
    served.start()
    assert served.ended(killed)["state_name"] == "Crashed"
    assert served.ended(served.submit("evaluate", reviewer=["baseline:parrot"]))["state_type"] == "COMPLETED"
    eventually(lambda: latest(served.workspace, "built").manifest.added == ("acme/shop#2",))
    served.api(f"/deployments/{served.deployment('build-py')['id']}/pause_deployment", {})  # It would slow later tests.


def test_a_work_pool_gets_the_schedules_as_they_are_now(served):
    def registered():
        build = served.deployment("build-py")
        return build["work_pool_name"], [each["schedule"]["cron"] for each in build["schedules"]]

    env = served.access.variables | {"PREFECT_HOME": str(Path("home").resolve())}
    served.api("/work_pools/", {"name": "pool", "type": "process"})
    Path("mcr.toml").write_text('[schedules]\nPython = "0 3 1 1 *"\n')
    assert "build-py" in run_mcr("serve", "--work-pool=pool", "--json", env=env).json["deployments"]
    assert registered() == ("pool", ["0 3 1 1 *"])
    Path("mcr.toml").unlink()
    run_mcr("serve", "--work-pool=pool", env=env)
    assert registered() == ("pool", [])
    assert "absent" in run_mcr("serve", "--work-pool=absent", env=env, status=2).stderr


def test_stopping_frees_the_port_holds_up_no_command_and_leaves_no_secret_behind(served, models):
    assert sign_in_file(served.workspace).stat().st_mode & 0o077 == 0
    assert (
        "already served" in run_mcr("serve", "--port", free_port(), env=served.env, cwd=served.folder, status=2).stderr
    )
    with ThreadPoolExecutor() as threads, holding_back(models, call=1) as first_call:
        evaluate = ("evaluate", "--reviewer=openai/slow", "--json")
        running = threads.submit(run_mcr, *evaluate, env=served.env, cwd=served.folder, status=3)
        eventually(first_call.is_set)
        assert served.stop() == 0
    assert "server went away" in running.result().stderr
    asked = models.count
    assert run_mcr(*evaluate, env=served.env, cwd=served.folder).json["runs"][0]["unscored"] == 0
    assert models.count == asked
    assert not running_server(served.workspace)
    with pytest.raises(OSError, match="refused"):
        served.api("/health")
    stored = b"".join(path.read_bytes() for path in served.folder.rglob("*") if path.is_file())
    assert served.access.password.encode() not in stored
    assert KEY.encode() not in stored


def test_a_bad_schedule_is_refused_before_a_server_starts():
    Path("mcr.toml").write_text('[schedules]\nPython = "at dawn"\n')
    assert "schedules.py" in run_mcr("serve", "--port", free_port(), status=2).stderr


def test_a_database_cut_short_is_named_at_once_and_does_not_stop_a_run(mcr, workspace):
    database = workspace.prefect / "prefect.db"
    database.parent.mkdir(parents=True)
    with closing(sqlite3.connect(database)) as made:
        made.executescript("CREATE TABLE runs AS SELECT zeroblob(100000)")
    database.write_bytes(database.read_bytes()[:10_000])
    assert re.search("prefect.db cannot be used.*Delete it", run_mcr("serve", "--port", free_port(), status=2).stderr)
    reviewed_once().save(Path("saved"))
    mcr("build", "--from=saved", "--annotator=offline")
    mcr("evaluate", "--reviewer=baseline:parrot", "--judge=offline")


def test_a_database_that_cannot_be_written_is_named(workspace):
    workspace.prefect.mkdir(parents=True)
    (database := workspace.prefect / "prefect.db").touch(0o400)
    wrapper = []
    if os.access(database, os.W_OK):  # Root can write any file, unless it is mounted read-only.
        wrapper = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--ro-bind", database, database]
        if not shutil.which("bwrap") or subprocess.run([*wrapper, "true"], check=False).returncode:
            pytest.skip("root needs bubblewrap to make a file unwritable")
    command = [*wrapper, sys.executable, "-m", "mcr", "serve", f"--port={free_port()}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, "prefect.db cannot be written; make it writable" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "text"),
    [(".env", "PREFECT_LOGGING_CONFIG_PATH=x"), ("pyproject.toml", "[tool]\nprefect.debug_mode = true")],
)
def test_prefect_settings_that_came_with_a_checkout_are_not_obeyed(name, text):
    Path(name).write_text(text)
    assert f"{name} holds Prefect settings" in run_mcr("serve", "--port", free_port(), status=2).stderr
