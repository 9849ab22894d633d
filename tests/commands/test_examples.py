import json
from pathlib import Path

from mcr.settings.loading import load_settings
from tests.commands.repositories import review_with, reviewer_of
from tests.model_server import ModelServer, Raw

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_linter_reports_only_on_changed_lines(history):
    review = review_with(f"python {EXAMPLES}/ruff_reviewer.py", history)
    assert [(each.description, str(each.location)) for each in review.findings] == [
        ("Undefined name `shipping` (F821)", "app.py:6")  # and not the unused import on line 1
    ]
    assert review.usage.cost == 0


def test_the_small_agent_looks_around_and_reports(history, monkeypatch):
    steps = [
        ("search", {"text": "total("}),
        ("read", {"path": "shop/cart.py", "first_line": 20}),
        ("report", {"findings": [{"file": "app.py", "start_line": 5, "message": "Drops an item.", "state": "New"}]}),
    ]

    def reply(body):
        name, arguments = steps[len(body["input"]) // 3]  # Each step adds reasoning, a call and its output.
        call = {"type": "function_call", "call_id": name, "name": name, "arguments": json.dumps(arguments)}
        output = [{"type": "reasoning", "id": f"rs_{name}", "summary": []}, call]
        return Raw({"object": "response", "output": output, "usage": {"input_tokens": 100, "output_tokens": 10}})

    with ModelServer(reply) as server:
        monkeypatch.setenv("RB_MODEL_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", server.env["OPENAI_API_KEY"])
        review = review_with(f"python {EXAMPLES}/small_agent.py model", history, pass_env="OPENAI_API_KEY")
    found, read = (body["input"][-1]["output"] for body in server.requests[1:])
    assert set(server.paths) == {"/v1/responses"}
    assert "shop/cart.py:22:" in found and "22: print(total([1, 2]))" in read
    assert (str(review.findings[0].location), review.usage.input_tokens) == ("app.py:5", 300)


def test_the_example_settings_name_scripts_that_exist(history, monkeypatch, workspace):
    monkeypatch.chdir(EXAMPLES.parent)
    named = load_settings(config=EXAMPLES / "mcr.toml").reviewers.values()
    commands = [reviewer.model.removeprefix("command:") for reviewer in named]
    watched = [reviewer_of(command, history, dir=workspace.root).identity.settings["files"] for command in commands]
    assert [len(files) for files in watched] == [1, 1, 1]
