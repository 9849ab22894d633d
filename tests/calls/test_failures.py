import asyncio
import random
import time
import traceback
from collections import Counter

import pytest

from mcr.errors import McrError
from mcr.models.questions import Overflow, Unavailable, Unusable
from tests.calls.asking import echo, numbered, run
from tests.model_server import CUT, KEY, RESET, STALL, ModelServer, Raw, completion, error, prompt_of


def in_turn(*replies):
    queue = list(replies)
    return lambda body: queue.pop(0) if queue else echo(body)


PASSING = {
    "429": error(429),
    "500": error(500),
    "gateway": Raw("<html>Bad gateway</html>", 502),
    "reset": RESET,
    "stall": STALL,
    "cut": CUT,
    "not json": Raw('{"choices": [{"mess'),
    "error in a 200": Raw({"error": {"message": "upstream died"}}),
    "429 beside an empty choice": Raw(completion("").body | {"error": {"code": 429, "message": "Slow down"}}),
    "error in the choice": Raw({"choices": [{"message": {"content": ""}, "error": {"code": 502}}]}),
    "402 with a wait": error(402, "Insufficient credits for now", headers={"Retry-After": "0"}),
    "overloaded as a 400": error(400, "The engine is overloaded, try again later"),
    "rate limit as a 403": error(403, "Rate limit exceeded"),
    "broken off": completion("{", "error"),
    "empty for no reason": completion("", None),
}


@pytest.mark.parametrize("kind", PASSING)
def test_a_passing_fault_is_retried(model_server, kind):
    server = model_server(in_turn(PASSING[kind], PASSING[kind]))
    done = run(["p"], time_limit=0.4 if kind == "stall" else None)
    assert (done.answers, server.count, done.spend.paid.calls) == ({"p": "p"}, 3, 1)


@pytest.mark.parametrize("reply", [error(500), error(429), error(429, headers={"Retry-After": "86400"})])
def test_a_server_that_is_down_gets_a_bounded_number_of_calls(model_server, reply):
    server = model_server(lambda _: reply)
    done = run(numbered(400), concurrency=4)
    assert Counter(map(type, done.answers.values())) == {Unavailable: 400}
    assert server.count < 300
    server.reply = echo
    assert run(["p0"]).answers == {"p0": "p0"}


@pytest.mark.parametrize("outage", [[error(503)] * 20, [error(429)] * 9])
def test_a_server_that_was_working_is_given_time_to_come_back(model_server, outage):
    model_server(in_turn({"text": "p0"}, *outage))
    assert not run(numbered(3), concurrency=1).errors


def test_a_closed_port_is_unavailable(monkeypatch):
    with ModelServer(echo) as server:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert "connection" in str(run(["p"]).errors["p"])


def test_prompts_that_always_fail_do_not_take_the_others_with_them(model_server):
    bad = numbered(30)
    model_server(lambda body: error(500) if prompt_of(body) in bad else echo(body))
    assert run(numbered(40), concurrency=1).errors.keys() == set(bad)


def test_all_calls_wait_as_long_as_a_429_says(model_server):
    server = model_server(in_turn(error(429, headers={"retry-after-ms": "300"})))
    assert not run(numbered(3), concurrency=1).errors
    assert server.arrivals[1] - server.arrivals[0] >= 0.3


def test_a_429_slows_the_run_without_a_storm(model_server):
    busy = 0

    async def four_at_a_time(body):
        nonlocal busy
        if busy >= 4:
            return error(429)
        busy += 1
        await asyncio.sleep(0.03)
        busy -= 1
        return echo(body)

    server = model_server(four_at_a_time)
    assert not run(numbered(100), concurrency=32).errors
    assert server.count < 200


def test_429s_at_random_do_not_starve_the_run(model_server):
    chance, in_flight = random.Random(1), []

    async def reply(body):
        in_flight.append(server.in_flight)
        if chance.random() < 0.2:
            return error(429)
        await asyncio.sleep(0.2)
        return echo(body)

    server = model_server(reply)
    assert not run(numbered(100), concurrency=32).errors
    assert max(in_flight[-40:]) >= 16


@pytest.mark.parametrize("limit", [{"requests_per_minute": 1200}, {"tokens_per_minute": 120 * 1200}])
def test_limits_a_minute_spread_the_calls(model_server, limit):
    model_server(echo)
    run(["warm the imports"])
    started = time.monotonic()
    run([prompt * 130 for prompt in numbered(9)], **limit)
    assert time.monotonic() - started >= 8 * 0.05


@pytest.mark.parametrize(
    "reply",
    [
        error(400, code="context_length_exceeded"),
        error(400, type="exceed_context_size_error"),
        error(400, "Provider returned error", code=400, metadata={"raw": '{"error": "prompt is too long"}'}),
        Raw({"object": "error", "message": "This model's maximum context length is 4096 tokens"}, 400),
    ],
)
def test_an_overflow_is_reported_as_that(model_server, reply):
    server = model_server(lambda _: reply)
    assert isinstance(run(["p"]).answers["p"], Overflow)
    assert server.count == 1


