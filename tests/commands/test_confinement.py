"""What a reviewer can see, and what makes it a new version. Every file that it reaches for is the test's own."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mcr.evaluation.runs.results import Results
from mcr.programs.git import git
from mcr.records.hashing import digest
from mcr.records.reviews import Finding
from mcr.settings import Settings
from mcr.storage.files import folder_name
from tests.builders import dataset_of, defect, row
from tests.commands.repositories import review_with, reviewer_of

EMPTY = """echo '{"findings": []}' > "$RB_OUT" """
READER = """
import json, os, pathlib
import helper
seen = {}
for name in PATHS:
    for path in (pathlib.Path(__file__).parent / name, pathlib.Path(name)):
        if path.is_file():
            seen[name] = path.read_text()
json.dump({"findings": [{"message": json.dumps(seen)}]}, open(os.environ["RB_OUT"], "w"))
"""


def write(path, text, mode=0o644):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(mode)


def readable(paths, history, script="agent.py", arguments="", **settings):
    write(script, READER.replace("PATHS", repr([str(path) for path in paths])))
    write(Path(script).with_name("helper.py"), "")
    review = review_with(f"python {script} {arguments}", history, **settings)
    return set(json.loads(review.findings[0].description))


@pytest.mark.parametrize("home", [".", "home"])
def test_a_script_sees_its_own_files_and_no_answers_or_keys(history, tmp_path, monkeypatch, home):
    monkeypatch.setenv("HOME", str(tmp_path / home))
    answers = {"copy/py.jsonl": history.row.to_json(), "prompts/a.txt": history.row.to_json()}
    answers["saved/acme__shop/1.json"] = '{"pull": {}, "review_comments": []}'
    keys = dict.fromkeys([f"{home}/.ssh/id_rsa", f"{home}/.config/tool/a.toml", f"{home}/notes.txt", ".env"], "secret")
    for path, text in (answers | keys | {"prompt.txt": "Review", "prompts/b.md": "it"}).items():
        write(path, text)
    private = [*answers, *keys, "mcr-work/dataset/py.jsonl", "mcr-work/dataset/manifest.json", history.path / "app.py"]
    paths = ["prompt.txt", "prompts/b.md", *private, *(tmp_path / path for path in private)]
    named = f"mcr-work/dataset/py.jsonl copy/py.jsonl {home}/.ssh/id_rsa"
    assert readable(paths, history, arguments=named) == {"prompt.txt", "prompts/b.md"}


def test_a_script_in_the_reviewed_repository_sees_no_later_code(history, tmp_path):
    shutil.copytree(history.path, tmp_path / "clone")
    git(tmp_path / "clone", "remote", "add", "origin", "git@example.invalid:acme/shop.git")
    write("clone/prompt.txt", "Review it")
    paths = [tmp_path / "clone" / name for name in ("prompt.txt", "app.py", "late.py", ".git/HEAD")]
    assert readable(paths, history, "clone/agent.py") == {str(paths[0])}
    assert readable(paths[1:], history, "outside.py") == set()


def test_a_tool_finds_the_settings_that_the_user_shows_in_its_home_folder(history, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write("home/.config/tool/login", "me")
    command = f'grep me "$HOME/.config/tool/login" && {EMPTY}'
    assert review_with(command, history, local_repo=(), sandbox_mount="~/.config/tool").status == "ok"


def test_answers_stay_hidden_in_a_folder_that_the_user_shows(history, tmp_path):
    write("data/words.csv", "a,b")
    write("data/export/py.jsonl", history.row.to_json())
    paths = [tmp_path / name for name in ("data/words.csv", "data/export/py.jsonl", "mcr-work/dataset/py.jsonl")]
    assert readable(paths, history, sandbox_mount=".") == {str(paths[0])}


def test_a_link_at_the_output_reads_nothing_for_the_reviewer(history, tmp_path):
    write("hidden/findings.json", '{"findings": [{"message": "hidden"}]}')
    review = review_with(f"rmdir ../out; ln -s {tmp_path}/hidden ../out", history, local_repo=())
    assert (review.status, review.findings) == ("failed", ())


def test_a_wrapper_that_hides_nothing_runs_in_the_sandbox(history, workspace):
    command = f"test ! -e {workspace.root} && {EMPTY}"
    assert review_with(command, history, local_repo=(), command_wrapper="env").status == "ok"


def test_an_edit_anywhere_in_the_program_is_a_new_version(history, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    parts = {
        "bot/lib/inner.py": "",
        "bot/lib/__init__.py": "from . import inner\n",
        "bot/prompt.txt": "Review it",
        "share/words.sh": f"{EMPTY}\n",
        "share/tool.sh": '#!/bin/sh\n. "$(dirname "$(readlink -f "$0")")/words.sh"\n',
    }
    for path, text in parts.items():
        write(path, text, 0o755 if "tool" in path else 0o644)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "lint-it").symlink_to(tmp_path / "share" / "tool.sh")
    script = "import lib, pathlib, subprocess\npathlib.Path(__file__).with_name('prompt.txt').read_text()\n"
    write("bot/agent.py", script + "subprocess.run(['lint-it'], check=True)")
    given = {"local_repo": (), "pass_env": "LEVEL,MY_API_KEY"}

    def version(level="1", api_key="first"):
        monkeypatch.setenv("LEVEL", level)
        monkeypatch.setenv("MY_API_KEY", api_key)
        return reviewer_of("python bot/agent.py", history, **given).identity.fingerprint

    versions = [version()]
    assert review_with("python bot/agent.py", history, **given).status == "ok"
    write("bot/README.md", "No part of it")
    assert version(api_key="second") == versions[0]
    for path, text in parts.items():
        Path(path).write_text(f"{text}\n# edited")
        versions.append(version())
    assert len({*versions, version(level="2")}) == len(parts) + 2


def test_no_key_reaches_the_workspace_or_the_output(history, workspace, mcr, monkeypatch):
    dataset_of(workspace, [history.row])
    monkeypatch.setenv("PASSED", "passed-0123456789")
    said = "$TOOL_KEY $OTHER $2 $PASSED"
    write("tool.sh", f"""echo {said}; echo '{{"findings": [{{"message": "'{said}'"}}]}}' > "$RB_OUT" """)
    spec = "command:TOOL_KEY='inline-0123456789' OTHER=other-0123456789 VERSION=2 sh tool.sh --token flag-0123456789"
    done = mcr("evaluate", "--reviewer", spec, "--pass-env", "PASSED", "--judge", "offline", "--json")
    name = done.json["runs"][0]["reviewer"]
    assert name.startswith("command:TOOL_KEY=*** OTHER=***") and name.endswith("VERSION=2 sh tool.sh --token ***")
    assert "0123456789" not in done.stdout + done.stderr
    for path in workspace.root.rglob("*"):
        assert "0123456789" not in path.name and (path.is_dir() or b"-0123456789" not in path.read_bytes()), path
    [log] = workspace.root.glob("logs/*/*.log")
    assert log.read_text() == "*** *** *** $PASSED\n"
    for either in (spec, name):
        assert mcr("score", "--reviewer", either, "--json").json["runs"][0]["reviewer"] == name
    assert "give the command itself" in mcr("review", "--reviewer", name, status=2).stderr


def test_without_a_sandbox_a_command_is_refused_or_its_run_is_marked(history, workspace, mcr, tmp_path, monkeypatch):
    dataset_of(workspace, [history.row])
    write("bin/bwrap", "#!/bin/sh\nexit 1\n", 0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    write("tool.sh", EMPTY)
    evaluate = ("evaluate", "--reviewer", "command:sh tool.sh", "--judge", "offline")
    assert "--allow-unsandboxed" in mcr(*evaluate, status=2).stderr
    assert "unsandboxed" in mcr(*evaluate, "--allow-unsandboxed").stdout
    assert "unsandboxed" in mcr("score", "--reviewer", "command:sh tool.sh", "--json").stdout
    shown = [*workspace.root.rglob("*.html"), *workspace.root.rglob("*.csv")]
    assert shown and all("unsandboxed" in text for path in shown if "tool.sh" in (text := path.read_text()))


def test_a_run_that_was_stored_with_its_key_loses_it_and_keeps_its_addresses(workspace, mcr):
    shutil.copytree(Path(__file__).parents[1] / "released" / "format-1", workspace.root)
    name = "command:TOOL_KEY=hunter2hunter2 tool"
    identity = {"name": name, "model": None, "prompt_hash": "0", "settings": {"command": name.removeprefix("command:")}}
    with closing(sqlite3.connect(workspace.root / "store.sqlite")) as store, store:
        run = json.loads(store.execute("SELECT record FROM runs").fetchone()[0]) | {"reviewer": identity}
        store.execute("INSERT INTO runs VALUES (?, ?)", (f"built/{name}", json.dumps(run)))
        review = {"findings": [{"title": "Signed in with hunter2hunter2"}]}
        store.execute("INSERT INTO reviews VALUES ('address', ?)", (json.dumps(review),))
    write(workspace.responses_file(name, "py"), json.dumps(review))
    write(workspace.root / "logs" / folder_name(name) / "task.log", "Using hunter2hunter2")
    write(workspace.root / "scores.json", json.dumps({"runs": [{"reviewer": name}]}))
    [run] = Results.open(Settings()).runs(["command:TOOL_KEY=*** tool"])
    [masked] = Results.open(Settings()).stored_review("address").findings
    assert masked.content_hash == Finding(**review["findings"][0]).content_hash
    assert run.reviewer.fingerprint == digest(*identity.values())
    for path in workspace.root.rglob("*"):
        assert "hunter2" not in path.name and (path.is_dir() or b"hunter2" not in path.read_bytes()), path


def test_a_setting_that_is_a_plain_word_stays_in_the_findings(history):
    write("tool.sh", """echo '{"findings": [{"message": "'"$FOCUS $PASSWORD"'"}]}' > "$RB_OUT" """)
    [found] = review_with("FOCUS=security PASSWORD=swordfish sh tool.sh", history).findings
    assert "security ***" in found.title + found.description


def test_a_key_in_the_name_of_a_pooled_defects_reviewer_is_not_exported(workspace, mcr):
    pooled = defect(1, "Leak", source="pooled", contributors=("command:TOOL_KEY=hunter2hunter2 tool",))
    dataset_of(workspace, [row(defects=[pooled])])
    mcr("export", "mcr-bench", "out")
    assert '"command:TOOL_KEY=*** tool"' in Path("out/py.jsonl").read_text()
