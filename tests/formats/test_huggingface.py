"""The folder opens in `datasets` with no network, and comes back equal."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mcr as api
from mcr.evaluation.formats.huggingface import _as_columns, _as_row
from tests.builders import dataset_of, defect, row

LOAD = """
import json, sys, datasets
found = {}
for path in sys.argv[1:]:
    loaded = {name: datasets.load_dataset(path, name) for name in datasets.get_dataset_config_names(path)}
    loaded["default"] = datasets.load_dataset(path)
    assert len({str(part.features) for parts in loaded.values() for part in parts.values()}) == 1
    found[path] = {name: {at: list(part["task_id"]) for at, part in parts.items()} for name, parts in loaded.items()}
print(json.dumps(found))
"""


def loaded(*folders):
    """In a process of its own, because `datasets` reads these variables once."""
    offline = {"HF_HUB_OFFLINE": "1", "HF_ENDPOINT": "http://127.0.0.1:9", "HF_HOME": str(Path("hf").absolute())}
    done = subprocess.run([sys.executable, "-c", LOAD, *folders], env=os.environ | offline, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


def rows_of(**flags):
    return [each.to_json() for each in api.read_dataset(**flags)]


@pytest.fixture
def mixed(workspace):
    """Read as JSON, these languages would each get another schema."""
    odd = json.loads(row(9, defects=[defect(1, "a", location=None)], language="go", repo="acme/gate").to_json())
    odd |= {"theirs": {"a": [1, None]}, "linked_issues": "see #3", "pr_description": None}
    rows = [row(pr, round, linked_issues=[{"number": pr}]) for pr in range(1, 9) for round in (1, 2)]
    return dataset_of(workspace, [api.DatasetRow.model_validate(odd), *rows])


def test_datasets_opens_each_language_and_split_and_the_import_is_equal(mixed, mcr):
    mcr("export", "huggingface", "out", "--held-out-share=0.5")
    configs = loaded("out")["out"]
    held_out = [each.task_id for each in api.read_dataset(split="held-out", held_out_share=0.5)]
    assert list(configs) == ["default", "go", "py"]
    assert configs["default"]["held_out"] == held_out and len(configs["default"]["dev"]) == 17 - len(held_out)
    assert list(configs["go"].values()) == [["acme__shop-9_round1"]]
    assert mcr("import", "huggingface", "out", "--dir=back", "--json").json["hash"] == mixed.manifest.hash
    assert rows_of(dir="back") == rows_of()


def test_real_data_opens_and_comes_back_equal(shared_data, mcr):
    for repo in ("TanStack__query", "netty__netty", "prettier__prettier", "octokit__octokit.net"):
        shutil.copytree(shared_data / "pull-requests" / repo, Path("saved", repo))
    mcr("build", "--from=saved", "--annotator=offline", "--undated-text=show")
    for name in ("mcr-bench", "reviewbench"):
        mcr("import", name, shared_data / name)
    names = ("built", "mcr-bench", "reviewbench")
    for name in names:
        mcr("export", "huggingface", name, "--dataset", name)
        mcr("import", "huggingface", name, "--dataset", name, "--dir=back")
        assert rows_of(dir="back", dataset=name) == rows_of(dataset=name)
    for name, configs in loaded(*names).items():
        assert sum(map(len, configs["default"].values())) == len(rows_of(dataset=name))
    scores = api.evaluate(dir="back", dataset="built", reviewer="baseline:silent", judge="offline")
    assert any("offline annotator" in caveat for caveat in scores.caveats)


TEXT = st.none() | st.text(max_size=3)
ANY = st.recursive(TEXT | st.integers() | st.booleans(), lambda each: st.lists(each, max_size=2), max_leaves=3)
DEFECTS = st.fixed_dictionaries(
    {"defect_id": st.just("d"), "state": st.just("New")},
    optional={"severity": TEXT, "visibility": TEXT, "own": ANY}
    | {"location": st.none() | st.fixed_dictionaries({}, optional={"file": TEXT, "own": ANY})},
)
ROWS = st.fixed_dictionaries(
    {"task_id": st.text(max_size=3), "ground_truth": st.fixed_dictionaries({"defects": st.lists(DEFECTS, max_size=2)})},
    optional={"pr_title": TEXT, "first_language": TEXT, "linked_issues": ANY, "reviewed": st.booleans(), "rest": ANY}
    | {"code_diff": st.fixed_dictionaries({}, optional={"diff": TEXT})},
)


@given(ROWS)
def test_any_row_comes_back_as_it_was(fields):
    original = api.DatasetRow.model_validate(fields)
    assert _as_row(_as_columns(original)).to_json() == original.to_json()


def test_the_card_lists_the_licences_that_the_user_gives(mixed, mcr):
    assert mcr("export", "huggingface", "out", "--json").json["without_licence"] == ["acme/gate", "acme/shop"]
    Path("licences.csv").write_bytes(b"\xef\xbb\xbfRepo,Licence\r\n\r\nACME/Shop, MIT OR Apache-2.0\r\n")
    done = mcr("export", "huggingface", "out", "--licence=licences.csv", "--license=acme/gate=BSD-3-Clause", "--json")
    card = " ".join(Path("out/README.md").read_text().split())
    assert "| acme/shop | 8 | MIT OR Apache-2.0 |" in card and "| acme/gate | 1 | BSD-3-Clause |" in card
    assert not done.json["without_licence"]
    assert "did you mean 'acme/shop'" in mcr("export", "huggingface", "out", "--licence=acme/shp=MIT", status=2).stderr
    Path("licences.csv").write_text("acme/gate,MIT\nacme/shop\n")
    assert "licences.csv:2" in mcr("export", "huggingface", "out", "--licence=licences.csv", status=2).stderr


def test_a_narrower_export_leaves_nothing_of_the_rest_and_spares_other_files(mixed, mcr):
    mcr("export", "huggingface", "out")
    mcr("export", "huggingface", "out", "--split=dev", "--language=py")
    assert [str(path) for path in Path("out").rglob("*.parquet")] == ["out/data/py/dev.parquet"]
    card = Path("out/README.md").read_text()
    assert "Covers the dev split" in card and "acme/gate" not in card + Path("out/mcr.json").read_text()
    Path("README.md").write_text("Mine")
    assert "would be replaced" in mcr("export", "huggingface", ".", status=2).stderr
    assert Path("README.md").read_text() == "Mine"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "dev.parquet is missing"),
        (lambda path: path.write_text("version https://git-lfs"), "dev.parquet:1: not a readable Parquet file"),
        (lambda path: pq.write_table(pq.read_table(path).drop_columns("rest"), path), "has no column rest"),
        (lambda path: shutil.copy(path, path.with_name("copy.parquet")), "appears twice"),
    ],
)
def test_a_spoilt_folder_is_named_and_nothing_is_imported(mixed, mcr, spoil, message):
    mcr("export", "huggingface", "out")
    spoil(Path("out/data/py/dev.parquet"))
    assert message in mcr("import", "huggingface", "out", "--dir=back", status=2).stderr
    assert not list(Path("back").rglob("*.jsonl"))
