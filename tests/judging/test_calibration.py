import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from mcr.evaluation.judges.agreement import kappa
from mcr.evaluation.runs.results import PairLabel, Results
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.judging.conftest import by_last_word

TASK = "acme__shop-1_round1"
LEAK, TYPO = defect(1, "Never closes the socket"), defect(2, "Misspelt heading")
FINDINGS = [finding("The socket is never closed"), finding("Blocks on a socket"), finding("Typo in a heading")]


@pytest.fixture
def results(workspace):
    dataset = dataset_of(workspace, [row(defects=[LEAK, TYPO])])
    store_reviews(workspace, dataset, "tool", {TASK: FINDINGS})
    return Results(workspace, dataset)


@given(st.lists(st.integers(1, 500), min_size=4, max_size=4))
def test_kappa_from_counts_is_cohens(counts):
    expected = cohen_kappa_score([1, 1, 0, 0], [1, 0, 1, 0], sample_weight=counts)
    assert kappa(np.array(counts)) == pytest.approx(expected)


def test_a_judge_is_measured_against_another_and_stays_unregistered(results, mcr, server):
    mcr("judge", "--judge", "openai/j")
    found = mcr("calibrate", "judge", "--judge", "offline", "--json").json
    assert (found["against"], found["pairs"], found["tp"], found["fp"], found["fn"]) == ("openai/j", 6, 1, 1, 1)
    assert {(each["finding"], each["judged_same"]) for each in found["disagreements"]} == {
        ("The socket is never closed", True),
        ("Blocks on a socket", False),
    }
    assert [judge.name for judge in results.judges()] == ["openai/j"]


def test_audited_pairs_are_labels_and_count_once(workspace, results, mcr, server):
    store_reviews(workspace, results.dataset, "twin", {TASK: FINDINGS[1:]})
    results.save_pair_label(PairLabel(task_id=TASK, finding=FINDINGS[1], defect=LEAK, same=False))
    results.save_pair_label(PairLabel(task_id=TASK, finding=FINDINGS[2], defect=TYPO, same=True))
    found = mcr("calibrate", "judge", "--judge", "openai/j", "--json").json
    assert (found["against"], found["pairs"], found["precision"], found["recall"]) == ("audit", 2, 0.5, 1)


def test_a_review_that_the_judge_failed_on_is_left_out_and_counted(results, mcr, model_server):
    mcr("judge", "--judge", "offline")
    model_server(lambda body: "GRID: C")
    found = mcr("calibrate", "judge", "--judge", "openai/j", "--json", status=3).json
    assert (found["unscored"], found["pairs"], found["kappa"]) == (1, 0, None)


def test_it_works_through_request_and_answer_files(results, mcr, tmp_path):
    mcr("judge", "--judge", "offline")
    command = ("calibrate", "judge", "--judge", "openai/j", "--json")
    mcr(*command, "--write-requests", "requests", status=3)
    [request] = [
        json.loads(line) for path in tmp_path.glob("requests/*.jsonl") for line in path.read_text().splitlines()
    ]
    choice = {"message": {"content": json.dumps(by_last_word(request["body"]))}, "finish_reason": "stop"}
    answer = {"custom_id": request["custom_id"], "response": {"status_code": 200, "body": {"choices": [choice]}}}
    (tmp_path / "answers.jsonl").write_text(json.dumps(answer))
    assert mcr(*command, "--read-answers", "answers.jsonl").json["pairs"] == 6


def test_without_labels_it_says_where_to_get_them(results, mcr):
    assert "mcr import martian" in mcr("calibrate", "judge", "--judge", "offline").stdout
    assert "mcr import martian" in mcr("calibrate", "judge", "--judge", "offline", "--no-gaming", status=2).stderr


def test_the_offline_judge_reaches_its_kappa_on_martian_without_the_inferred_pairs(shared_data, mcr):
    mcr("import", "martian", shared_data / "martian", "--verdicts", "anthropic_claude-opus-4-5-20251101")
    found = mcr("calibrate", "judge", "--judge", "offline", "--no-gaming", "--json").json
    assert (found["pairs"], found["tp"] + found["fn"]) == (5368 - 27, 613)
    assert found["kappa"] >= 0.75
    assert len(found["disagreements"]) == found["fp"] + found["fn"]
