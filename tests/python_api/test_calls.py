"""The functions of `mcr`, called as a notebook calls them: with keywords, while an event loop is running."""

import asyncio
import json
import os
import signal
import sys

import pytest

import mcr as api
from mcr.flows.demo import SAMPLE
from mcr.programs.event_loop import run_now
from tests.github.made_up import REPO, made_up_pull
from tests.github_stand_in import StandIn


def in_a_loop(work):
    async def cell():
        return work()

    loop = asyncio.new_event_loop()  # Like a notebook's, it leaves Ctrl-C to the code that is running.
    try:
        return loop.run_until_complete(cell())
    finally:
        loop.close()


def silent(task):
    return []


async def broad_excepts(task):
    if "+        except Exception" in task.whole_diff:
        return [api.Finding(title="Catching Exception swallows programming errors")]
    return []


def test_keywords_give_typed_results_that_equal_the_commands(mcr):
    built = in_a_loop(lambda: api.build(from_=SAMPLE / "pulls", annotator="offline"))
    assert isinstance(built, api.Build)
    assert (built.dataset, built.pull_requests, built.tasks) == ("built@1", 6, len(list(api.read_dataset())))
    assert built.dataset_hash == json.loads(built.to_json())["dataset_hash"]

    hostile = "<img src=x> ![a](b) $1"
    result = in_a_loop(lambda: api.evaluate(reviewer={"excepts": broad_excepts, hostile: silent}, judge="offline"))
    assert isinstance(result, api.Evaluation) and result.report.is_file()
    assert (result.runs[0].reviewer, result.runs[0].whole_pr.tp) == ("excepts", 1)
    assert (
        "<table>" in result._repr_html_() and "&lt;img" in result._repr_html_() and "<img" not in result._repr_html_()
    )

    scores = api.score(rule="micro", language="python")
    assert isinstance(scores, api.ScoreSummary)
    assert json.loads(scores.to_json()) == mcr("score", "--rule=micro", "--language=python", "--json").json
    compared = api.compare(hostile, "excepts", api.load_settings(rule="micro"), beta=2)
    assert isinstance(compared, api.RunComparison) and compared.difference > 0
    assert (
        json.loads(compared.to_json()) == mcr("compare", hostile, "excepts", "--rule=micro", "--beta=2", "--json").json
    )


def test_github_is_crawled_inside_a_running_loop(monkeypatch):
    with StandIn() as github:
        github.add(made_up_pull(2))
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        assert in_a_loop(lambda: api.build(repo=REPO, annotator="offline")).pull_requests == 1


def test_an_interrupt_stops_work_that_runs_beside_a_loop():
    ended = []

    async def long_work():
        try:
            await asyncio.sleep(0.05)
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(30)
        except asyncio.CancelledError:
            ended.append("cancelled")
            raise

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            in_a_loop(lambda: run_now(long_work()))
    finally:
        signal.signal(signal.SIGINT, before)
    assert ended == ["cancelled"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.score(limt=2), "did you mean 'limit'"),
        (lambda: api.score(annotator="offline"), r"annotator has no effect on score\(\)"),
        (lambda: api.build(api.Settings(), judge="offline"), r"judge has no effect on build\(\)"),
        (lambda: api.score(split_seed=3), "no effect without --split"),
        (lambda: api.score(history="mine"), "history: .*'own'"),
        (lambda: api.score(cut_off=2025), "write it as YYYY-MM-DD"),
        (lambda: api.score(api.Settings(), config="other.toml"), "give it to load_settings"),
        (lambda: api.evaluate("openai/m"), "takes Settings or keywords"),
    ],
)
def test_a_keyword_that_cannot_work_is_refused(call, message):
    with pytest.raises(api.McrError, match=message):
        call()


def test_a_missing_extra_is_named_with_its_install_command(mcr, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(api.McrError, match=r"needs pyarrow.*pip install 'mcr\[tables\]'"):
        api.tables()
    for command in (["report", "--parquet"], ["evaluate", "--reviewer=openai/m", "--parquet"]):
        assert "pip install 'mcr[tables]'" in mcr(*command, status=2).stderr
