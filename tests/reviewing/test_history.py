"""What a reviewer sees of earlier rounds, and in which order it is asked."""

import json
import re
import sys
from pathlib import Path

import pytest

from mcr.flows import api
from mcr.records.tasks import CodeDiff, CommitSummary, Event
from mcr.settings.loading import load_settings
from tests.builders import DIFF, dataset_of, defect, finding, row
from tests.calls.batch_server import BatchServer
from tests.conftest import run_mcr
from tests.model_server import error, prompt_of

OWN = ("review", "--model", "openai/m", "--history", "own")


def round_of(pr, number):
    """Every text that is written after round 1 says PERSON."""
    said = ["first words", "PERSON asked", "PERSON insisted"]
    events = []
    for earlier in range(1, number):
        push = {"event_type": "commit", "commit_message": said[earlier - 1], "patch": f"+push {earlier}"}
        comment = {"event_type": "review_comment", "body": "PERSON wants a test", "author_role": "reviewer"}
        events += [
            Event(event_id=f"{each['event_type']}{earlier}", round_id=earlier, **each) for each in (push, comment)
        ]
    text = said[number - 1]
    return row(
        pr,
        number,
        [defect(1, "pop drops the last item", "New" if number == 1 else "Open")],
        pr_title=f"Change {pr}: {text}",
        pr_description=text,
        linked_issues=[text],
        events_up_to_round=events,
        code_diff=CodeDiff(commits=[CommitSummary(sha=f"{number}" * 40, message=text)], diff=f"{DIFF}+push {number}"),
        cumulative_diff=f"{DIFF}+whole {number}",
    )


@pytest.fixture(autouse=True)
def dataset(workspace):
    return dataset_of(workspace, [round_of(pr, number) for pr in (1, 2) for number in (1, 2, 3)])


def place(prompt):
    return int(re.search(r"Change (\d)", prompt)[1]), int(re.search(r"defects of round (\d)", prompt)[1])


def reply(body):
    pr, number = place(prompt_of(body))
    return {"defects": [{"title": f"MINE-{pr}-{number}", "state_transition": {"current_state": "New"}}]}


def test_own_shows_the_pushes_and_its_own_findings_and_no_word_of_a_person(mcr, model_server):
    server = model_server(reply, latency=0.02)
    mcr(*OWN)
    mcr(*OWN)
    assert (server.count, server.most_in_flight) == (6, 2)
    for prompt in server.prompts:
        pr, number = place(prompt)
        assert "PERSON" not in prompt and "first words" in prompt
        assert re.findall(r"MINE-\d-\d", prompt) == [f"MINE-{pr}-{earlier}" for earlier in range(1, number)]
        assert all(f"+push {each}" in prompt for each in range(1, number + 1))


def test_none_shows_the_whole_diff_alone(mcr, model_server):
    server = model_server(reply)
    mcr("review", "--model", "openai/m", "--history", "None")
    assert sum("+whole 3" in prompt for prompt in server.prompts) == 2
    assert not any(word in prompt for prompt in server.prompts for word in ("PERSON", "MINE", "+push 2"))


def test_each_repeat_sees_its_own_findings_alone(mcr, model_server):
    server = model_server(lambda body: {"defects": [{"title": f"MINE-{server.count}"}]})
    mcr(*OWN, "--repeats", 2)
    second_rounds = [re.findall(r"MINE-\d+", prompt) for prompt in server.prompts if place(prompt)[1] == 2]
    first_answers = [[f"MINE-{count}"] for count, prompt in enumerate(server.prompts, 1) if place(prompt)[1] == 1]
    assert server.count == 12 and sorted(second_rounds) == sorted(first_answers) and len(first_answers) == 4


def test_an_unscored_task_holds_back_only_the_later_rounds_of_its_pull_request(mcr, model_server, monkeypatch):
    monkeypatch.setattr("mcr.models.sending.sender.BACKOFF.max", 0.005)
    server = model_server(lambda body: error(500) if place(prompt_of(body)) == (2, 2) else reply(body))
    assert mcr(*OWN, "--json", status=3).json["runs"][0]["unscored"] == 2
    assert set(map(place, server.prompts)) == {(1, 1), (1, 2), (1, 3), (2, 1), (2, 2)}
    server.reply, before = reply, server.count
    mcr(*OWN)
    assert [place(prompt) for prompt in server.prompts[before:]] == [(2, 2), (2, 3)]


def test_a_failed_round_holds_nothing_back_and_its_retry_reaches_the_later_rounds(mcr, model_server):
    server = model_server(lambda body: "No idea." if place(prompt_of(body)) == (2, 2) else reply(body))
    mcr(*OWN)
    server.reply = reply
    mcr(*OWN, "--retry-failed")
    assert [place(prompt) for prompt in server.prompts[6:]] == [(2, 2), (2, 3)] and "MINE-2-2" in server.prompts[-1]


def test_each_round_is_one_batch(mcr, model_server):
    server = model_server(reply, BatchServer)
    mcr(*OWN, "--batch")
    assert server.sizes == [2, 2, 2] and "MINE-" in server.prompts[-1]


