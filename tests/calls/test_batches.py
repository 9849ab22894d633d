import os
from collections import Counter

import pytest

from mcr.errors import McrError
from mcr.models.providers.interface import Submission
from mcr.models.questions import Deferred, Overflow, Unavailable
from tests.calls.asking import DOLLAR_A_TOKEN, ask_twice, echo, numbered, run
from tests.calls.batch_server import EXPIRED, BatchServer
from tests.model_server import Raw, completion, error, prompt_of


@pytest.fixture
def server(model_server):
    return model_server(echo, BatchServer)


def test_each_step_of_a_job_is_one_batch_at_half_price(server):
    done = run([*numbered(30), "p0"], job=ask_twice, batch=True, concurrency=2, prices=DOLLAR_A_TOKEN)
    assert sorted(done.results) == sorted((prompt, f"{prompt}!") for prompt in [*numbered(30), "p0"])
    assert (server.sizes, server.paths) == ([30, 30], [])
    assert done.spend.paid.cost == done.spend.paid.output_tokens / 2
    assert (done.spend.reused.calls, done.spend.exit_status) == (0, 0)
    assert run(numbered(30), job=ask_twice).spend.paid.calls == 0


@pytest.mark.parametrize(("limit", "value"), [("BATCH_REQUESTS", 4), ("BATCH_BYTES", 1700)])
def test_batches_are_split_by_the_providers_limits(server, monkeypatch, limit, value):
    monkeypatch.setattr(f"mcr.models.providers.openai.OpenAI.{limit}", value)
    assert not run(numbered(10), batch=True).errors
    assert sorted(server.sizes) == [2, 4, 4]


def test_batches_take_turns_under_a_limit_on_queued_tokens(server):
    assert not run([prompt * 1500 for prompt in numbered(5)], batch=True, batch_tokens=2500).errors
    assert server.sizes == [2, 2, 1]


def test_only_what_expired_or_failed_is_submitted_again(server):
    once = {"p1": EXPIRED, "p2": error(500)}
    always = {"p3": error(500), "p4": error(400, code="context_length_exceeded")}
    server.reply = lambda body: once.pop(prompt_of(body), None) or always.get(prompt_of(body)) or echo(body)
    done = run(numbered(6), batch=True)
    assert {prompt: type(error) for prompt, error in done.errors.items()} == {"p3": Unavailable, "p4": Overflow}
    assert Counter(server.prompts) == {"p0": 1, "p1": 2, "p2": 2, "p3": 3, "p4": 1, "p5": 1}


def test_a_restart_collects_the_batch_and_pays_for_nothing_twice(server):
    server.on_poll = lambda: 503
    assert len(run(numbered(3), batch=True).errors) == 3
    server.on_poll = None
    direct = run(numbered(3))
    assert [isinstance(error, Deferred) for error in direct.answers.values()] == [True] * 3
    assert "--batch" in direct.spend.markdown()
    assert not run(numbered(4), batch=True).errors
    assert (server.sizes, server.count) == ([3, 1], 4)


def test_a_resumed_batch_goes_to_todays_server_whatever_the_store_says(server, workspace, model_server, monkeypatch):
    server.on_poll = lambda: 503
    run(numbered(3), batch=True)
    server.on_poll, submissions = None, workspace.table("batches", Submission)
    [(address, stored)] = submissions.items()
    with monkeypatch.context() as environment:
        environment.setenv("OPENAI_BASE_URL", stored.model.base_url)
        other = model_server(echo, BatchServer)
        elsewhere = stored.model.replace(base_url=os.environ["OPENAI_BASE_URL"], api_key_env="UNSET_API_KEY")
    assert elsewhere.base_url != stored.model.base_url
    submissions.put(address, stored.replace(model=elsewhere))
    assert not run(numbered(3), batch=True).errors
    assert (server.sizes, other.sizes) == ([3], [])


def test_a_batch_whose_creation_went_unconfirmed_is_found_again(server):
    server.faults = [500]
    assert not run(["p"], batch=True).errors
    server.faults = [401]
    with pytest.raises(McrError):
        run(["q"], batch=True)
    assert not run(["q"], batch=True).errors
    assert server.sizes == [1, 1]


@pytest.mark.parametrize("listing", [error(404), error(501), Raw({"data": [{"id": "same"}], "has_more": True})])
def test_a_server_that_cannot_list_its_batches_still_gets_through_a_failed_creation(server, listing):
    server.faults, server.listing = [500], listing
    assert run(["p"], batch=True).answers == {"p": "p"}


def test_bodies_that_are_cut_off_are_fetched_again_and_nothing_is_paid_twice(server):
    server.cut_once = {"_upload", "_create", "_list", "_retrieve", "_content"}
    assert run(["p"], batch=True).answers == {"p": "p"}
    assert (server.cut_once, server.sizes) == (set(), [1])


def test_a_cancelled_or_refused_batch_is_sent_again_only_by_the_next_command(server):
    server.ending = "cancelled"
    assert "cancelled" in str(run(["p"], batch=True).errors["p"])
    server.ending = "failed"
    with pytest.raises(McrError, match="--batch-tokens"):
        run(["p"], batch=True)
    server.ending = "completed"
    assert not run(["p"], batch=True).errors
    assert server.sizes == [1, 1, 1]


def test_the_budget_holds_for_batches(server):
    server.reply = lambda _: completion('{"text": ""}')
    limited = {"judge": {"params": {"max_completion_tokens": 40}}}
    done = run(numbered(20), batch=True, max_cost=100, prices=DOLLAR_A_TOKEN, roles=limited)
    assert 80 < done.spend.paid.cost <= 100
    assert (done.spend.remaining.calls, done.spend.exit_status) == (20 - server.count, 3)


def test_a_budget_with_no_limit_on_output_does_not_make_many_small_batches(server):
    assert not run(numbered(100), batch=True, max_cost=170_000, prices=DOLLAR_A_TOKEN).errors
    assert server.sizes == [21, 79]


def test_a_server_without_batches_says_so(model_server):
    model_server(echo)
    with pytest.raises(McrError, match="no Batch API"):
        run(["p"], batch=True)
