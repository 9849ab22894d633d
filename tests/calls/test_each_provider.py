"""What must hold alike for every provider, against stand-ins that speak its own wire format."""

import importlib
import re
import subprocess
import sys
from datetime import date
from functools import partial

import pytest
from aiohttp import web
from pydantic import BaseModel

from mcr import registry
from mcr.building.annotation.model import _linking_of
from mcr.errors import McrError
from mcr.models.models import resolve_model
from mcr.models.providers.model_lists import Listing, find_model
from mcr.models.questions import Overflow, Question, TimedOut, Unavailable, Unusable
from mcr.models.requests import build_request
from mcr.models.session import Calls
from mcr.records.base import Record
from mcr.settings import Settings
from tests.any_answer import any_answer
from tests.calls import asking
from tests.calls.asking import DOLLAR_A_TOKEN, Echo, ask_twice, echo, numbered, writing
from tests.calls.batch_server import BatchServer
from tests.calls.test_failures import in_turn
from tests.conftest import ROOT
from tests.model_server import CUT, KEY, RESET, STALL, Raw, completion, error
from tests.provider_servers import ClaudeServer, GeminiServer, claude_error, gemini_error

SERVERS = {"openai": BatchServer, "anthropic": ClaudeServer, "google": GeminiServer}


@pytest.fixture(params=registry.names("provider"))
def provider(request):
    return request.param


@pytest.fixture
def server(model_server, provider):
    return model_server(echo, SERVERS[provider])


@pytest.fixture
def run(provider):
    return partial(asking.run, provider=provider)


def test_a_reply_is_read_priced_and_paid_for_once(server, run, provider):
    usage = {
        "prompt_tokens": 1000,
        "completion_tokens": 500,
        "prompt_tokens_details": {"cached_tokens": 400, "cache_write_tokens": 100},
        "completion_tokens_details": {"reasoning_tokens": 300},
    }
    server.reply = lambda _: completion('{"text": "yes"}', usage=usage)
    done = run(["p"], prices={"m": {"input": 2, "cached_input": 1, "cache_write": 3, "output": 10}})
    paid, written = done.spend.paid, 0 if provider == "google" else 100
    assert done.answers == {"p": "yes"}
    assert (paid.input_tokens, paid.cached_tokens, paid.cache_write_tokens) == (1000, 400, written)
    assert (paid.output_tokens, paid.reasoning_tokens) == (500, 300)
    assert paid.cost == pytest.approx((600 * 2 + 400 * 1 + written * 1 + 500 * 10) / 1e6)
    assert KEY in str(list(server.headers[0].values()))
    assert (run(["p"], max_cost=0, question={"cache_ends": (1,)}).answers, server.count) == ({"p": "yes"}, 1)


def test_current_models_have_a_listed_price(server, run, provider):
    name = {"openai": "gpt-6-luna", "anthropic": "claude-haiku-5-5", "google": "gemini-3.5-flash"}[provider]
    assert run(["p"], model=name).spend.paid.cost > 0


def test_passing_faults_are_retried(server, run):
    server.reply = in_turn(error(429), error(529), RESET, CUT, Raw('{"cont'), Raw("<html>", 502), Raw({}))
    assert (run(["p"]).answers, server.count) == ({"p": "p"}, 8)


@pytest.mark.parametrize("finish_reason", ["length", "content_filter"])
def test_a_reply_that_the_model_left_unfinished_is_its_failure(server, run, finish_reason):
    server.reply = lambda _: completion('{"text": "p"}', finish_reason)
    assert isinstance(run(["p"]).answers["p"], Unusable)


def test_a_server_that_hangs_is_asked_again_once_it_recovers(server, run):
    server.reply = lambda _: STALL
    assert isinstance(run(["p"], time_limit=0.1).answers["p"], TimedOut)
    server.reply = echo
    assert run(["p"], question={"retry_unusable": False}).answers == {"p": "p"}