def test_request_files_come_a_round_at_a_time(mcr):
    Path("answers").mkdir()
    assert mcr(*OWN, "--dry-run", "--json").json["remaining"]["calls"] == 6
    for number in (1, 2, 3):
        mcr(*OWN, "--write-requests", "requests", "--read-answers", "answers", status=3)
        asked = [
            json.loads(line) for path in Path("requests").glob("*.jsonl") for line in path.read_text().splitlines()
        ]
        assert sorted(place(prompt_of(each["body"])) for each in asked) == [(1, number), (2, number)]
        answers = ({"custom_id": each["custom_id"], "content": reply(each["body"])} for each in asked)
        Path("answers", f"{number}.jsonl").write_text("\n".join(map(json.dumps, answers)))
    mcr(*OWN, "--read-answers", "answers")


def test_a_function_gets_its_earlier_findings():
    seen = {}

    def review(task):
        seen[task.pr_number, task.round] = [(each.round, each.title) for each in task.earlier_findings]
        assert "PERSON" not in task.to_json()
        return [finding(f"mine {task.round}")]

    assert api.review(load_settings(history="own"), "bot", review, version="1").exit_status == 0
    assert (seen[2, 1], seen[2, 3]) == ([], [(1, "mine 1"), (2, "mine 2")])


SPY = """
import json, os, pathlib
given = {path.name: path.read_text() for path in pathlib.Path(os.environ["MCR_TASK_DIR"]).rglob("*") if path.is_file()}
seen = {
    "of a person": sorted(name for name, text in (given | dict(os.environ)).items() if "PERSON" in text),
    "earlier": [each["title"] for each in json.loads(given["history.json"])["earlier_findings"]],
    "in the prompt": given["prompt.txt"].count("MINE-"),
}
title = "MINE-{pr_number}-{round}".format(**json.loads(given["task.json"]))
message = json.dumps(seen).encode().hex()  # It comes back in the next round, where it must not be searched.
json.dump({"findings": [{"title": title, "message": message}]}, open(os.environ["RB_OUT"], "w"))
"""


def spy():
    Path("spy.py").write_text(SPY)
    return "--reviewer", f"command:{sys.executable} spy.py"


def seen_by_the_spy():
    [path] = Path("mcr-work/generated_results").glob("command*/py/py_responses.jsonl")
    rows = (json.loads(line)["generated_results"] for line in path.read_text().splitlines())
    said = (results["defects"][0] for results in rows if results)
    return {each["title"]: json.loads(bytes.fromhex(each["description"])) for each in said}


def seen_after(*earlier):
    return {"of a person": [], "earlier": list(earlier), "in the prompt": len(earlier)}


@pytest.mark.parametrize(("history", "last"), [("own", seen_after("MINE-1-1", "MINE-1-2")), ("none", seen_after())])
def test_no_file_or_variable_of_a_command_holds_a_word_of_a_person(mcr, history, last):
    mcr("review", *spy(), "--history", history, "--pr", "acme/shop#1")
    seen = seen_by_the_spy()
    assert (seen["MINE-1-2"]["of a person"], seen["MINE-1-3"]) == ([], last)
    assert mcr("review", *spy(), "--history", history, "--pr", "acme/shop#1", "--json").json["runs"][0]["reused"] == 3


def test_under_people_a_command_does_get_their_words(mcr):
    mcr("review", *spy(), "--task", "acme__shop-1_round2")
    assert seen_by_the_spy()["MINE-1-2"]["of a person"] == ["history.json", "pr.json", "prompt.txt", "task.json"]


def test_on_dask_each_round_gets_the_findings_of_the_rounds_before(mcr, model_server):
    pytest.importorskip("distributed")
    server = model_server(reply)
    run_mcr(*OWN, *spy(), "--dask", "local")
    assert seen_by_the_spy()["MINE-2-3"] == seen_after("MINE-2-1", "MINE-2-2")
    for prompt in server.prompts:
        pr, number = place(prompt)
        assert re.findall(r"MINE-\d-\d|PERSON", prompt) == [f"MINE-{pr}-{earlier}" for earlier in range(1, number)]
    mcr(*OWN)
    assert server.count == 6


def test_one_model_under_two_histories_is_two_runs(mcr, model_server):
    model_server(reply)

    def runs(*command):
        return sorted((run["reviewer"], run["tasks"]) for run in mcr(*command, "--json").json["runs"])

    assert runs("evaluate", *OWN[1:], "--judge", "offline") == [("openai/m@own", 6)]
    assert runs("score", "--reviewer", "openai/m") == [("openai/m@own", 6)]
    assert runs("evaluate", "--model", "openai/m") == [("openai/m", 6)]
    assert runs("score") == [("openai/m", 6), ("openai/m@own", 6)]
    assert runs("score", "--history", "own") == [("openai/m@own", 6)]
    compared = mcr("compare", "openai/m", "openai/m@own", "--json").json
    assert (compared["a"]["reviewer"], compared["b"]["reviewer"]) == ("openai/m", "openai/m@own")
