import pytest

from tests.builders import dataset_of, defect, row
from tests.model_server import error
from tests.scoring.races import races

PULLS = 60
PROBLEM = "The discount is subtracted twice from the basket total"


@pytest.fixture
def server(workspace, model_server):
    dataset_of(workspace, [row(number, 1, [defect(1, PROBLEM)]) for number in range(1, PULLS + 1)])

    def reply(body):
        if body["model"] in started.down:
            return error(400, "flagged by moderation")
        said = {"title": PROBLEM, "description": PROBLEM, "location": {"file": "app.py", "lines": "2"}}
        return {"defects": [] if body["model"] == "blind" else [said]}

    started = model_server(reply)
    started.down = set()
    return started


def race(mcr, *models, flags=(), status=0):
    reviewers = [word for name in models for word in ("--reviewer", f"openai/{name}")]
    return mcr("evaluate", "--until-decided", *reviewers, "--judge", "offline", *flags, "--json", status=status).json


def asked(server, model):
    return sum(body["model"] == model for body in server.requests)


def test_it_stops_at_the_first_look_that_shows_the_best_and_a_rerun_is_free(mcr, server):
    decision = race(mcr, "blind", "sharp")["stages"]["decide"]
    assert (decision["outcome"], decision["winner"], decision["pull_requests"]) == ("best", "openai/sharp", 20)
    calls = server.count
    assert race(mcr, "blind", "sharp")["stages"]["decide"]["reviewers"] == decision["reviewers"]
    assert server.count == calls <= 40


def test_a_dropped_reviewer_is_asked_no_more_and_shrinks_nobodys_tasks(mcr, server):
    scores = race(mcr, "blind", "sharp", "twin")
    assert scores["stages"]["decide"]["outcome"] == "undecided"
    for runs in (scores["runs"], mcr("score", "--json").json["runs"]):
        assert {run["reviewer"]: (run["rank"], run["tasks"]) for run in runs} == {
            "openai/sharp": (1, PULLS),
            "openai/twin": (1, PULLS),
            "openai/blind": (None, 20),
        }
    assert asked(server, "blind") <= 20


def test_a_margin_ends_a_race_between_equals(mcr, server):
    decision = race(mcr, "sharp", "twin", flags=("--margin", 0.3))["stages"]["decide"]
    assert decision["outcome"] == "within-margin" and decision["pull_requests"] < PULLS


def test_a_reviewer_with_no_score_is_not_dropped(mcr, server):
    server.down = {"twin"}
    decision = race(mcr, "sharp", "twin", status=3)["stages"]["decide"]
    assert (decision["outcome"], decision["winner"]) == ("unfinished", None)
    server.down = set()
    assert race(mcr, "sharp", "twin")["stages"]["decide"]["outcome"] == "undecided"


def test_it_needs_two_reviewers_and_the_margin_needs_it(mcr, server):
    assert "two" in race(mcr, "sharp", flags=("--reviewer", "baseline:parrot"), status=2)["error"]
    assert "--until-decided" in mcr("evaluate", "--reviewer", "openai/sharp", "--margin", 0.1, status=2).stderr


def test_many_looks_seldom_drop_one_of_equal_reviewers():
    figures = races([0.45] * 3, 100, margin=0, pulls=200)
    assert figures["best_dropped"] <= 0.05 and figures["share_of_calls"] > 0.9