@pytest.mark.parametrize(
    "reply",
    [
        error(400, code="content_filter"),
        error(400, "Failed to generate JSON", code="json_validate_failed", failed_generation="API key not valid"),
        error(500, "The model produced invalid content"),
    ],
)
def test_an_error_that_reports_a_refusal_or_bad_output_is_the_models_failure(model_server, reply):
    server = model_server(lambda _: reply)
    assert (type(run(["p"]).answers["p"]), server.count) == (Unusable, 1)


@pytest.mark.parametrize(
    "flagged",
    [
        error(403, "It requires moderation. Your input was flagged", metadata={"flagged_input": "credit balance"}),
        error(403, "Content violates usage guidelines"),
        Raw("<title>Attention Required!</title>Sorry, you have been blocked", 403),
    ],
)
def test_prompts_that_moderation_flags_are_lost_alone(model_server, flagged):
    model_server(lambda body: echo(body) if prompt_of(body) == "fine" else flagged)
    done = run([*numbered(210), "fine"])
    assert done.answers["fine"] == "fine" and all(isinstance(each, Unavailable) for each in done.errors.values())


def test_an_answer_that_was_filed_under_reasoning_is_read(model_server):
    def reply(body):
        message = {"content": "", "reasoning_content": '{"text": "p"}'}
        return Raw({"choices": [{"message": message, "finish_reason": prompt_of(body)}]})

    model_server(reply)
    answers = run(["stop", "length"]).answers
    assert answers["stop"] == "p" and isinstance(answers["length"], Unusable)


def test_an_answer_that_a_gateway_gives_as_a_tool_call_is_read(model_server):
    message = {"content": None, "tool_calls": [{"function": {"name": "json", "arguments": '{"text": "p"}'}}]}
    model_server(lambda _: Raw({"choices": [{"message": message, "finish_reason": "tool_calls"}]}))
    assert run(["p"]).answers == {"p": "p"}


@pytest.mark.parametrize("read", [4096, 2047, 3000])
def test_a_prompt_that_the_server_cut_short_is_unscored_until_it_is_read_whole(model_server, read):
    server = model_server(lambda _: completion('{"text": ""}', usage={"prompt_tokens": read, "completion_tokens": 5}))
    long, roomy = "some words " * 10_000, (" " * 40 + "x\n") * 500
    done = run([long, roomy], question={"retry_unusable": False})
    assert done.errors.keys() == {long} and done.spend.paid.calls == 2
    assert type(done.errors[long]) is Unavailable and "context length" in str(done.errors[long])
    server.reply = echo
    assert not run([long], question={"retry_unusable": False}).errors


@pytest.mark.parametrize(
    ("reply", "status", "advice"),
    [
        (error(401, f"Incorrect API key provided: {KEY}."), 2, "OPENAI_API_KEY"),
        (error(429, f"{KEY} is out", type="insufficient_quota"), 3, "quota"),
        (error(429, code="project_spend_limit_exceeded"), 3, "quota"),
        (Raw([{"error": {"code": 400, "message": "API key not valid."}}], 400), 2, "OPENAI_API_KEY"),
        (Raw({"error": {"code": 402, "message": "Insufficient credits"}}), 3, "quota"),
        (Raw({"code": 401, "msg": "No such token"}), 2, "OPENAI_API_KEY"),
        (error(400, "Access denied", code="Arrearage"), 2, "account was refused"),
        (error(403, "Forbidden"), 2, "OPENAI_API_KEY"),
        (error(400, "The model `m` has been decommissioned"), 2, "model's name"),
        (error(404, code="model_not_found"), 2, "model's name"),
        (error(400, param="response_format"), 2, "json_object"),
        (error(400, "Unsupported value", param="temperature"), 2, "Change temperature"),
    ],
)
def test_an_error_that_every_call_would_meet_stops_the_run(model_server, reply, status, advice):
    server = model_server(lambda _: reply)
    with pytest.raises(McrError, match=advice) as stopped:
        run(numbered(100), concurrency=4, roles={"judge": {"params": {"temperature": 0}}})
    assert stopped.value.exit_status == status
    assert server.count <= 4
    assert KEY not in "".join(traceback.format_exception(stopped.value))


def test_replies_on_their_way_are_kept_when_the_quota_runs_out(model_server):
    async def reply(body):
        await asyncio.sleep(0.1 if prompt_of(body) == "p2" else 0.3)
        return error(429, type="insufficient_quota") if prompt_of(body) == "p2" else echo(body)

    server = model_server(reply)
    with pytest.raises(McrError):
        run(numbered(3))
    server.reply = echo
    assert run(numbered(3)).spend.reused.calls == 2


def test_an_echoed_key_reaches_no_file_result_or_log(model_server, workspace, caplog):
    replies = {"error": error(500, f"Bearer {KEY}, or sk-te****ghij"), "content": {"text": KEY}}
    model_server(lambda body: replies[prompt_of(body)])
    said = str(run(list(replies)).results) + caplog.text
    assert "[key]" in said and "ghij" not in said
    assert not [path for path in workspace.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
