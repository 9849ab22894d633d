import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from mcr.models.models import resolve_model
from mcr.models.questions import Question, Unusable
from mcr.models.session import Calls
from mcr.settings import Settings
from tests.calls.asking import DOLLAR_A_TOKEN, Echo, ask, echo, numbered, run
from tests.model_server import completion


def test_a_second_command_reuses_every_reply_whatever_its_concurrency(model_server):
    server = model_server(echo)
    first, second = run(numbered(9), prices=DOLLAR_A_TOKEN), run(numbered(10), concurrency=1, prices=DOLLAR_A_TOKEN)
    assert second.answers == {prompt: prompt for prompt in numbered(10)}
    assert server.count == 10
    assert second.spend.reused == first.spend.paid
    assert second.spend.paid.calls == 1


def test_a_stored_reply_keeps_its_cost_and_latency(model_server):
    async def usage(model, _, prompt, caller):
        return prompt, (await caller.ask(model, Question("ask", prompt, Echo))).usage

    model_server(lambda _: completion('{"text": ""}'), latency=0.02)
    first = run(["p"], job=usage, prices=DOLLAR_A_TOKEN).answers["p"]
    assert first.cost == 20 and first.seconds >= 0.02
    assert run(["p"], job=usage).answers["p"] == first


def test_equal_questions_in_flight_are_sent_once(model_server):
    server = model_server(echo, latency=0.02)
    done = run(["same"] * 40)
    assert done.results == [("same", "same")] * 40
    assert (server.count, done.spend.paid.calls, done.spend.reused.calls) == (1, 1, 0)


@pytest.mark.parametrize("content", ["", None, '{"text": "whole"}'])
def test_case_13_a_reply_that_was_cut_off_is_billed_and_unusable(model_server, content):
    model_server(lambda _: completion(content, "length"))
    done = run(["p"], prices=DOLLAR_A_TOKEN)
    assert isinstance(done.answers["p"], Unusable) and "cut off" in str(done.answers["p"])
    assert done.answers["p"].usage.cost == done.spend.paid.cost == 20


def test_case_14_all_that_shapes_a_reply_makes_a_separate_call(model_server):
    other, server = model_server(echo), model_server(echo)
    for _ in range(2):
        run(["p"])
        run(["p"], model="other")
        run(["p"], question={"repeat": 1})
        run(["p"], question={"repeat": 2})
        run(["p"], roles={"judge": {"params": {"temperature": 0}}})
        run(["p"], roles={"judge": {"response_format": "text"}})
        run(["p"], roles={"judge": {"base_url": other.url}})
    assert (server.count, other.count) == (6, 1)


def test_an_unusable_reply_is_asked_again_once_a_command_and_only_where_wanted(model_server):
    server = model_server(lambda _: completion(None, refusal="I cannot"))
    assert "refused: I cannot" in str(run(["p"] * 3, concurrency=1).answers["p"])
    assert server.count == 1
    run(["p"], question={"retry_unusable": False})
    assert server.count == 1
    assert run(["p"] * 3, concurrency=1).spend.paid.calls == 1
    server.reply = echo
    assert run(["p"]).answers == run(["p"]).answers == {"p": "p"}
    assert server.count == 3


def test_concurrency_is_reached_and_holds_across_stages_and_within_jobs(model_server):
    async def several(prompt, caller):
        return await asyncio.gather(*(ask(model, {}, f"{prompt} {part}", caller) for part in range(3)))

    server = model_server(echo, latency=0.05)
    settings = Settings(concurrency=5)
    model = resolve_model(settings, "judge", "openai/m")
    with Calls(settings) as calls, ThreadPoolExecutor() as threads:
        jobs = (several, partial(ask, model, {}))
        stages = threads.map(lambda job: list(calls.map(job, numbered(8), label="")), jobs)
        assert [len(results) for results in stages] == [8, 8]
    assert (server.count, server.most_in_flight) == (32, 5)


def test_items_are_drawn_only_as_needed_and_leaving_cleans_up_running_jobs():
    drawn, started, cleaned = [], [], []

    async def job(item, _):
        started.append(item)
        try:
            await asyncio.sleep(60 if item else 0.02)
        finally:
            await asyncio.sleep(0.01)
            cleaned.append(item)

    with Calls(Settings(concurrency=3)) as calls:
        next(calls.map(job, (drawn.append(item) or item for item in range(1000)), label=""))
    assert len(drawn) <= 6
    assert sorted(cleaned) == sorted(started)


def test_a_stage_that_asks_nothing_imports_no_client():
    script = (
        "import sys; from mcr.flows.pipelines.calling import open_calls\n"
        "from mcr.settings import Settings\n"
        "async def job(item, caller): return item\n"
        "with open_calls(Settings()) as calls: print(*calls.map(job, [7], label=''))\n"
        "print(*{'openai', 'aiohttp', 'tiktoken', 'genai_prices', 'distributed', 'prefect'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["7"]
