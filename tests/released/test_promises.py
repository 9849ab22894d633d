"""What earlier releases stored. Never edit their records to make these pass; migrate instead."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from jsonschema import validate

from mcr.dataset import schemas
from mcr.datasets.versions import open_dataset
from tests.released.record import HERE


@pytest.fixture(params=sorted(HERE.glob("format-*")), ids=lambda path: path.name)
def stored(request, workspace):
    shutil.copytree(request.param, workspace.root)
    return request.param


def test_a_stored_workspace_opens_whole(mcr, stored, workspace):
    for version in (1, 2):
        dataset = open_dataset(workspace, f"built@{version}")
        lines = [line for path in sorted(dataset.folder.glob("*.jsonl")) for line in path.read_text().splitlines()]
        assert [json.loads(row.to_json()) for row in dataset.rows()] == [json.loads(line) for line in lines]
    fields = ("reviewer", "tp", "fp", "fn", "f1", "unscored")
    then, now = json.loads((stored / "scores.json").read_text()), mcr("score", "--json").json
    assert [[run[name] for name in fields] for run in now["runs"]] == [[r[n] for n in fields] for r in then["runs"]]
    assert any(run["tp"] for run in now["runs"])
    assert mcr("filter", "--json").json["kept"] == 2


def test_a_newer_database_is_refused(mcr, stored, workspace):
    with closing(sqlite3.connect(workspace.root / "store.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer mcr" in mcr("score", status=2).stderr


def test_a_newer_manifest_is_refused(mcr, stored, workspace):
    path = workspace.datasets / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))
    assert "newer mcr" in mcr("score", status=2).stderr


@pytest.mark.parametrize("name", schemas.RECORDS)
def test_the_schemas_are_those_of_the_records(name):
    assert (schemas.FOLDER / f"{name}.json").read_text() == schemas.schema_text(name), (
        "run python -m mcr.dataset.schemas"
    )


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("dataset_row", "dataset/*.jsonl"),
        ("filtered_pull_request", "filtered/*/*.jsonl"),
        ("prompt", "prompts/*.jsonl"),
        ("response", "generated_results/*/*/*.jsonl"),
    ],
)
def test_stored_files_fit_their_schemas(stored, name, files):
    rows = [json.loads(line) for path in stored.glob(files) for line in path.read_text().splitlines()]
    assert rows
    for row in rows:
        validate(row, json.loads(schemas.schema_text(name)))
