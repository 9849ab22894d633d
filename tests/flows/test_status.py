import json
import shlex
import shutil
from pathlib import Path

import pytest

from tests.any_answer import any_answer
from tests.calls.batch_server import BatchServer
from tests.conftest import ROOT

PLACE = ("--dir", "my work")
PRICES = '[prices."m"]\ninput = 1000\noutput = 2000\n'


@pytest.fixture(autouse=True)
def saved():
    shutil.copytree(ROOT / "dataset" / "sample" / "pulls" / "made-up__orders", "saved pulls/made-up__orders")


@pytest.fixture
def built(mcr):
    mcr("build", "--from", "saved pulls", "--annotator", "offline", *PLACE)


def contents():
    """Every reader of a store that another has open marks its place in the `-shm` file."""
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*") if path.suffix != ".sqlite-shm"}


def status(mcr, *flags):
    before = contents()
    text, found = mcr("status", *PLACE, *flags).stdout, mcr("status", *PLACE, *flags, "--json").json
    assert contents() == before
    assert text.rstrip().endswith(f"Next: `{found['next']['command']}`")
    return found


def follow(mcr, *flags):
    """Run what `status` says until it reaches the report. Gives the commands."""
    commands = []
    while not commands or commands[-1][0] != "report":
        commands.append(shlex.split(status(mcr, *flags)["next"]["command"])[1:])
        mcr(*commands[-1])
        assert len(commands) < 8
    return commands


def test_an_empty_folder_is_left_empty_and_points_to_the_demo(mcr):
    found = status(mcr, "--dataset", "built")
    assert (found["datasets"], found["unfinished"], found["cost"]) == ([], [], 0)
    assert found["next"]["command"] == "mcr demo --dir 'my work'"


def test_its_commands_lead_from_half_a_crawl_to_a_report(mcr):
    mcr("crawl", "--from", "saved pulls", *PLACE)
    [source] = Path("my work/crawled").glob("saved-*")
    source.with_suffix(".unfinished").write_text("saved pulls\n")
    assert [words[0] for words in follow(mcr)] == ["crawl", "filter", "annotate", "evaluate", "report"]
    assert status(mcr)["unfinished"] == []


def test_a_crawl_of_github_is_finished_by_name(mcr):
    Path("my work/crawled").mkdir(parents=True)
    Path("my work/crawled/saved-games__app.unfinished").write_text("saved-games/app\n")
    assert status(mcr)["next"]["command"] == "mcr crawl --repo saved-games/app --dir 'my work'"


def test_a_waiting_batch_is_collected_as_it_was_sent_and_paid_once(mcr, built, model_server, monkeypatch):
    monkeypatch.setattr("mcr.models.sending.sender.BACKOFF.max", 0.005)
    monkeypatch.setattr("mcr.models.batch.job.FIRST_POLL", 0.005)
    server = model_server(any_answer, BatchServer)
    Path("our prices.toml").write_text(PRICES)
    config, shaping = ("--config", "our prices.toml"), ("--limit", 1, "--repeats", 2, "--max-prompt-tokens", 9000)
    server.on_poll = lambda: 503
    mcr("review", "--reviewer", "openai/m", "--history", "none", "--batch", *shaping, *PLACE, *config, status=3)
    server.on_poll, [run] = None, status(mcr, *config)["runs"]
    assert run["unreviewed"] == run["tasks"] > 0
    assert "wait in a batch" in status(mcr, *config)["unfinished"][0]["what"]
    submitted = list(server.sizes)
    assert "--batch" in follow(mcr, *config)[0]
    found = status(mcr, *config)
    assert [(each["reviewer"], each["tasks"]) for each in found["runs"]] == [("openai/m@none", run["tasks"])]
    assert server.sizes[: len(submitted)] == submitted and server.count == run["tasks"]
    [paid] = found["spend"]
    assert paid["calls"] == run["tasks"] and paid["unpriced_calls"] == 0
    assert found["cost"] == pytest.approx(found["runs"][0]["cost"]) and found["cost"] > 0


def test_work_that_waits_for_answer_files_is_not_sent_to_a_model(mcr, built):
    mcr("review", "--reviewer", "baseline:answer-key", *PLACE)
    mcr("judge", "--judge", "openai/j", "--write-requests", "requests", *PLACE, status=3)
    mcr("review", "--reviewer", "openai/m", "--write-requests", "requests", *PLACE, status=3)
    steps = mcr("status", *PLACE, "--json").json["unfinished"]
    assert [(step["command"], "--read-answers" in step["what"]) for step in steps] == [(None, True)] * 2


def test_unjudged_reviews_and_edits_are_unfinished(mcr, built):
    mcr("review", "--reviewer", "baseline:answer-key", *PLACE)
    assert status(mcr)["runs"][0]["unjudged"] > 0
    assert [words[0] for words in follow(mcr)] == ["judge", "report"]
    [path] = Path("my work/dataset").glob("*.jsonl")
    rows = [json.loads(line) | {"pr_title": "Edited"} for line in path.read_text().splitlines()]
    path.write_text("\n".join(map(json.dumps, rows)))
    assert "was edited" in status(mcr)["next"]["what"]


def test_a_lost_store_is_noticed(mcr, built, model_server):
    model_server(any_answer)
    mcr("review", "--reviewer", "openai/m", *PLACE)
    for path in Path("my work").glob("store.sqlite*"):
        path.unlink()
    assert follow(mcr)[0][0] == "runs"


@pytest.mark.parametrize("stored", ["format-1", "every-role/workspace"])
def test_a_workspace_of_the_last_release_is_read_without_migrating_it(mcr, stored):
    shutil.copytree(ROOT / "tests" / "released" / stored, "my work")
    then = json.loads(Path("my work/scores.json").read_text())["runs"]
    found = status(mcr)
    now = {run["reviewer"]: (run["tasks"], run["unreviewed"] + run["unjudged"]) for run in found["runs"]}
    assert all(now[run["reviewer"]] == (run["tasks"], run["unscored"]) for run in then)
    assert found["spend"] and found["unfinished"] == []
    mcr(*shlex.split(found["next"]["command"])[1:])
