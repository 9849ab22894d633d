import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mcr.evaluation.reviewers.stage import review_tasks
from mcr.flows import api
from mcr.models.session import Calls
from mcr.settings.loading import load_settings
from tests.builders import dataset_of, defect, row
from tests.model_server import completion, error, prompt_of

FOUND = {"title": "pop drops the last item", "state_transition": {"current_state": "New"}, "location": "app.py:2"}


@pytest.fixture(autouse=True)
def dataset(workspace):
    return dataset_of(workspace, [row(pr, defects=[defect(1, "pop drops the last item")]) for pr in (1, 2, 3)])


def scored(mcr, *flags, status=0):
    mcr("judge", "--judge", "offline", status=status)
    return mcr("score", "--json", *flags, status=status).json["runs"][0]


def responses(*rows):
    lines = (json.dumps({"task_id": f"acme__shop-{pr}_round1", "generated_results": results}) for pr, results in rows)
    Path("given.jsonl").write_text("\n".join(lines))
    return "file:given.jsonl"


def test_a_model_is_asked_once_and_its_responses_read_back(mcr, model_server, workspace):
    server = model_server(lambda body: f"```json\n{json.dumps({'defects': [FOUND]})}\n```")
    mcr("review", "--model", "openai/m")
    mcr("review", "--model", "openai", "--model-name", "m", "--concurrency", 1)
    assert (server.count, scored(mcr)["f1"]) == (3, 1)
    assert not any("drops the last" in prompt for prompt in server.prompts)
    folder = workspace.responses_file("openai/m", "py").parents[1]
    mcr("review", "--model-dir", folder)
    assert scored(mcr, "--reviewer", f"file:{folder}")["f1"] == 1


@pytest.mark.parametrize("location", [None, 17, [], {"file": {"a": 1}}, {"file": "app.py", "lines": {"from": 2}}])
def test_a_finding_with_an_unusable_location_is_kept(mcr, model_server, location):
    model_server(lambda body: {"defects": [FOUND | {"location": location}]})
    assert mcr("review", "--model", "openai/m", "--json").json["runs"][0]["findings"] == 3


@pytest.mark.parametrize("reply", [completion("", "length"), completion(None), "No idea.", {}, {"defects": [{}]}])
def test_case_13_a_bad_answer_has_failed_and_is_asked_again_only_on_request(mcr, model_server, reply):
    server = model_server(lambda body: reply if "Change 2" in prompt_of(body) else {"defects": [FOUND]})
    mcr("review", "--model", "openai/m")
    server.reply = lambda body: {"defects": [FOUND]}
    mcr("review", "--model", "openai/m")
    run = scored(mcr)
    assert (server.count, run["failed"], run["unscored"], run["fn"]) == (3, 1, 0, 1)
    mcr("review", "--model", "openai/m", "--retry-failed")
    assert (server.count, scored(mcr)["f1"]) == (4, 1)


def test_rule_2_a_server_error_is_unscored_and_retried(mcr, model_server, monkeypatch):
    monkeypatch.setattr("mcr.models.sending.sender.BACKOFF.max", 0.005)
    failing = error(500)
    server = model_server(lambda body: failing if "Change 2" in prompt_of(body) else {"defects": [FOUND]})
    mcr("review", "--model", "openai/m", status=3)
    run = scored(mcr, status=3)
    assert (run["unscored"], run["failed"], run["f1"]) == (1, 0, 1)
    server.reply, before = lambda body: {"defects": []}, server.count
    mcr("review", "--model", "openai/m")
    assert (server.count - before, scored(mcr)["fn"]) == (1, 1)


def test_case_14_each_repeat_is_a_call_of_its_own(mcr, model_server):
    server = model_server(lambda body: {"defects": [FOUND]})
    mcr("review", "--model", "openai/m")
    mcr("review", "--model", "openai/m", "--repeats", 2)
    assert server.count == 6


def test_a_sample_is_scored_on_its_own_tasks(mcr):
    mcr("review", "--reviewer", "baseline:silent", "--limit", 2, "--seed", 4)
    run = scored(mcr)
    assert (run["tasks"], run["unscored"]) == (2, 0)


def test_a_named_reviewer_brings_its_own_prompt_and_parameters(mcr, model_server):
    server = model_server(lambda body: {"defects": []})
    Path("terse.j2").write_text("Review {{ task.pr_title }}.")
    Path("mcr.toml").write_text('[reviewers.terse]\nmodel = "openai/m"\nprompt = "terse.j2"\nparams = {seed = 7}\n')
    mcr("review", "--reviewer", "terse")
    assert sorted(server.prompts) == ["Review Change 1.", "Review Change 2.", "Review Change 3."]
    assert server.requests[0]["seed"] == 7
    Path("terse.j2").write_text("{{ task.ground_truth }}")
    assert "terse.j2:1" in mcr("review", "--reviewer", "terse", status=2).stderr


def test_case_18_tasks_that_a_file_leaves_out_have_failed(mcr):
    mcr("review", "--reviewer", responses((1, {"defects": [FOUND]}), (2, None)))
    run = scored(mcr)
    assert (run["tasks"], run["failed"], run["tp"], run["fn"]) == (3, 2, 1, 2)


