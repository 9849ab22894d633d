import json
import pickle
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr.errors import McrError
from mcr.evaluation.reviewers.command import DIFF_ALONE
from mcr.evaluation.reviewers.command_contract import TaskFolder
from mcr.records.reviews import Review
from mcr.records.tasks import Event, Task
from tests.builders import dataset_of
from tests.commands.repositories import HEAD, review_with, reviewer_of

EMPTY = """echo '{"findings": []}' > "$RB_OUT" """
SPY = """
import json, os, pathlib, subprocess
pull = json.load(open(os.environ["RB_PR_JSON"]))
diff = subprocess.run("git diff $RB_BASE...$RB_HEAD", shell=True, capture_output=True, text=True).stdout
given = {path.name: path.read_text() for path in pathlib.Path(os.environ["RB_DIFF"]).parent.iterdir()}
code = {path.name: path.read_text() for path in pathlib.Path().glob("*.py")}
seen = json.dumps({"env": dict(os.environ), "files": given, "diff": diff, "code": code, "cwd": os.getcwd()})
finding = {"file": "app.py", "start_line": 5, "end_line": 6, "message": seen, "producer": "spy", "state": "open"}
pr = {key: pull[key] for key in ("repo", "pr_number", "base", "head")}
json.dump({"pr": pr, "agent": os.environ["RB_AGENT"], "findings": [finding]}, open(os.environ["RB_OUT"], "w"))
"""


def spy(history, task=None, **settings):
    Path("my spy.py").write_text(SPY)
    review = review_with("python 'my spy.py'", history, task, **settings)
    return review, json.loads(review.findings[0].description)


def writing(output):
    return f'printf %s {shlex.quote(output if isinstance(output, str) else json.dumps(output))} > "$RB_OUT"'


def test_an_agent_gets_the_contract_and_nothing_from_the_future(history, monkeypatch, tmp_path):
    for name in ("OPENAI_API_KEY", "GITHUB_TOKEN", "MY_KEY", "RB_CONFIG_MODEL"):
        monkeypatch.setenv(name, f"value-of-{name}")
    earlier = Event(event_id="c1", round_id=1, event_type="review_comment", body="An earlier remark")
    review, seen = spy(history, history.task.replace(round=2, events_up_to_round=(earlier,)), pass_env="MY_KEY")

    env, files, finding = seen["env"], seen["files"], review.findings[0]
    assert (review.status, review.notes, str(finding.location), finding.state) == ("ok", (), "app.py:5-6", "Open")
    assert seen["diff"] == files["diff.patch"] == history.row.cumulative_diff
    assert seen["code"]["app.py"] == HEAD and review.usage.seconds > 0
    assert set(json.loads(files["pr.json"])) == {"repo", "pr_number", "base", "head", "nwo", "title", "body"}
    assert (env["RB_NWO"], env["RB_PR_NUMBER"], env["RB_ATTEMPT"]) == ("acme/shop", "1", "1")
    assert "An earlier remark" in files["history.json"] and "An earlier remark" in files["prompt.txt"]
    assert {name for name, value in env.items() if value in (f"${name}", f"value-of-{name}")} == {
        "MY_KEY",
        "RB_CONFIG_MODEL",
    }
    assert "value-of" not in json.dumps(files)
    for secret in ("FROM-THE-FUTURE", "Undefined name", history.fix[:7], str(history.path), str(tmp_path), '"reviewed'):
        assert secret not in finding.description
    assert seen["cwd"] == f"{env['MCR_TASK_DIR']}/repo"


def test_with_no_repository_the_command_gets_the_diff_alone(history):
    review, seen = spy(history, local_repo=())
    assert (review.status, review.notes, seen["code"]) == ("ok", (DIFF_ALONE,), {})
    assert seen["files"]["diff.patch"] == history.row.cumulative_diff


