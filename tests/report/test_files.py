import base64
import csv
import gzip
import re
import shlex
import shutil
from pathlib import Path

import pytest

from mcr.display.summary import plain
from mcr.evaluation.oracles.human.rules import RULES
from mcr.evaluation.report.oracles import agreements, oracle_tables
from mcr.evaluation.report.stage import report
from mcr.evaluation.scoring.ranking import Ranking
from mcr.settings import Settings
from tests.builders import dataset_of, defect, row
from tests.report.conftest import FORMULA
from tests.scoring.judged import by_name, judged, task
from tests.scoring.tables import table_of


def sheet(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_only_the_page_is_written_unasked_and_always_the_same(evaluated, mcr, workspace):
    page = workspace.root / "report.html"
    assert [Path(file).resolve() for file in mcr("report", "--json").json["files"]] == [page]
    first = page.read_bytes()
    assert "not scored against the answer key: 4" in mcr("report").stdout
    assert page.read_bytes() == first
    assert ".html" in mcr("report", "--output", "scores.md", "--markdown", status=2).stderr


def test_a_command_that_the_report_suggests_leads_to_its_workspace(evaluated, mcr, workspace):
    def commands(folder):
        mcr("report", "--markdown", "--dir", folder)
        page = (folder / "report.html").read_text()
        pulls = (gzip.decompress(base64.b64decode(it)).decode() for it in re.findall(r'data-pr=".*">(.*)<', page))
        texts = page.partition("<script")[0], "".join(pulls), (folder / "report.md").read_text().replace("\\", "")
        return [re.findall("`mcr ([^`]*)`", text) for text in texts]

    for found in commands(shutil.copytree(workspace.root, Path("elsewhere").resolve())):
        assert found and all(shlex.split(command)[-2:] == ["--dir", "elsewhere"] for command in found)
    assert "--dir" not in str(commands(workspace.root))


def test_csv_has_the_scores_and_no_formula(evaluated, mcr):
    mcr("report", "--csv", "--output", "out/scores.html")
    model = by_name(mcr("score", "--json", status=3).json)["model"]
    best = sheet("out/scores.csv")[0]
    assert (best["reviewer"], float(best["f1"]), best["judge"]) == ("model", model["f1"], "words")
    tasks = sheet("out/scores-tasks.csv")
    assert sum(float(line["tp"]) for line in tasks if line["reviewer"] == "model") == model["tp"]
    assert f"'{FORMULA}" in {line["title"] for line in tasks} & {
        line["title"] for line in sheet("out/scores-findings.csv")
    }
    cells = [cell for path in Path("out").glob("*.csv") for line in sheet(path) for cell in line.values()]
    assert not any(cell.startswith("=") for cell in cells)


def test_markdown_has_the_tables_and_no_live_markup(evaluated, mcr, workspace):
    mcr("report", "--markdown")
    text = (workspace.root / "report.md").read_text()
    assert all(f"## {title}" in text for title in ("Leaderboard", "Recall by severity", "Cost and latency"))
    assert "\\<img" in text and "<" not in text.replace("\\<", "") and "](" not in text


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("flags", [(), ("--reviewer", "down"), ("--language", "java")])
def test_every_format_is_written_however_little_is_scored(evaluated, mcr, rule, flags):
    files = mcr("report", "--json", "--csv", "--markdown", "--rule", rule, *flags).json["files"]
    assert len(files) == 8 and all(Path(file).stat().st_size for file in files)


def test_every_format_says_that_the_judge_was_offline(workspace, mcr):
    judged(workspace, dataset_of(workspace, [row(defects=[defect(1, "a")])]), "x", {task(): ["a"]}, judge="offline")
    files = mcr("report", "--json", "--csv", "--markdown").json["files"]
    assert all("offline" in Path(file).read_text() for file in files)


def test_oracles_stand_side_by_side_and_controls_are_not_ranked():
    def standing(oracle, rates, **fields):
        table = table_of({name: [round(10 * rate)] for name, rate in rates}, of=10, oracle=oracle, **fields)
        return Ranking(table)

    standings = [
        standing("human review", [("x", 0.6), ("y", 0.4), ("z", 0.2), ("floor", 0)]),
        standing("addressed", [("x", 0.1), ("y", 0.3), ("floor", 0), ("only here", 1)], offline=True),
    ]
    [agreement] = agreements(standings)
    assert (agreement.reviewers, agreement.tau) == (2, -1)
    text = oracle_tables(standings)[0].markdown()
    assert "addressed (offline): What addressed measures." in text and "only here" in text


def test_every_row_of_the_offline_judge_says_what_it_is_for(evaluated, workspace, mcr):
    mcr("judge", "--judge", "offline", status=3)
    for judge in ("offline", "words"):
        for path in mcr("report", "--csv", "--judge", judge, "--json").json["files"][1:]:
            assert {"for trying things out" in line["note"] for line in sheet(path)} == {judge == "offline"}


def test_the_judge_of_another_oracle_need_not_have_seen_the_key(evaluated, workspace, mcr):
    mcr("evaluate", "--oracle", "addressed", "--judge", "offline", status=3)
    summary = report(Settings(dir=workspace.root, oracle="addressed", judge="offline", csv=True))
    assert sheet(summary.files[1])[0]["judge"] == "words"


def test_the_report_leads_with_the_oracle_that_was_asked_for(evaluated, workspace, mcr):
    scores = mcr("evaluate", "--oracle", "addressed", "--judge", "offline", "--json", status=3).json
    files = mcr("report", "--oracle", "addressed", "--markdown", "--csv", "--json").json["files"]
    text = (workspace.root / "report.md").read_text()
    assert (
        text.index(plain(scores["opening"])) < text.index("## Leaderboard of the addressed") < text.index("Pooled F1 |")
    )
    assert {line["reviewer"] for line in sheet(files[-1])} == {run["reviewer"] for run in scores["runs"]}
    mcr("report", "--markdown")
    text = (workspace.root / "report.md").read_text()
    assert text.index("Pooled F1 |") < text.index("## Leaderboard of the addressed")


def test_caught_is_sliced_by_what_could_have_been_seen(workspace, mcr):
    defects = [defect(1, "a", visibility="diff"), defect(2, "b", visibility="repository"), defect(3, "c")]
    judged(workspace, dataset_of(workspace, [row(defects=defects)]), "x", {task(): ["a"]})
    mcr("report", "--csv")
    lines = [line for line in sheet(workspace.root / "report-slices.csv") if line["slice"] == "visibility"]
    assert {line["value"]: float(line["rate"]) for line in lines} == {"diff": 1, "repository": 0, "unknown": 0}
    assert "Can be seen in the diff (1)" in mcr("score").stdout


def test_caught_is_sliced_by_repository(workspace, mcr):
    rows = [row(1, defects=[defect(1, "a")]), row(2, defects=[defect(1, "a")], repo="acme/other")]
    judged(workspace, dataset_of(workspace, rows), "x", {task(1): ["a"], task(2): []})
    assert re.search(r"acme/other \(1\) \| +acme/shop \(1\) \|\n.*\n\| x +\| +0\.000 \| +1\.000", mcr("score").stdout)
