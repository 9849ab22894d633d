import json
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr.errors import McrError
from mcr.flows.demo import SAMPLE
from mcr.records.pulls import Comparison, Rejection
from mcr.storage import files


def test_a_bad_value_is_named_by_its_own_line():
    changed = [{"path": "a", "additions": 1}, {"path": "b", "additions": "many"}]
    Path("c.json").write_text(json.dumps({"base_sha": "files", "files": changed}, indent=1))
    with pytest.raises(McrError, match=r"c\.json:10: files\.1\.additions"):
        files.read_json(Path("c.json"), Comparison)


@given(st.binary(max_size=40) | st.text('{}[]",:1 \nprfiles', max_size=40).map(str.encode))
def test_any_bytes_are_read_or_refused_with_a_line(content):
    Path("x").write_bytes(b'{"files": ' + content)
    for read in (files.read_json, lambda *arguments: list(files.read_records(*arguments))):
        with pytest.raises(McrError, match=r"^x:\d+: "):
            read(Path("x"), Comparison)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"pr": "é"}'.encode("utf-16"), "not UTF-8"),
        ('{"pr": "é"}'.encode("latin-1"), "not UTF-8"),
        (b'{"pr": ' + b"[" * 100_000, "recursion limit"),
        (b'{"pr": "a", "reasons": [], "format_version": 2}', "newer mcr"),
        (b" " * 200_001, "larger than the limit"),
        (b'[\n{"pr": "a"}]', "one object a line"),
    ],
    ids=["utf-16", "latin-1", "nested", "newer", "large", "array"],
)
def test_what_cannot_be_read_says_why(content, message, monkeypatch):
    monkeypatch.setattr(files, "MAX_RECORD_BYTES", 200_000)
    Path("x.jsonl").write_bytes(content)
    with pytest.raises(McrError, match=rf"x\.jsonl:1: .*{message}"):
        list(files.read_records(Path("x.jsonl"), Rejection))


def test_text_is_read_as_editors_save_it_and_a_bad_byte_is_named_by_its_line():
    Path("x").write_bytes("é\r\nb\r\n".encode("utf-8-sig"))
    assert files.read_text(Path("x")) == "é\nb\n"
    Path("x").write_bytes(b"a line\n" * 9000 + "é\n".encode("latin-1"))
    with pytest.raises(McrError, match=r"^x:9001: not UTF-8"):
        files.read_text(Path("x"))


def untracked():
    subprocess.run(["git", "init", "-q"], check=True)
    return subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], text=True).split()


def test_git_adds_nothing_of_a_workspace_even_of_one_from_before_it_had_a_gitignore(mcr):
    mcr("build", "--from", SAMPLE / "pulls", "--annotator", "offline")
    assert untracked() == []
    Path("mcr-work/.gitignore").unlink()
    assert "mcr-work/dataset/py.jsonl" in untracked()
    mcr("check")
    assert untracked() == []


def test_a_workspace_in_a_projects_own_folder_hides_none_of_the_project(mcr):
    Path("app.py").touch()
    Path(".gitignore").write_text("*.log")
    for _ in range(2):
        mcr("build", "--from", SAMPLE / "pulls", "--annotator", "offline", "--dir", ".")
    mcr(
        "evaluate",
        "--reviewer",
        "baseline:parrot",
        "--judge",
        "offline",
        "--dir",
        ".",
        "--csv",
        "--parquet",
        "--markdown",
    )
    assert untracked() == [".gitignore", "app.py"]
    lines = Path(".gitignore").read_text().splitlines()
    assert (lines[0], lines.count("/dataset/")) == ("*.log", 1)


def test_rule_5_a_write_that_fails_leaves_the_old_file():
    def records():
        yield Rejection(pr="new", reasons=())
        raise OSError("disk full")

    Path("x.jsonl").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        files.write_records(Path("x.jsonl"), records())
    assert [(path.name, path.read_text()) for path in Path().glob("*x.jsonl*")] == [("x.jsonl", "old")]
