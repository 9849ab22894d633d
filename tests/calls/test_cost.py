import pytest
import tiktoken
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mcr.errors import McrError
from mcr.models import tokens
from mcr.models.questions import Deferred, Unavailable, Unusable
from mcr.records.hashing import seeded_fraction
from tests.calls.asking import DOLLAR_A_TOKEN, echo, numbered, run, writing
from tests.model_server import STALL, Raw, completion, error, prompt_of

USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 500,
    "prompt_tokens_details": {"cached_tokens": 400},
    "completion_tokens_details": {"reasoning_tokens": 300},
}


def test_spend_comes_from_usage_with_cached_and_reasoning_tokens(model_server):
    model_server(lambda _: completion('{"text": ""}', usage=USAGE))
    paid = run(numbered(2), prices={"m": {"input": 2, "cached_input": 1, "output": 10}}).spend.paid
    assert (paid.input_tokens, paid.cached_tokens, paid.output_tokens, paid.reasoning_tokens) == (2000, 800, 1000, 600)
    assert paid.cost == pytest.approx(2 * (600 * 2 + 400 * 1 + 500 * 10) / 1e6)
    listed = run(["p"], model="gpt-4o-mini").spend.paid
    assert listed.cost == pytest.approx((600 * 0.15 + 400 * 0.075 + 500 * 0.6) / 1e6)


def test_an_unknown_price_or_usage_is_never_zero(model_server):
    server = model_server(echo)
    spend = run(["p"]).spend
    assert spend.paid.cost is None and "unknown" in spend.markdown()
    with pytest.raises(McrError, match=r'\[prices."m"\]'):
        run(["q"], max_cost=100)
    assert server.count == 1
    server.reply = lambda _: completion('{"text": ""}', usage={"prompt_tokens": "n/a"})
    done = run(["r"], prices=DOLLAR_A_TOKEN)
    assert (done.errors, done.spend.paid.cost) == ({}, None)
    server.reply = lambda _: completion('{"text": ""}', usage={"prompt_tokens": 5})
    assert run(["s"], prices=DOLLAR_A_TOKEN).spend.paid.cost is None


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(budget=st.integers(0, 1500), concurrency=st.integers(1, 20), name=st.uuids())
def test_the_budget_is_never_passed_and_nearly_used(model_server, budget, concurrency, name):
    def reply(body):
        written = 1 + int(100 * seeded_fraction(prompt_of(body)))
        return completion('{"text": ""}', usage={"prompt_tokens": 1, "completion_tokens": written})

    server = model_server(reply)
    given = {"prices": DOLLAR_A_TOKEN, "roles": {"judge": {"params": {"max_completion_tokens": 100}}}, "dir": str(name)}
    done = run(numbered(50), max_cost=budget, concurrency=concurrency, **given)
    assert budget - 100 < done.spend.paid.cost <= budget
    assert all(isinstance(error, Deferred) for error in done.errors.values())
    assert (done.spend.exit_status, done.spend.remaining.calls) == (3, 50 - server.count)
    assert not run(numbered(50), **given).errors
    assert server.count == 50


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(budget=st.integers(0, 300_000), concurrency=st.integers(1, 20), name=st.uuids())
def test_the_budget_is_firm_under_default_settings(model_server, budget, concurrency, name):
    model_server(writing(lambda prompt: 1 + int(60_000 * seeded_fraction(prompt, str(name)) ** 3)))
    done = run(numbered(30), max_cost=budget, concurrency=concurrency, prices=DOLLAR_A_TOKEN, dir=str(name))
    assert done.spend.paid.cost <= budget
    assert all(isinstance(error, Unavailable) for error in done.errors.values())


def test_a_budget_is_nearly_used_with_no_reply_cut_off(model_server):
    model_server(writing(900))
    done = run(numbered(80), max_cost=50_000, prices=DOLLAR_A_TOKEN)
    assert (done.spend.paid.cost, set(map(type, done.errors.values()))) == (49_500, {Deferred})


def test_a_limit_that_the_model_does_not_take_is_lowered(model_server):
    too_high = error(400, "max_tokens is too large: 16000. This model supports at most 4096 completion tokens")
    server = model_server(lambda body: too_high if body["max_tokens"] > 4096 else writing(int(prompt_of(body)))(body))
    for outcome in (Unavailable, Unusable):
        done = run(["10", "9000"], max_cost=1e6, prices=DOLLAR_A_TOKEN)
        assert {prompt: type(error) for prompt, error in done.errors.items()} == {"9000": outcome}
    assert server.requests[-1]["max_tokens"] == 4000


def test_a_server_that_bills_short_prompts_as_much_as_long_ones_does_not_pass_the_budget(model_server):
    model_server(lambda _: completion('{"text": ""}', usage={"prompt_tokens": 10_000, "completion_tokens": 1}))
    done = run(["long " * 3000, *numbered(20)], max_cost=45_000, prices={"m": {"input": 1e6, "output": 0}})
    assert done.spend.paid.cost == 40_000


def test_replies_without_usage_use_up_the_budget(model_server):
    server = model_server(lambda _: Raw({"choices": [{"message": {"content": '{"text": ""}'}}]}))
    done = run(numbered(20), max_cost=48_000, prices=DOLLAR_A_TOKEN)
    assert (server.count, len(done.errors), done.spend.paid.cost) == (3, 17, None)


def test_an_abandoned_attempt_counts_against_the_budget(model_server):
    server = model_server(lambda _: STALL)
    done = run(["p"], max_cost=3000, prices=DOLLAR_A_TOKEN, time_limit=0.2)
    assert isinstance(done.answers["p"], Deferred)
    assert server.count <= 1


def test_a_dry_run_counts_what_is_not_stored_and_calls_nothing(model_server, monkeypatch):
    server = model_server(lambda _: completion('{"text": ""}'))
    run(numbered(3))
    monkeypatch.delenv("OPENAI_API_KEY")
    spend = run(numbered(10) * 2, dry_run=True, prices=DOLLAR_A_TOKEN).spend
    assert (server.count, spend.reused.calls, spend.remaining.calls, spend.exit_status) == (3, 3, 7, 0)
    assert spend.remaining.cost == spend.remaining.output_tokens == 7 * 20
    assert run(numbered(10), dry_run=True, batch=True, prices=DOLLAR_A_TOKEN).spend.remaining.cost == 7 * 10


@pytest.fixture
def encodings(monkeypatch):
    """Our own in place of tiktoken's, so that nothing can be downloaded."""
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256}

    def unreachable():
        raise ConnectionError

    constructors = {
        "pairs": lambda: {"name": "pairs", "pat_str": ".+", "mergeable_ranks": ranks, "special_tokens": {"<|e|>": 257}},
        "remote": unreachable,
    }
    monkeypatch.setattr(tiktoken.registry, "ENCODING_CONSTRUCTORS", constructors)


def test_tokens_are_counted_by_the_encoding_or_by_bytes(encodings):
    assert tokens.count_tokens("abab<|e|>", "pairs") == 7
    assert tokens.fits("ab" * 10, 10, "pairs") and not tokens.fits("ab" * 10, 9, "pairs")
    assert tokens.count_tokens("éééé", "bytes") == 3
    with pytest.raises(McrError, match="did you mean 'pairs'"):
        tokens.count_tokens("ab", "pair")


def test_a_download_that_fails_has_a_way_out(encodings):
    assert tokens.fits("short", 5, "remote")
    with pytest.raises(McrError, match="--tokenizer bytes"):
        tokens.fits("longer", 5, "remote")
