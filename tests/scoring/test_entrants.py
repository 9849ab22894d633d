"""Runs come and go, on parts of the dataset and in several versions, without moving the others' figures."""

import pytest

from mcr.records.reviews import Review
from tests.builders import dataset_of, defect, row
from tests.scoring.judged import by_name, judged, task
from tests.scoring.tables import judged_on

A = defect(1, "a")


def found(pulls, hits):
    return {task(pr): ["a" if pr in hits else "junk"] for pr in pulls}


def rows(count):
    return [row(pr, defects=[A], language="py" if pr < 4 else "ts") for pr in range(count)]


@pytest.fixture
def ten(workspace):
    dataset = dataset_of(workspace, rows(10))
    judged_on(workspace, dataset, "x", found(range(10), range(2, 10)))
    judged_on(workspace, dataset, "y", found(range(10), range(3)))
    return dataset


@pytest.mark.parametrize("selection", [{"limit": 2}, {"limit": 9}, {"language": "py"}])
def test_a_newcomer_on_a_part_is_listed_apart(ten, workspace, score, selection):
    before = score()
    judged_on(workspace, ten, "new", found(range(10), range(10)), **selection)
    after = score()
    assert (after["runs"][:2], after["overlap"]) == (before["runs"], before["overlap"])
    assert (after["runs"][2]["rank"], after["runs"][2]["f1"]) == (None, 1)
    assert any("new is not ranked: it reviewed" in caveat for caveat in after["caveats"])
    [(name, value)] = selection.items()
    assert by_name(score(f"--{name}", value))["new"]["rank"] == 1


def test_a_reviewer_that_nobody_runs_any_more_holds_no_one_back(ten, workspace, score):
    grown = dataset_of(workspace, rows(11))
    judged_on(workspace, grown, "y", found(range(11), range(3)))
    y, x = score(status=3)["runs"]
    assert (y["reviewer"], y["rank"], y["scored"], x["rank"], x["scored"]) == ("y", 1, 11, None, 10)


@pytest.mark.parametrize(("lost", "rank", "ranked_tasks"), [(2, 1, 8), (8, None, 10)])
def test_a_few_unscored_tasks_narrow_the_ranking_but_an_outage_does_not(
    ten, workspace, score, lost, rank, ranked_tasks
):
    down = dict.fromkeys(map(task, range(lost)), Review(status="unscored", reason="HTTP 503"))
    judged(workspace, ten, "patchy", found(range(10), range(10)) | down)
    scores = score(status=3)
    assert (by_name(scores)["patchy"]["rank"], scores["ranked_tasks"]) == (rank, ranked_tasks)


def test_compare_tells_a_reviewers_versions_from_the_datasets(ten, workspace, mcr):
    assert "unknown reviewer 'x@v2'" in mcr("compare", "x@v2", "x", status=2).stderr
    for other_name in ("x@v1", "x@1", "x@people"):
        assert "are the same run" in mcr("compare", other_name, "x", status=2).stderr
    judged_on(workspace, ten, "x", found(range(10), ()), model="changed")
    result = mcr("compare", "x@v1", "x", "--json", "--fail-if-worse", "--rule", "micro", status=1).json
    assert (result["a"]["reviewer"], result["a"]["tp"], result["b"]["tp"]) == ("x@v1", 8, 0)
    assert "NAME@v1 is version 1 of a reviewer" in mcr("compare", "x@1", "x", status=2).stderr
