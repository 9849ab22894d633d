import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr.errors import McrError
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


def test_rule_5_a_write_that_fails_leaves_the_old_file():
    def records():
        yield Rejection(pr="new", reasons=())
        raise OSError("disk full")

    Path("x.jsonl").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        files.write_records(Path("x.jsonl"), records())
    assert [(path.name, path.read_text()) for path in Path().glob("*x.jsonl*")] == [("x.jsonl", "old")]
