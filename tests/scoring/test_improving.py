"""What a user who is tuning a reviewer reads: the comparison, its gate, and the figures for rules and confidence."""

import pytest
from pytest import approx

from mcr.records.reviews import Review, Usage
from mcr.records.tasks import Location
from tests.any_answer import any_answer
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.scoring.judged import by_name, task
from tests.scoring.simulation import MEASURES, SKILLS, settled

PULLS = range(1, 13)
LEAK, RACE, MYTH = "socket handle leaks", "counter updates race", "cache grows forever"


@pytest.fixture
def run(workspace, mcr):
    defects = [defect(1, LEAK), defect(2, RACE, location=Location(file="app.py", lines="40"))]
    known_false = (defect(3, MYTH, location=Location(file="app.py", lines="80")),)
    dataset = dataset_of(workspace, [row(pr, 1, defects, {"known_false": known_false}) for pr in PULLS])

    def store(name, findings_of, price=None):
        usage = Usage(input_tokens=1, cost=price)
        reviews = {task(pr): Review(findings=tuple(findings_of(pr)), usage=usage) for pr in PULLS}
        store_reviews(workspace, dataset, name, reviews)
        mcr("judge", "--judge", "offline")

    return store


def at(title, line):
    return finding(title, location=Location(file="other.py", lines=str(line)))


@pytest.mark.parametrize("rule", ["whole-pr", "micro"])
def test_a_reviewer_that_scores_nothing_is_never_the_better_one(run, mcr, rule):
    run("silent", lambda pr: [])
    run("noisy", lambda pr: [finding(LEAK if pr == 1 else "rename the variable")])
    assert [move["a"] for move in mcr("compare", "silent", "noisy", "--rule", rule, "--json").json["moved"]] == [0]
    assert "B is better on 1 and worse on 0" in mcr("compare", "silent", "noisy", "--rule", rule).stdout


@pytest.mark.parametrize("rule", ["whole-pr", "micro"])
def test_what_came_and_went_is_told_by_title(run, mcr, rule):
    run("old", lambda pr: [finding(LEAK), at("odd spacing", 5), at("unused import", 9)][: 3 if pr == 1 else 0], 0.02)
    run("new", lambda pr: [finding(RACE), finding(MYTH), at("reworded remark", 5)][: 3 if pr == 1 else 0], 0.03)
    result = mcr("compare", "old", "new", "--rule", rule, "--json").json
    lists = result["gained"], result["lost"], *result["false_alarms"].values(), *result["unconfirmed"].values()
    assert [[one["title"] for one in each] for each in lists] == [[RACE], [LEAK], [MYTH], [], [], ["unused import"]]
    assert (result["differences"]["cost_per_pr"], result["outcomes"]["cost_per_pr"]) == (approx(0.01), "worse")
    text = mcr("compare", "old", "new", "--rule", rule).stdout
    assert f"Lost: {LEAK} ({task(1)}, app.py:2)" in text and "against $0.0200 for A (+50%)" in text


GATES = [
    ("old new --fail-if-worse", 0),
    ("--fail-if-worse old new", 0),
    ("old --fail-if-worse new", 0),
    ("old new --fail-if-worse cost_per_pr", 1),
    ("old new --fail-if-worse caught=0.04", 1),
    ("old new --fail-if-worse=Caught=0.05,cost-per-pr=50%", 0),
    ("old new --fail-if-worse --fail-if-worse cost_per_pr=49%", 1),
    ("new old --fail-if-worse caught=0 --fail-if-worse false_alarms_per_pr=0", 0),
    ("old new --fail-if-worse early", 1),
    ("old new --fail-if-worse cuaght", 2),
    ("old new --fail-if-worse caught=-1", 2),
    ("old new --fail-if-worse caught=", 2),
    ("old --fail-if-worse", 2),
]


def test_the_gate_guards_each_measure_by_its_margin(run, mcr):
    run("old", lambda pr: [finding(LEAK)], 0.02)
    run("new", lambda pr: [finding(LEAK)] * (pr > 1), 0.03)
    for line, status in GATES:
        assert ("Gate FAILED" in mcr("compare", *line.split(), status=status).stdout) == (status == 1), line


def test_a_gap_within_noise_comes_with_the_price_of_settling_it(run, mcr, model_server, tmp_path):
    run("old", lambda pr: [finding(LEAK)] * (pr < 7), 0.02)
    run("new", lambda pr: [finding(LEAK)] * (1 < pr < 10), 0.03)
    model_server(any_answer)
    (tmp_path / "mcr.toml").write_text("[prices.j]\ninput = 1\noutput = 1\n")
    mcr("judge", "--judge", "openai/j")
    needed = mcr("compare", "old", "new", "--judge", "offline", "--json").json["to_settle"]
    assert needed["more_prs"] > len(PULLS)
    assert (needed["review_cost"], needed["judge_cost"]) == (approx(0.05 * needed["more_prs"]), 0)
    assert mcr("compare", "old", "new", "--judge", "openai/j", "--json").json["to_settle"]["judge_cost"] > 0


def test_that_many_more_pull_requests_settle_four_gaps_in_five():
    trial = settled(30, 40, MEASURES["pooled rates"]["f1"], SKILLS["fair"], SKILLS["fair"]._replace(recall=0.4))
    assert 0.74 < trial.if_as_measured < 0.88


@pytest.mark.parametrize("rule", ["whole-pr", "micro"])
def test_each_rule_has_a_precision_and_each_threshold_the_score_of_what_it_keeps(run, mcr, workspace, rule):
    def findings(pr):
        return [
            finding(LEAK, rule="R1", confidence=0.3),
            finding(f"{LEAK} again", rule="R1" if pr > 6 else "R2", confidence=0.9),
            finding("rename the variable", rule="R2", confidence=0.5),
            finding(RACE),
        ]

    run("all", findings)
    for least in (0.5, 0.6, 1):
        run(f"from-{least}", lambda pr, least=least: [one for one in findings(pr) if (one.confidence or 1) >= least])
    runs = by_name(mcr("score", "--json", "--rule", rule).json)
    curve = {point["threshold"]: point["score"] for point in runs["all"]["by_confidence"]}
    assert [curve[least] for least in (0.5, 0.6, 1)] == [runs[f"from-{least}"]["ranked_on"] for least in (0.5, 0.6, 1)]
    assert curve[0] == runs["all"]["ranked_on"] < curve[0.6] == 1
    counts = {name: (share["count"], share["of"]) for name, share in runs["from-0.5"]["by_rule"].items()}
    assert counts == {"R2": (6, 18), "R1": (6, 6)}
    assert not runs["from-1"]["by_confidence"] and not runs["from-1"]["by_rule"]
    mcr("report", "--rule", rule, "--csv")
    for text in (mcr("score", "--rule", rule).stdout, (workspace.root / "report.html").read_text()):
        assert "Precision of each rule" in text and "By confidence" in text
    assert "Over a confidence threshold" in text
