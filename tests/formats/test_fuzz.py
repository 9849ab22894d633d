"""Whatever one value of a benchmark's file is changed to, it gives valid rows or an error that names the place."""

import json
import re
from copy import deepcopy
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr import registry
from mcr.errors import McrError
from mcr.records.tasks import DatasetRow
from mcr.storage.workspace import Workspace
from tests.formats.test_mcr_bench import official

URL = "https://github.com/acme/shop/pull/1"
NOTE = {"note": "Leaks", "path": "a.py", "side": "right", "from_line": 1, "to_line": 2, "category": "Code Defect"}
FINDING = {
    "message": "Leaks",
    "tp_fp": "tp",
    "file": "a.py",
    "start_line": 1,
    "severity": "high",
    "category": "testing",
}
SAMPLES = {
    "aacr": [{"githubPrUrl": URL, "project_main_language": "C++", "source_commit": "a", "comments": [NOTE]}],
    "martian": [{"url": URL, "pr_title": "Sum", "comments": [{"comment": "Leaks", "severity": "High"}]}],
    "reviewbench": {"pr": {"repo": "acme/shop", "pr_number": 1, "head": "b"}, "findings": [FINDING]},
    "mcr-bench": official("acme__shop-1_round1"),
}
VALUES = st.sampled_from([None, True, -1, 10**30, 1.5, "", " ", "../x", "_round0", [], [[]], {}]) | st.text(max_size=9)


def paths(value):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path for key, inner in members for path in [(key,), *((key, *rest) for rest in paths(inner))]]


def rows_of(folder, format, content):
    (file := folder / "py.json").write_text(json.dumps(content))
    return list(registry.load("importer", format)(file, Workspace(folder)))


@pytest.mark.parametrize("format", SAMPLES)
def test_any_changed_value_gives_valid_rows_or_names_its_line(tmp_path, format):
    @given(st.sampled_from(paths(SAMPLES[format])), VALUES)
    def check(path, value):
        content = deepcopy(SAMPLES[format])
        reduce(getitem, path[:-1], content)[path[-1]] = value
        try:
            rows = rows_of(tmp_path, format, content)
        except McrError as error:
            assert re.search(r"py\.json:1: \w", str(error))
        else:
            assert [DatasetRow.model_validate_json(row.to_json()).to_json() for row in rows] == [
                row.to_json() for row in rows
            ]

    check()


@pytest.mark.parametrize("format", ["aacr", "martian", "reviewbench"])
def test_labels_in_another_letter_case_give_the_same_rows(tmp_path, format):
    labels = r'"(right|Code Defect|[Hh]igh|tp|testing)"'
    shouted = json.loads(re.sub(labels, lambda label: label[0].upper(), json.dumps(SAMPLES[format])))
    assert shouted != SAMPLES[format]
    assert rows_of(tmp_path, format, shouted) == rows_of(tmp_path, format, SAMPLES[format])