def test_a_task_without_a_diff_gets_the_checkouts(history):
    _, seen = spy(history, history.task.replace(cumulative_diff=None))
    assert seen["files"]["diff.patch"] == history.row.cumulative_diff


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("true", "no file"),
        ('mkfifo "$RB_OUT"', "no file"),
        (writing('{"findings": ['), "EOF"),
        (writing("[" * 5000), "recursion"),
        (writing([]), "$RB_OUT"),
        (writing({"comments": []}), 'no "findings"'),
        (writing({"findings": [{"file": "app.py"}]}), "findings.0.message"),
        (writing({"pr": {"head": "1" * 40}, "findings": []}), "$RB_HEAD"),
        (writing({"pr": {"pr_number": 99}, "findings": []}), "$RB_PR_NUMBER"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_output_fails_the_task(history, command, reason):
    review = review_with(command, history, local_repo=())
    assert (review.status, review.findings) == ("failed", ())
    assert reason in review.reason


def test_a_bad_exit_may_be_an_outage(history):
    review = review_with(EMPTY + "; echo no service; exit 4", history, local_repo=())
    assert (review.status, review.may_be_outage) == ("unscored", True)
    assert review.reason == "it exited with status 4: no service"


def test_a_slow_command_is_stopped_and_its_log_is_kept(history, workspace):
    review = review_with("echo thinking; sleep 60", history, time_limit=1)
    assert review.may_be_outage and "time limit" in review.reason and review.usage.seconds >= 1
    assert (workspace.root / "logs" / "tool" / f"{history.task.task_id}.log").read_text() == "thinking\n"


def test_findings_with_odd_fields_are_kept(history):
    findings = [
        {
            "message": "café",
            "file": "./app.py",
            "start_line": "7",
            "end_line": 5,
            "state": "REOPENED",
            "confidence": "80%",
        },
        {
            "message": "b",
            "file": "/work/repo/app.py",
            "start_line": "top",
            "end_line": -1,
            "state": "soon",
            "confidence": -1,
        },
        {"description": "c", "file": "app.py", "end_line": 2, "rule": 501, "severity": "Major", "confidence": "low"},
        {"message": "d", "file": 7},
    ]
    review = review_with(writing("\ufeff" + json.dumps({"findings": findings, "usage": "lots"})), history)
    assert [(each.description, str(each.location), each.state) for each in review.findings] == [
        ("café", "app.py:5-7", "Reopened"),
        ("b", "app.py", None),
        ("c", "app.py:2", None),
        ("d", "None", None),
    ]
    assert [each.confidence for each in review.findings] == [0.8, None, 0.2, None]
    assert (review.findings[2].rule, review.findings[2].severity) == ("501", "Major")


@pytest.mark.parametrize("form", ["{}", "```json\n{}\n```\n"])
def test_a_reply_to_our_prompt_is_accepted(history, form):
    reported = {"description": "a", "state_transition": {"current_state": "Open"}, "location": {"file": "app.py"}}
    [finding] = review_with(writing(form.format(json.dumps({"defects": [reported]}))), history, local_repo=()).findings
    assert (finding.description, finding.state, finding.location.file) == ("a", "Open", "app.py")


def test_missing_code_leaves_the_task_unscored(history, tmp_path):
    assert review_with(EMPTY, history, history.task.replace(head_sha="1" * 40)).status == "unscored"
    assert review_with(EMPTY, history, local_repo=(), clone=True, clone_url=str(tmp_path / "none")).status == "unscored"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (" ", "empty"),
        ("no-such-tool --fast", "no such program"),
        ("X=1 ./missing.sh", "no such program"),
        ("./plain.sh", "chmod"),
        ("./crlf.sh", "first line"),
        ("echo 'open", "not a shell command"),
    ],
)
def test_a_command_that_cannot_start_is_bad_usage(history, command, message):
    Path("plain.sh").write_text("true\n")
    Path("crlf.sh").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    Path("crlf.sh").chmod(0o755)
    with pytest.raises(McrError, match=message):
        reviewer_of(command, history)


def test_files_are_the_users_and_folders_are_the_checkouts(history):
    Path("shop").mkdir()
    Path("app.py").write_text("today's version")
    Path("rules.toml").write_text("mine")
    Path("run").write_text(f'#!/bin/sh\ngrep mine "${{1#*=}}" && ls "$2/cart.py" && grep pop "$3" && {EMPTY}')
    Path("run").chmod(0o755)
    assert review_with('./run --config=rules.toml shop "$PWD/app.py"', history).status == "ok"