@pytest.mark.parametrize("batch", [False, True])
def test_the_budget_is_firm_and_a_reply_that_it_cut_off_is_asked_again(server, run, batch):
    server.reply = writing(30_000)
    given = {"prices": DOLLAR_A_TOKEN, "batch": batch, "question": {"retry_unusable": False}}
    done = run(numbered(3), max_cost=5000, **given)
    assert 0 < done.spend.paid.cost <= 5000
    assert len(done.errors) == 3 and all(isinstance(each, Unavailable) for each in done.errors.values())
    assert run(["p0"], max_cost=5000, **given).spend.paid.calls == 0
    assert not run(numbered(3), **given).errors


def test_each_step_is_one_batch_and_a_lost_confirmation_or_a_restart_pays_nothing_twice(server, run):
    server.faults = [500]
    done = run(numbered(3), job=ask_twice, batch=True, prices=DOLLAR_A_TOKEN)
    assert done.answers == {prompt: f"{prompt}!" for prompt in numbered(3)}
    assert (len(server.batches), server.count, done.spend.paid.cost) == (2, 6, done.spend.paid.output_tokens / 2)
    server.is_polled, server.on_poll = False, lambda: 503
    assert run(["q"], batch=True).errors
    server.is_polled, server.on_poll = True, None
    assert (run(["q"], batch=True).answers, server.count) == ({"q": "q"}, 7)


def test_a_passing_fault_in_a_batch_is_submitted_again(server, run):
    server.reply = in_turn(claude_error(529, "overloaded_error", "Overloaded"))
    assert (run(numbered(2), batch=True).errors, server.count) == ({}, 3)


def test_a_batch_that_was_never_made_is_submitted_by_the_next_command(server, run):
    server.faults = [401]
    with pytest.raises(McrError, match="key was refused"):
        run(["p"], batch=True)
    server.batches.clear()
    assert run(["p"], batch=True).answers == {"p": "p"}


def test_a_model_can_be_looked_up(server, provider):
    with Calls(Settings()) as calls:
        found, unknown, old = (
            calls.look_up(resolve_model(Settings(), "judge", f"{provider}/{name}")) for name in ("m", "new", "old")
        )
    assert (found, unknown, server.count) == (Listing(exists=True), Listing(exists=False), 0)
    retired = Listing(exists=True, retired=True, shutdown=date(2026, 2, 1))
    assert old == (unknown if provider == "google" else retired)


def test_a_server_may_lack_a_list_of_models_but_not_the_batches_that_are_asked_for(model_server, provider):
    bare = type("Bare", (SERVERS[provider],), {"routes": lambda _: []})
    model_server(echo, bare)
    with Calls(Settings()) as calls:
        assert calls.look_up(resolve_model(Settings(), "judge", f"{provider}/m")) == Listing()
    with pytest.raises(McrError, match="leave out --batch"):
        asking.run(["p"], batch=True, provider=provider)


def looked_up(model_server, provider, name, respond):
    async def models(request):
        if provider == "anthropic" and not request.path.endswith("/models"):
            return web.Response(status=404)
        return respond(request.query)

    model_server(echo, type("Lister", (SERVERS[provider],), {"routes": lambda _: [web.get("/{path:.*}", models)]}))
    with Calls(Settings()) as calls:
        return calls.look_up(resolve_model(Settings(), "judge", f"{provider}/{name}"))


@pytest.mark.parametrize(
    ("status", "body"), [(403, "Forbidden"), (410, "Gone"), (200, "<html>"), (200, '{"data": [1], "models": [1]}')]
)
def test_a_list_that_is_withheld_or_unreadable_tells_nothing(model_server, provider, status, body):
    response = web.Response(status=status, text=body, content_type="application/json")
    assert looked_up(model_server, provider, "m", lambda _: response) == Listing()


def test_a_bad_key_shows_when_the_list_is_asked_for(model_server, provider):
    with pytest.raises(McrError, match="key was refused"):
        looked_up(model_server, provider, "m", lambda _: web.json_response({"error": {"code": 401}}, status=401))


