"""`mcr doctor`, and the check of the models that comes before a run."""

from pathlib import Path

import pytest
from aiohttp import web

from tests.any_answer import any_answer
from tests.conftest import NOWHERE
from tests.github.made_up import REPO, made_up_pull
from tests.github_stand_in import StandIn
from tests.model_server import KEY, ModelServer, error
from tests.provider_servers import ClaudeServer, GeminiServer
from tests.stories import reviewed_once


class ListingServer(ModelServer):
    models = ({"id": "m"}, {"id": "old", "shutdown_date": "2026-02-01"}, {"id": "later", "shutdown_date": "2999-01-01"})
    lists = 0

    async def _models(self, request):
        self.lists += 1
        return await super()._models(request)


@pytest.fixture
def github(monkeypatch):
    with StandIn() as stand_in:
        stand_in.add(made_up_pull(2))
        for name, value in stand_in.env.items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def built(mcr):
    reviewed_once().save(Path("saved"))
    mcr("build", "--from", "saved", "--model", "offline")


def failed(done):
    return {check["name"]: check["detail"] for check in done.json["checks"] if not check["ok"]}


def test_a_sound_setup_passes_for_one_call_a_model_and_writes_nothing(mcr, model_server, github, workspace):
    servers = [model_server(any_answer, kind) for kind in (ListingServer, ClaudeServer, GeminiServer)]
    roles = (
        "--model",
        "openai/later",
        "--judge",
        "openai/later",
        "--reviewer",
        "anthropic/m",
        "--reviewer",
        "google/m",
    )
    shown = mcr("doctor", "--repo", REPO, *roles).stdout
    assert [server.count for server in servers] == [1, 1, 1]
    assert "GraphQL points left" in shown and "2999-01-01" in shown and "annotator openai/later" in shown
    assert KEY not in shown and not workspace.root.exists()


def test_every_fault_is_named_in_one_run(mcr, model_server, github, monkeypatch):
    model_server(lambda body: "Certainly!", ListingServer)
    reviewers = [
        word for name in ("openai/m", "openai/old", "openai/typo", "anthropic/m") for word in ("--reviewer", name)
    ]
    done = mcr("doctor", "--repo", "acme/absent", *reviewers, "--max-cost", 1, "--judge", "ofline", "--json", status=1)
    faults = failed(done)
    assert "repo scope" in faults["acme/absent"]
    assert "response_format" in faults["reviewer openai/m, key and structured output"]
    assert "[prices." in faults["reviewer openai/m, price"]
    assert "shut down on 2026-02-01" in faults["reviewer openai/old, model"]
    assert "does not list it" in faults["reviewer openai/typo, model"]
    assert "ANTHROPIC_API_KEY" in faults["reviewer anthropic/m"]
    assert "offline" in faults["judge ofline"]


def test_a_refused_key_a_dead_server_and_a_spent_quota_fail(mcr, model_server, github, monkeypatch):
    model_server(lambda body: error(401, "Incorrect API key"))
    github.limits["graphql"] = 0
    faults = failed(mcr("doctor", "--repo", REPO, "--model", "openai/m", "--json", status=1))
    assert "quota is spent" in faults["GitHub"]
    assert "OPENAI_API_KEY" in faults["annotator openai/m, key and structured output"]
    monkeypatch.setenv("GITHUB_TOKEN", "expired")
    monkeypatch.setenv("GITHUB_API_URL", NOWHERE)
    assert "no answer" in failed(mcr("doctor", "--repo", REPO, "--json", status=1))["GitHub"]


def test_missing_tools_fail(mcr, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    assert set(failed(mcr("doctor", "--reviewer", "command:tool", "--json", status=1))) == {"git", "sandbox"}


@pytest.mark.parametrize("name", ["old", "typo"])
def test_a_model_that_is_not_offered_stops_a_run_before_any_source_is_read(name, mcr, model_server, github, built):
    server, model = model_server(any_answer, ListingServer), f"openai/{name}"
    for command in (
        ("build", "--repo", REPO, "--model", model),
        ("build", "--repo", REPO, "--model", model, "--dry-run"),
        ("mine", "no-such-repository", "--model", model),
        ("evaluate", "--reviewer", "openai/m", "--judge", model),
        ("review", "--reviewer", model, "--dry-run"),
    ):
        assert model in mcr(*command, status=2).stderr
    assert (server.count, github.requests) == (0, [])


def test_a_finished_run_makes_no_request_even_once_its_model_is_retired(mcr, model_server, built, workspace):
    server = model_server(any_answer, ListingServer)
    command = ("evaluate", "--reviewer", "openai/m", "--judge", "openai/m")
    mcr(*command)
    before, server.models = (server.count, server.lists), ListingServer.models[1:]
    mcr(*command)
    mcr(*command, "--dry-run")
    assert (server.count, server.lists) == before
    assert "does not list it" in mcr(*command, "--repeats", 2, "--dry-run", status=2).stderr


def test_a_key_that_may_not_list_models_can_still_review(mcr, model_server, built):
    class Restricted(ModelServer):
        async def _models(self, _):
            return web.json_response({"error": {"message": "Missing scopes: api.model.read"}}, status=403)

    server = model_server(any_answer, Restricted)
    mcr("evaluate", "--reviewer", "openai/m", "--judge", "offline")
    assert server.count


def test_a_model_that_the_list_lacks_can_be_vouched_for(mcr, model_server, built):
    server = model_server(any_answer, ListingServer)
    command = ("evaluate", "--reviewer", "openai/hidden", "--judge", "offline")
    assert "unlisted = true" in mcr(*command, status=2).stderr
    Path("mcr.toml").write_text("[roles.reviewer]\nunlisted = true\n")
    mcr(*command)
    assert server.count