def test_a_changed_file_is_read_again(mcr):
    mcr("review", "--reviewer", responses((1, {"defects": []})))
    assert scored(mcr)["tp"] == 0
    mcr("review", "--reviewer", responses((1, {"defects": [FOUND]})))
    assert scored(mcr)["tp"] == 1


def test_a_file_as_windows_saves_it_gives_the_same_score(mcr):
    spec = responses((1, {"defects": [FOUND]}), (2, {"defects": [FOUND]}))
    path = Path("given.jsonl")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n").replace(b'"New"', b'"NEW"'))
    mcr("review", "--reviewer", spec)
    run = scored(mcr)
    assert (run["tp"], run["state_accuracy"]) == (2, 1)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(1, {"defects": []}), (2, {"defects": "none"})], "given.jsonl:2: generated_results.defects"),
        ([(1, {"defects": []}), (1, None)], "given.jsonl:2: task 'acme__shop-1_round1' has another response"),
        ([(9, None)], "given.jsonl:1: task 'acme__shop-9_round1' is not in built@1"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(mcr, workspace, rows, message):
    assert message in mcr("review", "--reviewer", responses(*rows), status=2).stderr
    assert not (workspace.root / "generated_results").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--reviewer", "baseline:parot"], "did you mean 'baseline:parrot'"),
        (["--reviewer", "gpt"], "openai/NAME"),
        (["--reviewer", "openai/m"], "OPENAI_API_KEY"),
        (["--reviewer", "file:absent.jsonl"], "absent.jsonl: No such file"),
        (["--reviewer", "baseline:silent", "--language", "klingon"], "unknown language 'klingon'"),
        (["--reviewer", "baseline:silent", "--language", "питон"], "unknown language 'питон'"),
        (["--reviewer", "baseline:silent", "--limit", "0"], "--limit: Input should be greater than 0"),
    ],
)
@pytest.mark.parametrize("command", ["review", "evaluate"])
def test_bad_usage_exits_2_with_the_cause(mcr, command, flags, message):
    assert message in mcr(command, *flags, "--json", status=2).json["error"]


def test_a_template_that_fails_only_on_a_real_task_is_named(mcr, model_server):
    server = model_server(lambda body: {"defects": []})
    Path("own.j2").write_text("{% if task.pr_title %}{{ task.pr_title + 1 }}{% endif %}")
    Path("mcr.toml").write_text('[reviewers.own]\nmodel = "openai/m"\nprompt = "own.j2"\n')
    assert "own.j2:1" in mcr("review", "--reviewer", "own", status=2).stderr
    assert server.count == 0


def test_fewer_repeats_shrink_no_responses_and_other_files_stay(mcr, model_server, workspace):
    model_server(lambda body: {"defects": []})
    mcr("review", "--model", "openai/m", "--repeats", 2)
    folder = workspace.responses_folder("openai/m")
    (folder / "notes").mkdir()
    (folder / "notes" / "mine.txt").write_text("mine")
    mcr("review", "--model", "openai/m")
    assert {path.name for path in folder.glob("*/*")} == {
        "py_responses.jsonl",
        "py_responses.repeat2.jsonl",
        "mine.txt",
    }
    assert list(folder.parent.iterdir()) == [folder]


def test_a_reviewer_never_writes_over_the_file_that_it_reads(mcr, workspace):
    responses((1, {"defects": [FOUND]}))
    path = workspace.responses_file("mine", "py")
    path.parent.mkdir(parents=True)
    path.write_text(given := Path("given.jsonl").read_text())
    Path("mcr.toml").write_text('[reviewers.mine]\nmodel = "file:mcr-work/generated_results/mine"\n')
    assert "write over" in mcr("review", "--reviewer", "mine", status=2).stderr
    assert path.read_text() == given


def test_the_tests_oracle_refuses_before_a_review_is_paid_for(mcr, model_server):
    server = model_server(lambda body: {"defects": []})
    assert "--fixer" in mcr("evaluate", "--model", "openai/m", "--oracle", "tests", status=2).stderr
    assert server.count == 0


def test_rule_4_two_commands_at_once_pay_once(model_server):
    def slow(body):
        time.sleep(0.3)
        return {"defects": []}

    def run(_):
        with Calls(settings) as calls:
            return review_tasks(settings, calls).exit_status

    server, settings = model_server(slow), load_settings(reviewer="openai/m")
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, range(2))) == [0, 0]
    assert server.count == 3


def test_a_run_outlives_a_language_that_it_was_narrowed_to(workspace, mcr):
    dataset_of(workspace, [row(1), row(2, language="go")])
    mcr("review", "--reviewer", "baseline:silent", "--language", "go")
    dataset_of(workspace, [row(1)])
    assert mcr("review", "--reviewer", "baseline:silent", "--json").json["runs"][0]["tasks"] == 1


def test_a_dry_run_does_not_call_a_python_reviewer():
    seen = []
    api.review(load_settings(dry_run=True), "own", lambda task: seen.append(task) or [], version="1")
    assert seen == []
