"""From a source to a score, in languages beyond MCR-Bench's."""

import json
from pathlib import Path

import pytest

from mcr.datasets.versions import open_dataset
from tests.languages.programs import PROGRAMS, line_of
from tests.mining.conftest import Repo
from tests.stories import Story

FURTHER = ["go", "rust", "c", "cpp", "kotlin", "swift", "ruby", "php"]
BUILD = ("build", "--from", "saved", "--annotator", "offline", "--json")


def reviewed(language, number=1):
    suffix, code, _ = PROGRAMS[language]
    story, path = Story(number=number), f"café{suffix}"
    story.push("Add total", {path: code, "tool.py": "a = 1\n", "README.md": "Words\n" * 30})
    story.comment("This subtraction drops the last item from the total.", path, " - 1")
    story.push("Keep the last item", edit=(path, " - 1", ""))
    return story.merge()


def score(mcr, *flags):
    return mcr("evaluate", "--reviewer", "baseline:answer-key", "--judge", "offline", "--json", *flags).json["runs"][0]


def test_saved_pull_requests_are_built_checked_exported_imported_and_scored(mcr, workspace):
    for number, language in enumerate(FURTHER, 1):
        reviewed(language, number).save(Path("saved"))
    mcr(*BUILD)
    mcr("check")
    found = {
        row.language: str(row.ground_truth.defects[0].location)
        for row in open_dataset(workspace).rows()
        if row.round == 1
    }
    assert found == {code: f"café{PROGRAMS[code].suffix}:{line_of(PROGRAMS[code].code, ' - 1')}" for code in FURTHER}
    run = score(mcr)
    assert {code: figures["recall"] for code, figures in run["slices"]["language"].items()} == dict.fromkeys(FURTHER, 1)
    assert mcr("filter", "--language", "C++", "--language", "golang", "--json").json["kept"] == 2
    mcr("export", "mcr-bench", "out")
    assert mcr("import", "mcr-bench", "out", "--json").json["languages"] == dict.fromkeys(FURTHER, 2)


@pytest.mark.parametrize("language", FURTHER)
def test_a_repository_is_mined_and_scored(mcr, workspace, tmp_path, language):
    suffix, code, _ = PROGRAMS[language]
    repo, path = Repo(tmp_path / "shop"), f"cart{suffix}"
    repo.commit("Start", {path: code.replace(" - 1", " - 2").replace("inert", "first")})
    bug = repo.commit("Count items", {path: code.replace("inert", "first")})
    repo.commit("Explain", {path: code})
    repo.commit("Fix the wrong total", {path: code.replace(" - 1", " + 1").replace("inert", "last")})
    mcr("mine", repo.path, "--model", "offline", "--controls", 0)
    [row] = open_dataset(workspace).rows()
    assert (row.head_sha, row.language) == (bug, language)
    assert str(row.ground_truth.defects[0].location) == f"{path}:{line_of(code, ' - 1')}"
    assert score(mcr, "--language", language)["f1"] == 1


@pytest.mark.parametrize("narrowed", [(), ("--language", "go")])
def test_what_was_published_under_earlier_rules_is_not_paid_for_again(mcr, workspace, model_server, narrowed):
    story = reviewed("go")
    story.saved["review_comments"][0] |= {"subject_type": "file", "original_line": 1}
    story.comment("Is the total right for an empty cart?", "café.go", "return n")
    story.push("Merge main", upstream={"other.go": "package cart\n"})
    story.merge().save(Path("saved"))
    server = model_server(lambda body: json.dumps({"defects": []}))
    with pytest.MonkeyPatch.context() as earlier:
        earlier.setattr("mcr.building.filters.rules.main_language", lambda pull: "py")
        earlier.setattr("mcr.building.rounds.heads._revises_nothing", lambda *diffs: False)
        earlier.setattr("mcr.building.rounds.events.commented_lines", lambda *place: (1, 1))
        mcr(*BUILD)
    mcr("review", "--reviewer", "openai/m")
    assert mcr(*BUILD, *narrowed).json["annotated_now"] == 0
    assert mcr(*BUILD).json["new_version"] is False
    mcr("review", "--reviewer", "openai/m")
    assert ([row.language for row in open_dataset(workspace).rows()], server.count) == (["go"] * 3, 3)
    assert mcr(*BUILD, "--redo").json["tasks"] == 2
