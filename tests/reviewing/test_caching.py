"""What a run pays at stand-ins that bill by the providers' cache rules."""

import pytest

from mcr.models.jobs import longest_first
from mcr.records.tasks import CodeDiff, Event
from tests.billing import BILLING_SERVERS, FINDING, BillingClaude, BillingOpenAI
from tests.builders import dataset_of, row
from tests.model_server import STALL, prompt_of

ROUNDS = 6  # More than a request has breakpoints.


def change(pr, number):
    lines = 700 if number == 1 else 30
    return f"diff --git a/{number}.py b/{number}.py\n@@ -0,0 +1,{lines} @@\n" + f"+value = compute({pr})\n" * lines


def rounds(pr, count=ROUNDS, edited_in=None):
    events = []
    for number in range(1, count + 1):
        yield row(
            pr,
            number,
            pr_description="Edited" if edited_in and number >= edited_in else "First",
            events_up_to_round=tuple(events),
            code_diff=CodeDiff(diff=change(pr, number)),
            cumulative_diff="".join(change(pr, each) for each in range(1, number + 1)),
        )
        events.append(Event(event_id="push", round_id=number, event_type="commit", patch=change(pr, number)))
        events.append(Event(event_id="said", round_id=number, event_type="review_comment", body="Mend this."))


def reply(_):
    return {"defects": [FINDING]}


def review(mcr, server, *flags, status=0):
    return mcr("review", "--reviewer", server.model, "--json", *flags, status=status).json["spend"]


@pytest.mark.parametrize(("kind", "history"), [*((kind, "people") for kind in BILLING_SERVERS), (BillingClaude, "own")])
def test_later_rounds_are_read_from_the_cache_as_a_dry_run_foretells(mcr, workspace, model_server, kind, history):
    dataset_of(workspace, [*rounds(1), *rounds(2, 1), *rounds(3, 2)])
    server = model_server(reply, kind, latency=0.01)
    server.token_bytes = 3
    quoted = review(mcr, server, "--history", history, "--dry-run", "--tokenizer", "bytes")["remaining"]
    paid = review(mcr, server, "--history", history)["paid"]
    assert server.cost < 0.55 * server.tokens["input"] and not server.unread_tokens
    assert (paid["cached_tokens"], paid["cache_write_tokens"]) == (server.tokens["read"], server.tokens["written"])
    for tokens in ("input_tokens", "cached_tokens", "cache_write_tokens"):
        assert quoted[tokens] == pytest.approx(paid[tokens], rel=0.05)


@pytest.mark.parametrize("flags", [(), ("--history", "none"), ("--max-prompt-tokens", 8000)])
def test_nothing_is_written_that_the_next_round_does_not_repeat(mcr, workspace, model_server, flags):
    dataset_of(workspace, [*rounds(1, edited_in=3), *rounds(2, 2, edited_in=2)])
    server = model_server(reply, BillingOpenAI)
    review(mcr, server, *flags)
    assert server.count == ROUNDS + 2 and not server.unread_tokens
    assert server.tokens["read"] or flags


def test_a_last_round_writes_nothing_after_a_round_that_an_earlier_command_paid_for(mcr, workspace, model_server):
    dataset_of(workspace, rounds(1, 2))
    server = model_server(reply, BillingOpenAI)
    review(mcr, server)
    server.lifetime = 0
    written = server.tokens["written"]
    assert review(mcr, server, "--history", "own")["reused"]["calls"] == 1
    assert server.tokens["written"] == written


def test_a_batch_asks_for_no_cache(mcr, workspace, model_server):
    dataset_of(workspace, rounds(1, 3))
    server = model_server(reply, BillingClaude)
    review(mcr, server, "--batch")
    assert (server.count, len(server.batches), server.tokens["written"]) == (3, 1, 0)


def test_a_dry_run_learns_the_models_tokens_from_its_bills(mcr, workspace, model_server):
    dataset_of(workspace, [*rounds(1, 2), *rounds(2, 3)])
    server = model_server(reply, BillingOpenAI)
    server.token_bytes = 4.5
    review(mcr, server, "--limit", 1)
    quoted = review(mcr, server, "--dry-run")["remaining"]["cost"]
    assert quoted == pytest.approx(review(mcr, server)["paid"]["cost"], rel=0.02)


def test_an_answer_from_before_an_outage_does_not_make_a_time_out_the_models_fault(mcr, workspace, model_server):
    dataset_of(workspace, [*rounds(1, 2), *rounds(2, 2)])
    server = model_server(lambda body: reply(body) if "defects of round 1" in prompt_of(body) else STALL)
    command = ("review", "--reviewer", "openai/m", "--time-limit", 0.1, "--json")
    mcr(*command, status=3)
    server.reply = lambda _: STALL
    [run] = mcr(*command, status=3).json["runs"]
    assert (run["failed"], run["unscored"]) == (0, 2)


def test_a_long_item_that_comes_last_is_not_left_to_the_end():
    items = ["a", "b", "c", "d", "e", "f", "g", "long"]
    assert list(longest_first(items, len, at_once=1)) == ["a", "b", "c", "long", "d", "e", "f", "g"]
