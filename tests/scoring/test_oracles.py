"""One engine ranks, slices, compares and reports under every oracle, including one from another package."""

import pytest

from mcr import registry
from mcr.evaluation.oracles import outcomes_of
from mcr.settings import Settings
from tests.addressed.heads import on, rounds
from tests.builders import dataset_of, defect, row
from tests.scoring.judged import by_name, task
from tests.scoring.tables import judged_on

PLUG_IN = """
from mcr.evaluation.oracles import Oracle
from mcr.evaluation.oracles.reviews import outcome_table
from mcr.evaluation.scoring.measures import Ratio, rows
from mcr.evaluation.scoring.outcome_table import OutcomeRow

MEASURES = {"brevity": Ratio("Brevity", rows("finding", "brief"), rows("finding"))}


def decide(row, review):
    return [OutcomeRow("finding", "brief" if len(finding.title) < 20 else "long") for finding in review.findings]


ORACLE = Oracle(
    lambda settings: outcome_table(settings, decide, oracle="brevity", meaning="Short titles.", measures=MEASURES)
)
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (info := tmp_path / "site" / "brevity-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: brevity\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[mcr.oracles]\nbrevity = brevity_oracle:ORACLE\n")
    (info.parent / "brevity_oracle.py").write_text(PLUG_IN)
    monkeypatch.syspath_prepend(info.parent)
    registry._plug_ins.cache_clear()
    yield
    registry._plug_ins.cache_clear()


def test_another_package_adds_an_oracle(installed, workspace, mcr):
    dataset = dataset_of(workspace, [row(pr, defects=[defect(1, "a")]) for pr in range(12)])
    judged_on(workspace, dataset, "terse", {task(pr): ["a"] for pr in range(12)})
    judged_on(workspace, dataset, "wordy", {task(pr): ["a " + "word " * 9] for pr in range(12)})
    runs = mcr("evaluate", "--oracle", "Brevity", "--json").json["runs"]
    assert [(run["reviewer"], run["brevity"], run["rank_range"]) for run in runs] == [
        ("terse", 1, [1, 1]),
        ("wordy", 0, [2, 2]),
    ]
    assert "Leaderboard of the brevity oracle" in (workspace.root / "report.html").read_text()
    assert (
        "Brevity differs" in mcr("compare", "terse", "wordy", "--oracle", "brevity", "--fail-if-worse", status=1).stdout
    )
    assert "did you mean 'brevity'" in mcr("score", "--oracle", "brevty", status=2).stderr


def test_addressed_findings_are_ranked_sliced_and_compared_whoever_ran_on_another_language(workspace, mcr):
    def pull(number, language):
        return [one.replace(pr_number=number, task_id=task(number, one.round), language=language) for one in rounds()]

    dataset = dataset_of(workspace, [one for pr in range(25) for one in pull(pr, "py" if pr < 12 else "ts")])
    for name, line, language in ("sharp", 10, "py"), ("blunt", 50, "py"), ("other", 10, "ts"):
        judged_on(workspace, dataset, name, {task(pr): [on(line)] for pr in range(25)}, language=language)
    assert "mcr evaluate --oracle addressed" in mcr("score", "--oracle", "addressed", status=2).stderr
    evaluated = mcr("evaluate", "--oracle", "addressed", "--judge", "offline", "--json").json
    assert [(run["reviewer"], run["rank"], run["addressed_rate"]) for run in evaluated["runs"]] == [
        ("sharp", 1, 1),
        ("blunt", 2, 0),
        ("other", None, 1),
    ]
    sharp = by_name(mcr("score", "--oracle", "addressed", "--json").json)["sharp"]
    assert (sharp["tied_with"], sharp["on_shared_tasks"]["of"], sharp["slices"]["round"]["1"]["rate"]) == ([], 12, 1)
    result = mcr("compare", "blunt", "sharp", "--oracle", "addressed", "--json").json
    assert (result["measure"], result["difference"], result["outcome"]) == ("addressed_rate", 1, "better")
    assert "no effect" in mcr("score", "--oracle", "addressed", "--rule", "micro", status=2).stderr


def test_the_table_has_a_row_for_each_finding_and_defect(workspace):
    dataset = dataset_of(workspace, [row(defects=[defect(1, "a"), defect(2, "b")])])
    judged_on(workspace, dataset, "x", {task(): ["a", "junk"]})
    records = list(outcomes_of("human", Settings(dir=workspace.root, rule="micro")).records())
    assert [(one["subject"], one["id"], one["outcome"]) for one in records] == [
        ("finding", "0", "hit"),
        ("finding", "1", "unmatched"),
        ("defect", "DEFECT-1", "found"),
        ("defect", "DEFECT-2", "missed"),
    ]
    columns = "run", "history", "repeat", "judge", "pr", "round"
    assert {tuple(map(one.get, columns)) for one in records} == {("x", "people", 1, "words", "acme/shop#1", 1)}
