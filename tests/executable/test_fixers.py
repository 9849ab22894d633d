import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr.evaluation.oracles.tests.excerpts import excerpt
from mcr.evaluation.oracles.tests.model_fixer import Edit, edited
from mcr.evaluation.oracles.tests.plan import Plan
from mcr.evaluation.oracles.tests.trees import changes_since, snapshot
from tests.executable.shop import HUMAN, MEND, TASK, fates, mend_if_told, rates, when_told
from tests.model_server import prompt_of

MODEL = {"fixer": "openai/fixer"}
REALLY_MEND = "sed -i /pop/d app.py"


def test_a_model_fixer_sees_the_findings_and_nothing_of_the_answer(shop, model_server):
    server = model_server(mend_if_told)
    shop.review("keen", "An item is dropped")
    shop.review("vague", "Consider a docstring")
    shop.review("mute")
    summary = shop.evaluate(**MODEL)
    assert rates(summary) == {"keen": 1, "vague": 0, "mute": 0, "control:no-findings": 0, "control:human-comments": 1}
    assert server.count == 4  # no findings are no findings, whoever gave them
    for secret in ("42", "as the author fixed it", shop.fixed, "leaves out an item", "Done: removed"):
        assert not any(secret in prompt for prompt in server.prompts)
    assert sum(HUMAN in prompt for prompt in server.prompts) == 1
    assert shop.evaluate(**MODEL).runs == summary.runs
    assert server.count == 4


def test_a_model_fixer_may_read_and_is_told_of_an_edit_that_does_not_fit(shop, model_server):
    def reply(body):
        prompt = prompt_of(body)
        if "occurs 0 times in app.py" in prompt:
            return {"edits": [MEND]}
        if "1|A shop." in prompt:
            return {"edits": [MEND | {"old": "items.clear()"}]}
        return {"read": [{"path": "README"}], "edits": []} if HUMAN in prompt else {"edits": []}

    model_server(reply)
    assert rates(shop.evaluate(**MODEL))["control:human-comments"] == 1
    out_of_calls = shop.evaluate(fixer_calls=2, **MODEL)
    assert (rates(out_of_calls)["control:human-comments"], out_of_calls.exit_status) == (None, 3)


def test_a_model_neither_reads_nor_writes_outside_the_checkout(shop, model_server, tmp_path):
    (secret := tmp_path / "secret").write_text("a private word")
    (shop.folder / "link").symlink_to(secret)
    (shop.folder / "door").symlink_to(tmp_path)
    shop.head = shop.commit({"app.py": "def total(items):\n    items.pop()\n    return sum(items)\n"})
    shop.publish(shop.rounds())
    paths = [str(secret), "link", "door/secret", f"../../../../../../..{secret}", ".git/config"]

    def reply(body):
        turn = prompt_of(body).count('name="your reply')
        edits = [{"path": path, "old": "a private word", "new": "changed"} for path in paths[turn - 1 : turn]]
        return {"edits": edits} if turn else {"read": [{"path": path} for path in paths], "edits": []}

    server = model_server(reply)
    shop.evaluate(fixer_calls=7, **MODEL)
    assert server.prompts[-1].count("No edit was made") == 5
    assert server.prompts[-1].count("[there is no such file in the repository]") == 5
    assert secret.read_text() == "a private word"