def test_every_page_of_the_list_is_read(model_server, provider):
    def page(query):
        if query.keys() & {"after", "after_id", "pageToken"}:
            return web.json_response({"data": [{"id": "b"}], "has_more": False, "models": [{"name": "models/b"}]})
        more = {"has_more": True, "last_id": "a", "nextPageToken": "a"}
        return web.json_response({"data": [{"id": "a"}], "models": [{"name": "models/a"}]} | more)

    assert [looked_up(model_server, provider, name, page).exists for name in "bc"] == [True, False]


@pytest.mark.parametrize(
    ("name", "entry", "exists"),
    [
        ("org/model:nitro", "org/model", True),
        ("Org/Model", "org/model:latest", True),
        ("llama3:latest", "llama3", True),
        ("bedrock/any", "bedrock/*", True),
        ("claude-sonnet-4-5", "claude-sonnet-4-5-20250929", True),
        ("mistral-large-latest", "mistral-large-2411", True),
        ("local", "/models/q.gguf", None),
        ("llama3:70b", "llama3:latest", False),
        ("org/model", "org/model:free", False),
        ("gpt-5", "gpt-5-mini", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
    ],
)
def test_a_list_need_not_spell_a_name_as_a_call_does(name, entry, exists):
    assert find_model(name, [(entry, Listing(exists=True))]).exists is exists


def test_a_prompt_that_was_cut_short_is_noticed_at_any_server(server, run):
    server.reply = lambda _: completion('{"text": ""}', usage={"prompt_tokens": 4096, "completion_tokens": 5})
    [lost] = run(["some words " * 10_000]).errors.values()
    assert "context length" in str(lost)


def answer_types(provider):
    """The types that each `Question` names or its module defines, found in the source so that none is missed."""
    most_unions = registry.load("provider", provider).MOST_UNIONS
    yield from (_linking_of(count, most_unions) for count in (1, 17, 60))
    for path in (path for folder in ("mcr", "evaluation") for path in (ROOT / folder).rglob("*.py")):
        named = re.findall(r"\bQuestion\((?:[^,]*,){2}\s*(\w+)", path.read_text())
        if named and not path.is_relative_to(ROOT / "mcr" / "models"):
            dotted = ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("mcr.")
            module = importlib.import_module(f"mcr.{dotted}")
            kinds = [
                kind
                for name, kind in vars(module).items()
                if isinstance(kind, type) and issubclass(kind, BaseModel)
                if name in named or (kind.__module__ == module.__name__ and not issubclass(kind, Record))
            ]
            assert kinds, path
            yield from kinds


async def served_by(model, kind: type[BaseModel], caller):
    try:
        return (await caller.ask(model, Question("any", "p", kind))).served_by
    except Unusable:  # A type's own validators may refuse a made-up value. The server took the schema.
        return "m"


def test_every_schema_fits_every_provider(server, provider):
    server.reply, kinds = any_answer, list(answer_types(provider))
    with Calls(Settings()) as calls:
        job = partial(served_by, resolve_model(Settings(), "judge", f"{provider}/m"))
        names = set(calls.map(job, kinds, label="any"))
    assert len(kinds) >= 14 and names <= {"m", "m-2026"} and (provider == "openai" or "m-2026" in names)


def test_reasoning_and_caching_reach_claude_in_its_own_terms(model_server):
    server = model_server(echo, ClaudeServer)
    params = {"reasoning_effort": "high", "max_completion_tokens": 900}
    asking.run(
        ["shared, own"], provider="anthropic", roles={"judge": {"params": params}}, question={"cache_ends": (7,)}
    )
    [sent] = server.sent
    assert (sent["output_config"]["effort"], sent["thinking"], sent["max_tokens"]) == (
        "high",
        {"type": "adaptive"},
        900,
    )
    assert sent["messages"][0]["content"] == [
        {"type": "text", "text": "shared,", "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": " own"},
    ]


def test_reasoning_reaches_gemini_in_its_own_terms_and_an_unknown_parameter_is_refused(model_server):
    server = model_server(echo, GeminiServer)
    asking.run(["p"], provider="google", roles={"judge": {"params": {"reasoning_effort": "low", "max_tokens": 900}}})
    config = server.sent[0]["generationConfig"]
    assert (list(config["thinkingConfig"].values()), config["maxOutputTokens"]) == (["LOW"], 900)
    with pytest.raises(McrError, match="tempreature"):
        asking.run(["p"], provider="google", roles={"judge": {"params": {"tempreature": 0}}})


def test_openai_writes_only_the_cache_that_a_request_asks_for(model_server):
    server = model_server(lambda _: {"text": ""})
    for name, prompt, ends in [("gpt-6-luna", "a", ()), ("gpt-6-luna", "bc", (1,)), ("gpt-4o", "de", (1,))]:
        asking.run([prompt], model=name, question={"cache_ends": ends})
    assert [body.get("prompt_cache_options") for body in server.requests] == [{"mode": "explicit"}] * 2 + [None]
    marked = {"type": "text", "text": "b", "prompt_cache_breakpoint": {"mode": "explicit"}}
    assert [body["messages"][0]["content"] for body in server.requests] == [
        "a",
        [marked, {"type": "text", "text": "c"}],
        "de",
    ]
    server.reply = lambda body: (
        error(400, "Unknown: prompt_cache_options") if "prompt_cache_options" in body else echo(body)
    )
    assert not asking.run(numbered(3), model="gpt-6-luna").errors


DAILY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}


