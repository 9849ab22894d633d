import json
from pathlib import Path

import pytest

from mcr.errors import McrError
from mcr.models.questions import Deferred, Overflow, Unusable
from tests.calls.asking import DOLLAR_A_TOKEN, ask_twice, echo, numbered, run
from tests.model_server import completion, error


def requests():
    return [json.loads(line) for path in sorted(Path("out").iterdir()) for line in path.read_text().splitlines()]


def answer(name, row):
    Path("in").mkdir(exist_ok=True)
    rows = [{"custom_id": request["custom_id"]} | row(request["body"]) for request in requests()]
    Path("in", name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def exchange(prompts, **given):
    return run(prompts, write_requests="out", read_answers="in", **given)


def as_in_a_batch(raw):
    return lambda _: {"id": "r", "response": {"status_code": raw.status, "body": raw.body}, "error": None}


def test_each_exchange_advances_a_step_with_no_server_or_key():
    first = exchange(numbered(3) * 2, job=ask_twice)
    assert (first.spend.exit_status, len(requests())) == (3, 3)
    assert requests()[0].keys() == {"custom_id", "method", "url", "body"}
    answer("1.jsonl", lambda body: {"content": json.dumps(echo(body))})
    assert exchange(numbered(3), job=ask_twice).spend.exit_status == 3
    answer("2.jsonl", lambda body: {"content": echo(body)})
    last = exchange(numbered(3), job=ask_twice)
    assert last.answers == {prompt: f"{prompt}!" for prompt in numbered(3)}
    assert (last.spend.exit_status, last.spend.paid.cost, requests()) == (0, None, [])


def test_an_answer_is_stored_as_if_the_server_had_given_it(model_server):
    server = model_server(echo)
    run(["p"], write_requests="out")
    answer("output.jsonl", as_in_a_batch(completion('{"text": "from a file"}')))
    assert run(["p"], read_answers="in", dry_run=True).spend.paid.calls == 0
    assert run(["p"], read_answers="in/output.jsonl", prices=DOLLAR_A_TOKEN).spend.paid.cost == 10
    assert (run(["p"]).answers, server.count) == ({"p": "from a file"}, 0)


def test_an_unusable_answer_is_billed_once_and_a_later_one_replaces_it():
    run(["p"], write_requests="out")
    answer("1.jsonl", lambda _: {"content": "GRID: C"})
    assert isinstance(exchange(["p"]).answers["p"], Unusable)
    assert (exchange(["p"]).spend.paid.calls, len(requests())) == (0, 1)
    answer("2.jsonl", lambda body: {"content": echo(body)})
    answer("3.jsonl", as_in_a_batch(error(500)))
    assert exchange(["p"]).answers == {"p": "p"}


@pytest.mark.parametrize(("raw", "result"), [(error(500), Deferred), (error(400, "prompt is too long"), Overflow)])
def test_an_error_row_is_no_answer(raw, result):
    run(["p"], write_requests="out")
    answer("errors.jsonl", as_in_a_batch(raw))
    assert type(exchange(["p"]).answers["p"]) is result


def test_a_filtered_prompt_is_a_refusal_and_is_not_asked_for_again():
    run(["p"], write_requests="out")
    answer("errors.jsonl", as_in_a_batch(error(400, code="content_filter")))
    assert isinstance(exchange(["p"]).answers["p"], Unusable)
    assert requests() == []


def test_a_request_file_is_not_taken_for_answers():
    run(["p"], write_requests="out")
    with pytest.raises(McrError, match=r"requests.jsonl:1: an answer needs `content`"):
        run(["p"], read_answers="out")
    assert run(["p"], read_answers="out", write_requests="out").spend.remaining.calls == 1