def test_the_identity_follows_the_command_its_scripts_and_the_code(history):
    def fingerprint(command="python agent.py calls.log", **settings):
        return pickle.loads(pickle.dumps(reviewer_of(command, history, **settings))).identity.fingerprint

    Path("agent.py").write_text("pass")
    first = fingerprint()
    Path("calls.log").write_text("a call")
    assert fingerprint(concurrency=2, time_limit=5) == first
    others = {fingerprint("python agent.py"), fingerprint(local_repo=()), fingerprint(command_wrapper="nice")}
    Path("agent.py").write_text("pass  # changed")
    assert len({first, fingerprint(), *others}) == 5


def test_a_wrapper_runs_the_whole_command(history):
    assert review_with(f'test "$INSIDE" = yes && {EMPTY}', history, command_wrapper="env INSIDE=yes").status == "ok"


def test_a_wrapper_that_starts_nothing_is_not_the_reviewers_failure(history):
    assert review_with(EMPTY, history, local_repo=(), command_wrapper="false").reason.startswith("--command-wrapper")
    assert review_with("exit 1", history, local_repo=(), command_wrapper="env").reason == "it exited with status 1"


@pytest.mark.parametrize(
    ("output", "cost"),
    [
        ({"findings": []}, None),
        ({"findings": [], "usage": {"cost": -1}}, None),
        ({"findings": [], "usage": {"cost": float("nan")}}, None),
        ({"findings": [], "usage": {"cost": 0}}, 0),
        ({"findings": [], "usage": {"cost": 0.25}}, 0.25),
        ({"runs": [{"results": []}]}, 0),
    ],
)
def test_a_cost_is_unknown_unless_it_is_reported_or_the_tool_is_a_linter(history, output, cost):
    review = review_with(writing(output), history)
    assert (review.status, review.usage.cost) == ("ok", cost)


KEYS = """findings defects runs results message text id arguments locations physicalLocation artifactLocation uri index
region startLine rule ruleIndex tool driver rules file start_line state usage cost pr head"""
KEYS = st.sampled_from(KEYS.split())
LEAVES = st.none() | st.integers() | st.sampled_from(["", "a.py", "file://[", "{0}{{", "New"])
JSON = st.recursive(LEAVES, lambda part: st.lists(part, max_size=2) | st.dictionaries(KEYS, part, max_size=4))


@given(st.dictionaries(KEYS, JSON, max_size=4))
def test_any_output_is_read_or_refused_with_a_cause(fields):
    files = TaskFolder(Path.cwd(), Task(task_id="any"), Path.cwd(), has_code=True)
    output = Path(files.write("tool", "", ())["RB_OUT"])
    for written in (
        fields,
        {"findings": [fields | {"message": "a"}]},
        {"runs": [{"results": [{"message": {}} | fields]}]},
    ):
        output.write_text(json.dumps(written))
        review = files.read_review({})
        assert Review.model_validate_json(review.to_json()) == review
        assert review.status == "ok" or (review.reason and "findings" not in written.keys() - fields.keys())


def test_a_wrapper_that_hides_the_answers_is_the_sandbox(history):
    system = " ".join(f"--ro-bind-try {path} {path}" for path in ("/usr", "/bin", "/lib", "/lib64"))
    wrapper = f'bwrap --unshare-all {system} --dev /dev --bind "$MCR_TASK_DIR" "$MCR_TASK_DIR"'
    command = f'git diff $RB_BASE $RB_HEAD | grep shipping && test "$MCR_TASK_DIR" != /checkout && {EMPTY}'
    assert review_with(command, history, command_wrapper=wrapper).status == "ok"


def test_commands_resume_and_a_dry_run_starts_none(history, workspace, mcr):
    def started():
        logs = sorted(workspace.root.glob("logs/*/*.log"))
        for log in logs:
            log.unlink()
        return [log.stem for log in logs]

    dataset_of(workspace, [history.row.replace(task_id=f"t{number}", pr_number=number) for number in (1, 2, 3)])
    Path("agent.sh").write_text(f"[ $RB_PR_NUMBER = 2 ] || {EMPTY}")
    review = ("review", "--reviewer", "command:sh agent.sh", "--local-repo", history.path)
    for flags, tasks in [(["--dry-run"], []), ([], ["t1", "t2", "t3"]), ([], []), (["--retry-failed"], ["t2"])]:
        mcr(*review, *flags)
        assert started() == tasks
