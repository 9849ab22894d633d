"""The whole-PR score decides ranks and comparisons, unless a rule is named or the verdicts are of single rounds."""

import pytest

from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.scoring.judged import by_name, judged, task

PULLS = range(12)


@pytest.fixture
def dataset(workspace):
    """Each pull request has one defect that is raised in round 1 and stays until round 4."""
    states = ["New", "Open", "Open", "Resolved"]
    rows = [
        row(pr, round, [defect(1, "leak", state, severity="Major" if pr else "Minor")], language="py" if pr else "go")
        for pr in PULLS
        for round, state in enumerate(states, 1)
    ]
    return dataset_of(workspace, rows)


def reviews(*said_in):
    return {task(pr, round): [finding("leak")] * (round in said_in) for pr in PULLS for round in range(1, 5)}


@pytest.fixture
def both(workspace, dataset, mcr):
    store_reviews(workspace, dataset, "finder", reviews(1))
    store_reviews(workspace, dataset, "echo", reviews(2, 3, 4))
    mcr("judge", "--judge", "offline")


def test_ranks_go_by_the_whole_pull_request_and_the_other_figures_stay(both, mcr):
    default, by_rule = (mcr("score", "--json", *flags).json for flags in ((), ("--rule", "mcr-bench")))
    assert [(run["reviewer"], run["rank"]) for run in default["runs"]] == [("finder", 1), ("echo", 2)]
    assert [(run["reviewer"], run["rank"]) for run in by_rule["runs"]] == [("echo", 1), ("finder", 2)]
    for scores in (default, by_rule):
        runs = by_name(scores)
        assert [(runs[name]["f1"], runs[name]["whole_pr"]["f1"]) for name in ("finder", "echo")] == [
            (0.25, 1),
            (0.75, 0),
        ]
    assert (default["ranked_by"], default["runs"][0]["history"]) == ("whole-pr", "people")


def test_the_gate_goes_by_the_whole_pull_request(both, mcr):
    result = mcr("compare", "finder", "echo", "--fail-if-worse", "--json", status=1).json
    assert (result["difference"], result["differences"]["repeats"]) == (-1, 2)
    assert {move["task_id"]: move["lost"] for move in result["moved"]} == {
        f"acme/shop#{n}": ["DEFECT-1"] for n in PULLS
    }
    assert (
        mcr("compare", "finder", "echo", "--fail-if-worse", "--rule", "mcr-bench", "--json").json["difference"] == 0.5
    )


def test_figures_have_intervals_and_slices(workspace, dataset, mcr):
    store_reviews(workspace, dataset, "tool", reviews(1) | {task(pr): [] for pr in range(4)})
    mcr("judge", "--judge", "offline")
    whole = mcr("score", "--json").json["runs"][0]["whole_pr"]
    low, high = whole["intervals"]["caught"]
    assert low < whole["caught"] == pytest.approx(8 / 12) and whole["caught"] < high
    caught = {kind: {label: part["caught"] for label, part in parts.items()} for kind, parts in whole["slices"].items()}
    assert caught["language"] == {"go": 0, "py": pytest.approx(8 / 11)}
    assert caught["severity"] == {"Minor": 0, "Major": pytest.approx(8 / 11)}
    assert caught["category"] == {"F.2": whole["caught"]}


def test_verdicts_of_single_rounds_rank_by_pooled_f1_and_say_what_to_run(workspace, dataset, mcr):
    judged(workspace, dataset, "one-language", reviews() | {task(0, round): ["leak"] for round in range(1, 5)})
    judged(workspace, dataset, "finder", reviews(1))
    scores = mcr("score", "--json").json
    figures = [(run["reviewer"], run["rank"], run["f1"], run["whole_pr"]) for run in scores["runs"]]
    assert figures == [("finder", 1, 0.25, None), ("one-language", 2, 0.5, None)]
    assert any("run `mcr judge" in caveat for caveat in scores["caveats"])
    assert mcr("compare", "one-language", "finder", "--json").json["rule"] == "micro"