@pytest.mark.parametrize(
    ("provider", "reply", "advice"),
    [
        ("anthropic", claude_error(400, "invalid_request_error", "Your credit balance is too low"), "add credit"),
        ("anthropic", claude_error(401, "authentication_error", "invalid x-api-key"), "ANTHROPIC_API_KEY"),
        ("anthropic", claude_error(404, "not_found_error", "model: m"), "model's name"),
        ("google", gemini_error(400, "INVALID_ARGUMENT", "API key not valid. Please pass one."), "GEMINI_API_KEY"),
        ("google", gemini_error(400, "FAILED_PRECONDITION", "User location is not supported"), "account was refused"),
        ("google", gemini_error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota", DAILY), "quota"),
    ],
)
def test_a_fault_of_the_account_stops_the_run(server, run, reply, advice):
    server.reply = lambda _: reply
    with pytest.raises(McrError, match=advice):
        run(numbered(9), concurrency=1)
    assert server.count == 1


@pytest.mark.parametrize(
    ("provider", "reply", "kind"),
    [
        ("anthropic", claude_error(400, "invalid_request_error", "prompt is too long: 300000 tokens"), Overflow),
        ("google", gemini_error(400, "INVALID_ARGUMENT", "The input exceeds the maximum number of tokens"), Overflow),
        ("google", Raw({"promptFeedback": {"blockReason": "SAFETY"}}), Unusable),
    ],
)
def test_a_fault_of_one_prompt_loses_that_call_alone(server, run, reply, kind):
    server.reply = in_turn(reply)
    assert list(map(type, run(numbered(2), concurrency=1).errors.values())) == [kind]


@pytest.mark.parametrize("provider", ["google"])
def test_gemini_says_how_long_to_wait_in_the_body(server, run):
    server.reply = in_turn(
        gemini_error(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota", {"retryDelay": "0.3s"})
    )
    assert not run(["p"]).errors
    assert server.arrivals[1] - server.arrivals[0] >= 0.3


def test_an_address_is_that_of_the_last_release_and_differs_by_provider():

    settings = Settings(dry_run=True, roles={"judge": {"base_url": "http://localhost/v1"}})
    models = [resolve_model(settings, "judge", f"{provider}/m") for provider in SERVERS]
    addresses = [build_request(model, Question("ask", "p", Echo)).address for model in models]
    assert (addresses[0], len(set(addresses))) == ("54257526509c1e9518d5357bb860db46", 3)


def test_no_sdk_is_imported_until_a_call_is_made():
    script = (
        "import sys, mcr.models.session, mcr.registry as r; [r.load('provider', name) for name in r.names('provider')];"
        "sys.exit(bool(sys.modules.keys() & {'openai', 'anthropic', 'google.genai'}))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
