import json
from pathlib import Path

from tests.builders import dataset_of, row


def test_a_models_ratings_are_asked_for_kept_and_read_back(mcr, model_server, workspace):
    ratings = {"rule": "logic", "severity": "Major", "confidence": 0.7}
    schemas = []
    dataset_of(workspace, [row()])
    model_server(
        lambda body: schemas.append(json.dumps(body["response_format"])) or {"defects": [{"title": "Wrong"} | ratings]}
    )
    Path("bot.toml").write_text('[reviewers.bot]\nmodel = "openai/m"\ninstructions = "Give your confidence."')
    mcr("review", "--reviewer", "bot", "--config", "bot.toml")
    mcr("review", "--reviewer", "openai/m")
    assert ["confidence" in schema for schema in schemas] == [True, False]
    from_file = f"file:{workspace.responses_folder('bot')}"
    mcr("review", "--reviewer", from_file)
    for name in ("bot", "openai/m", from_file):
        first = json.loads(workspace.responses_file(name, "py").read_text().splitlines()[0])
        assert first["generated_results"]["defects"][0].items() >= ratings.items()