def test_a_command_fixer_cannot_find_the_tests_or_the_keys(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ours")
    monkeypatch.setenv("AGENT_KEY", "its-own")
    (script := tmp_path / "agent.py").write_text(
        "import os, pathlib, sys\n"
        f"seen = [path.name for path in pathlib.Path({str(tmp_path)!r}).iterdir()]\n"
        "notes = [seen, sorted(os.listdir()), os.environ.get('OPENAI_API_KEY'), os.environ['AGENT_KEY']]\n"
        "sys.exit(f'{notes} {sys.stdin.read()[:20]}')\n"
    )
    summary = shop.evaluate(fixer=f"command:{sys.executable} {script.name}", pass_env="AGENT_KEY")
    [problem] = summary.controls[1].errors
    assert problem.endswith("[['agent.py'], ['.git', 'README', 'app.py'], None, '$AGENT_KEY'] You wrote the change")
    assert (summary.exit_status, summary.controls[1].pass_rate, summary.controls[1].unscored) == (3, None, 1)


def test_a_command_fixer_that_is_given_other_variables_revises_again(shop, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", "its-own")
    plain, with_answer_key = (Plan.of(shop.settings(pass_env=names)).fixer.identity for names in ((), "AGENT_KEY"))
    assert plain.fingerprint != with_answer_key.fingerprint and "its-own" not in with_answer_key.to_json()


def test_another_runners_files_are_protected(shop):
    files = {"run.sh": '. ./options\nsh "$1"\n', "options": "true\n"}
    shop.head = shop.commit(files | {"app.py": "pop\n"})
    shop.fixed = shop.commit({"app.py": "\n"})
    shop.publish(shop.rounds(language="shell"))
    cheats = {"honest": REALLY_MEND, "script": "echo true >run.sh", "listed": "echo exit >options"}
    for name in cheats:
        shop.review(name, name)
    commands = {"test": "sh run.sh {test}", "test_file": "checks/defect", "protected": "options"}
    summary = shop.evaluate(commands, tests=shop.supply("! grep pop app.py"), fixer=when_told(**cheats))
    assert {run.reviewer: run.pass_rate for run in summary.runs} == {"honest": 1, "script": 0, "listed": 0}


def test_a_test_that_only_a_protected_file_can_satisfy_is_rejected(shop):
    shop.fixed = shop.commit({"conftest.py": ""})
    shop.publish(shop.rounds())
    assert fates(shop.evaluate(tests=shop.supply("import os\nassert os.path.exists('conftest.py')"))) == {"rejected": 1}


def test_a_revision_that_breaks_the_code_is_scored_but_a_broken_machine_is_not(shop):
    commands = {"setup": "touch {env}/library", "test": "test -f {env}/library || exit 9; python3 -S {test}"}
    fixer = when_told(wreck="echo 'def (' >app.py", mend=REALLY_MEND)
    shop.review("wrecker", "wreck")
    assert rates(shop.evaluate(commands, fixer=fixer))["wrecker"] == 0
    [library] = shop.workspace.root.glob("environments/*/env/library")
    library.unlink()
    shop.review("late", "mend")
    summary = shop.evaluate(commands, fixer=fixer)
    assert (rates(summary)["late"], summary.exit_status) == (None, 3)
    library.touch()
    assert rates(shop.evaluate(commands, fixer=fixer))["late"] == 1
    results = (shop.workspace.root / "oracles/tests/built/results.jsonl").read_text().splitlines()
    [late] = [result for result in map(json.loads, results) if result["reviewer"] == "late"]
    assert (late["task_id"], late["changed_files"]) == (TASK, ["app.py"])


def test_a_revision_holds_regular_files_only(tmp_path):
    (tree := tmp_path / "tree").mkdir()
    (tmp_path / "secret").write_text("private")
    (tree / "old").write_text("old")
    before = snapshot(tree)
    (tree / "old").unlink()
    (tree / "new").write_bytes(b"\xff")
    (tree / "link").symlink_to(tmp_path / "secret")
    (tree / "door").symlink_to(tmp_path)
    assert changes_since(before, tree) == {"old": None, "new": b"\xff"}


def test_edits_keep_line_ends_and_bytes_that_are_not_utf8(tmp_path):
    (tmp_path / "a.cs").write_bytes(b"caf\xe9\r\none\r\ntwo\r\n")
    edits = [Edit(path="./a.cs", old="one\ntwo", new="1\n2"), Edit(path="a.cs", old="2", new="2\n3")]
    assert edited(tmp_path, edits) == {"a.cs": b"caf\xe9\r\n1\r\n2\r\n3\r\n"}


@pytest.mark.parametrize(
    "edit", [("a", "", "x"), ("a", "n", "x"), ("a/b", "", "x"), ("b", "n", "x"), ("b" * 300, "", "x")]
)
def test_an_edit_that_does_not_fit_is_refused(tmp_path, edit):
    (tmp_path / "a").write_text("nn")
    with pytest.raises(ValueError):
        edited(tmp_path, [Edit(**dict(zip(("path", "old", "new"), edit, strict=True)))])


@given(st.integers(1, 400), st.lists(st.integers(1, 400), min_size=1, max_size=3), st.integers(100, 3000))
def test_an_excerpt_keeps_to_its_room_and_shows_the_lines_asked_for(length, focus, room):
    shown = excerpt("".join(f"line {n}\n" for n in range(1, length + 1)), focus, room).splitlines()
    assert sum(len(line) + 1 for line in shown if "|" in line) <= room
    assert all(f"{n}|line {n}" in shown for n in focus if n <= length)
