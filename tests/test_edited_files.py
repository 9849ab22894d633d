"""Files as people and spreadsheets really save them."""

import json
from pathlib import Path

import pytest

from mcr.settings.github import CrawlSettings
from mcr.sources.repo_list import named_repositories
from tests.conftest import ROOT


@pytest.fixture
def built(mcr):
    mcr("build", "--from", ROOT / "dataset/sample/pulls", "--repo", "made-up/orders", "--annotator", "offline")


@pytest.mark.parametrize(
    "text", ['sep=;\r\n"Repository";\r\na/b;\r\n;\r\nc/d;\r\n', "repo,note\na/b,big  # ours\n'c/d'"]
)
def test_a_list_of_repositories_may_come_from_a_spreadsheet(text):
    Path("repos.csv").write_text(text)
    assert named_repositories(CrawlSettings(repo_file="repos.csv")) == ["a/b", "c/d"]


def test_a_licence_takes_in_no_other_cell(mcr, built):
    export = ("export", "huggingface", "out", "--licence", "licences.csv")
    Path("licences.csv").write_text("repo,,licence,\nmade-up/orders,,MIT OR Zlib,\n,,,\n")
    mcr(*export)
    card = Path("out/README.md").read_text()
    assert "MIT OR Zlib" in card and "Zlib," not in card
    for text, cause in [("made-up/orders,MIT,checked", "more than one further column"), ("", "names no licence")]:
        Path("licences.csv").write_text(text)
        assert cause in mcr(*export, status=2).stderr


def test_an_emptied_file_is_no_prompt_no_review_and_no_dataset(mcr, built, workspace):
    Path("empty.j2").write_text("\n")
    Path("mcr.toml").write_text('[reviewers.a]\nmodel = "openai/m"\nprompt = "empty.j2"')
    assert "empty.j2:1: the prompt is empty" in mcr("review", "--reviewer", "a", "--dry-run", status=2).stderr
    assert "holds no responses" in mcr("review", "--reviewer", "file:empty.j2", status=2).stderr
    (workspace.datasets / "csharp.jsonl").write_text("")
    assert "csharp.jsonl:1: holds no rows" in mcr("runs", status=2).stderr
    assert json.loads((workspace.datasets / "manifest.json").read_text())["version"] == 1


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("rows.jsonl", "```json\n{}\n```", "rows.jsonl:1: JSON Lines allows no comment or code fence"),
        ("rows.jsonl", "{}\r{}", "CR alone"),
        ("mcr.toml", "\nlimit\xa0= 2", "holds a no-break space"),
        ("mcr.toml", "judge = \u201coffline\u201d", "left double quotation mark"),
        ("mcr.toml", "```toml\n```", "delete the code fence"),
    ],
)
def test_what_pasting_leaves_behind_is_named(mcr, name, text, cause):
    Path(name).write_bytes(text.encode())
    assert cause in mcr("import", "mcr-bench", "rows.jsonl", status=2).stderr
