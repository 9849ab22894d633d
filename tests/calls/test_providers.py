from pathlib import Path

import pytest

from mcr.errors import McrError
from mcr.models.models import resolve_model
from mcr.settings import Settings
from mcr.settings.calls import Endpoint
from mcr.settings.loading import load_settings
from tests.calls.asking import echo, run
from tests.model_server import KEY, completion


def test_a_plain_call_sends_a_strict_schema_and_no_parameter(model_server):
    server = model_server(echo)
    run(["p"])
    assert server.requests[0].keys() == {"model", "messages", "response_format"}
    assert server.requests[0]["response_format"]["json_schema"]["strict"] is True
    assert (server.paths, server.headers[0]["Authorization"]) == (["/v1/chat/completions"], f"Bearer {KEY}")


def test_a_role_has_its_own_server_key_and_parameters(model_server, monkeypatch):
    own, usual = model_server(echo), model_server(echo)
    monkeypatch.setenv("OWN_KEY", "own\n")
    params = {"reasoning_effort": "high", "chat_template_kwargs": {"enable_thinking": False}}
    run(["p"], roles={"judge": {"base_url": own.url + "/", "api_key_env": "OWN_KEY", "params": params}})
    assert own.headers[0]["Authorization"] == "Bearer own"
    assert own.requests[0].items() >= params.items()
    assert usual.count == 0


def test_one_servers_key_is_not_sent_to_another(model_server):
    own, _ = model_server(echo), model_server(echo)
    run(["p"], roles={"judge": {"base_url": own.url}})
    assert KEY not in str(own.headers)


def test_a_named_reviewer_refines_its_role(model_server):
    model_server(echo)
    settings = Settings(roles={"reviewer": {"params": {"seed": 1, "top_p": 0.5}, "response_format": "text"}})
    model = resolve_model(settings, "reviewer", "openai/org/m", Endpoint(params={"seed": 2}))
    assert (model.name, model.params, model.response_format) == ("org/m", {"seed": 2, "top_p": 0.5}, "text")
    assert KEY not in model.to_json()


def test_azure_gets_its_path_version_and_header(model_server):
    server = model_server(echo)
    azure = {"base_url": server.url.removesuffix("/v1"), "api_version": "2024-10-21", "api_key_env": "OPENAI_API_KEY"}
    assert not run(["p"], model="my-deployment", roles={"judge": azure}).errors
    assert server.paths == ["/openai/deployments/my-deployment/chat/completions?api-version=2024-10-21"]
    assert server.headers[0]["api-key"] == KEY


@pytest.mark.parametrize(("style", "sent"), [("json_object", {"type": "json_object"}), ("text", None)])
def test_a_server_without_schemas_finds_it_in_the_prompt(model_server, style, sent):
    parts = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": '{"text": "p"}'}]
    server = model_server(lambda _: completion(parts))
    assert run(["p"], roles={"judge": {"response_format": style}}).answers == {"p": "p"}
    assert server.requests[0].get("response_format") == sent
    assert '"required": ["text"]' in server.prompts[0]


def test_a_missing_key_matters_only_where_a_server_is_called():
    with pytest.raises(McrError, match="set OPENAI_API_KEY"):
        resolve_model(Settings(), "judge", "openai/m")
    for route in ({"dry_run": True}, {"write_requests": "out"}, {"read_answers": "in"}):
        assert resolve_model(Settings(**route), "judge", "openai/m").name == "m"


@pytest.mark.parametrize("url", ["localhost:8000", "http://me:secret@localhost/v1", "http://localhost/v1?key=secret"])
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(McrError, match="base_url") as refused:
        resolve_model(Settings(roles={"judge": {"base_url": url}}), "judge", "openai/m")
    assert "secret" not in str(refused.value)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('api_key_env = "sk-secret"', "not the key"),
        ("params = {stream = true}", "set by mcr"),
        ("baseurl = 1", "base_url"),
    ],
)
def test_a_bad_role_names_its_line(line, cause):
    Path("mcr.toml").write_text(f"[roles.judge]\n{line}\n")
    with pytest.raises(McrError, match=f"mcr.toml:2: .*{cause}") as refused:
        load_settings()
    assert "secret" not in str(refused.value)
