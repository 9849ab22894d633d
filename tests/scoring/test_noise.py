"""Intervals, ranks that cannot be told apart, and `mcr compare`."""

from itertools import pairwise

import pytest
from pytest import approx

from tests.builders import dataset_of, defect, row
from tests.scoring.judged import by_name, judged, task

A = defect(1, "a")


@pytest.fixture
def thirty(workspace):
    """`better` is a little above `good`, but on every task; `lucky` is above it on average only."""
    dataset = dataset_of(workspace, [row(pr, defects=[A]) for pr in range(30)])
    found = {"good": range(14), "better": range(20), "lucky": range(14, 30), "silent": ()}
    for name, pulls in found.items():
        judged(workspace, dataset, name, {task(pr): ["a"] * (pr in pulls) for pr in range(30)})
    return dataset


def test_rounds_of_one_pull_request_are_drawn_together(workspace, score):
    def interval(name, rounds):
        places = [(pr, number) for pr in range(12) for number in range(1, rounds + 1)]
        dataset = dataset_of(workspace, [row(*place, [A]) for place in places], name)
        judged(workspace, dataset, "x", {task(*place): ["a"] * (place[0] % 2) for place in places})
        return score("--dataset", name)["runs"][0]["intervals"]["f1"]

    low, high = interval("short", 1)
    assert low < 0.3 and high > 0.7
    assert interval("long", 6) == [low, high]


def test_the_leaderboard_marks_ranks_that_cannot_be_told_apart(thirty, score):
    runs = by_name(score())
    assert [(name, run["rank"], run["rank_range"]) for name, run in runs.items()] == [
        ("better", 1, [1, 3]),
        ("lucky", 2, [1, 3]),
        ("good", 3, [1, 3]),
        ("silent", 4, [4, 4]),
    ]
    # Six wins to none would tell two reviewers apart, but not among the six pairs of four.
    assert (runs["good"]["tied_with"], runs["silent"]["tied_with"]) == (["better", "lucky"], [])


def test_compare_is_paired(thirty, mcr):
    result = mcr("compare", "good", "better", "--json", "--fail-if-worse", "--rule", "mcr-bench").json
    assert result["a"]["intervals"]["f1"][1] > result["b"]["intervals"]["f1"][0]
    assert (result["difference"], result["beyond_noise"], result["outcome"]) == (approx(0.2), True, "better")
    assert {move["task_id"] for move in result["moved"]} == {task(pr) for pr in range(14, 20)}
    assert all(move["better"] and move["gained"] == ["DEFECT-1"] for move in result["moved"])


def test_the_gate_trips_only_beyond_noise(thirty, mcr):
    assert "good is worse than better" in mcr("compare", "better", "good", "--fail-if-worse", status=1).stdout
    assert "beyond noise" in mcr("compare", "better", "good").stdout
    assert "within noise" in mcr("compare", "lucky", "good", "--fail-if-worse").stdout
    assert "are the same run" in mcr("compare", "good", "good", status=2).stderr


def test_the_gate_does_not_pass_with_work_missing(thirty, workspace, mcr):
    judged(workspace, thirty, "down@2", {})
    assert "cannot be compared" in mcr("compare", "good", "down@2", "--fail-if-worse", status=3).stdout
    assert "did you mean 'good'" in mcr("compare", "god", "better", status=2).stderr
    assert "no version '9'" in mcr("compare", "good@9", "better", status=2).stderr


def test_martians_neighbours_are_within_noise_and_its_ends_are_not(shared_data, mcr, score):
    [judge] = (shared_data / "martian" / "results").glob("*opus*")
    mcr("import", "martian", shared_data / "martian", "--verdicts", judge.name)
    runs = score("--rule", "martian")["runs"]
    apart = [below["reviewer"] not in above["tied_with"] for above, below in pairwise(runs)]
    assert apart == [False] * 11
    assert runs[-1]["reviewer"] not in runs[0]["tied_with"]


def test_a_language_with_few_pull_requests_is_pointed_out_where_it_weighs_as_much(workspace, score):
    dataset = dataset_of(workspace, [row(pr, defects=[A], language="py" if pr else "ts") for pr in range(21)])
    judged(workspace, dataset, "x", {task(pr): [] for pr in range(21)})
    [caveat] = score("--rule", "mcr-bench")["caveats"]
    assert "(ts)" in caveat
    assert score("--rule", "micro")["caveats"] == score()["caveats"] == []
