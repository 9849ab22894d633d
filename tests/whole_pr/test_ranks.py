"""The whole-PR score decides ranks and comparisons, unless a rule is named or the verdicts are of single rounds."""

import pytest

from mcr.records.reviews import Review
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.scoring.judged import by_name, judged, task
from tests.whole_pr.test_lives import on, pull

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


def test_equal_figures_share_a_rank_and_the_one_with_fewer_comments_comes_first(workspace, dataset, mcr):
    for name, said_in in {"a-nag": (1, 2, 3, 4), "once": (1,), "useless": (4,)}.items():
        store_reviews(workspace, dataset, name, reviews(*said_in))
    mcr("review", "--reviewer", "baseline:parrot")
    mcr("judge", "--judge", "offline")
    scores = mcr("score", "--json").json
    ranks = [(run["reviewer"], run["rank"]) for run in scores["runs"]]
    assert ranks == [("once", 1), ("a-nag", 1), ("useless", 3), ("baseline:parrot", 3)]
    assert scores["opening"].startswith(
        "once shares first place with a-nag, at whole-PR F1 1.000; equal figures are ordered by fewer comments, and "
        "it makes 1.00 a pull request against 4.00 for a-nag."
    )
    assert "ordered by fewer comments." in mcr("score").stdout
    before_the_table = mcr("compare", "once", "a-nag", "--fail-if-worse").stdout.partition("Gate passed")[0]
    assert "B is worse in: Comments / PR, Repeats / PR" in before_the_table


def test_the_opening_says_so_when_the_best_nags_or_fails(workspace, dataset, mcr):
    store_reviews(workspace, dataset, "nag", reviews(1, 2, 3, 4) | {task(0, 4): Review(status="failed")})
    store_reviews(workspace, dataset, "once", reviews(1) | {task(0): []})
    mcr("judge", "--judge", "offline")
    opening = mcr("score", "--json").json["opening"]
    assert opening.startswith(
        "nag is best, with whole-PR F1 1.000, but its lead over once is within noise; once makes far fewer comments, "
        "0.92 a pull request against 4.00. It caught 12 of 12 defects, for 47 comments (35 repeats) on 12 pull "
        "requests, and failed in 1 round."
    )


def test_what_reviewers_find_together_and_alone_counts_an_early_find(workspace, mcr):
    dataset = dataset_of(workspace, pull(["ab", "abc"], {1: [on(1, text="leak")]}))
    store_reviews(workspace, dataset, "early", {task(1, 1): [finding("leak")], task(1, 2): []})
    store_reviews(workspace, dataset, "quiet", {task(1, 1): [], task(1, 2): []})
    mcr("judge", "--judge", "offline")
    assert [one["alone"] for one in mcr("score", "--json").json["overlap"]["reviewers"]] == [1, 0]
    assert mcr("score", "--json", "--rule", "micro").json["overlap"]["by_any"] == 0


def test_a_run_that_is_too_unfinished_for_a_rank_changes_no_other_figure(both, workspace, dataset, mcr):
    before = by_name(mcr("score", "--json").json)["echo"]
    store_reviews(workspace, dataset, "cut-short", reviews(1) | {task(pr, 2): None for pr in PULLS if pr > 1})
    mcr("judge", status=3)
    after = by_name(mcr("score", "--json", status=None).json)
    assert after["cut-short"]["rank"] is None
    assert [after["echo"][name] for name in ("f1", "tp", "scored")] == [before[name] for name in ("f1", "tp", "scored")]
