"""What a judge is shown of the other rounds, and what that costs."""

import re

import pytest

from mcr.evaluation.runs.results import Case, Results
from mcr.records.tasks import CodeDiff, Location
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.judging.conftest import by_last_word, offered
from tests.model_server import error, prompt_of

JUDGE = ("judge", "--judge", "openai/j")
FIRST = "diff --git a/app.py b/app.py\n@@ -0,0 +1,3 @@\n+def total(items):\n+    items.pop()\n+    return sum(items)\n"
OWN = "diff --git a/app.py b/app.py\n@@ -1,2 +1,3 @@\n+import socket\n def total(items):\n     items.pop()\n"
SECOND = FIRST.replace("+1,3 @@\n", "+1,4 @@\n+import socket\n")


@pytest.fixture
def dataset(workspace):
    """People raise both defects in round 2, but the lines of one are there from round 1."""
    defects = [
        defect(1, "Drops an item", location=Location.at("app.py", 3)),
        defect(2, "Unused import of socket", location=Location.at("app.py", 1)),
    ]
    first = row(code_diff=CodeDiff(diff=FIRST), cumulative_diff=FIRST)
    return dataset_of(workspace, [first, row(1, 2, defects, code_diff=CodeDiff(diff=OWN), cumulative_diff=SECOND)])


def review(workspace, dataset, name, *rounds):
    by_task = {each.task_id: list(map(finding, texts)) for each, texts in zip(dataset.rows(), rounds, strict=True)}
    return store_reviews(workspace, dataset, name, by_task)


def links_of(workspace, dataset, run):
    results, last = Results(workspace, dataset), list(dataset.rows())[-1]
    verdict = results.verdict(results.judges()[0], last.task_id, results.review(run, Case(last)))
    return {(link.finding, link.earlier) for link in verdict.links}


def test_one_call_a_review_meets_the_whole_key_and_the_earlier_findings(workspace, dataset, mcr, server):
    run = review(workspace, dataset, "tool", ["Loses an item", "Too slow"], ["A typo", "Still slow"])
    mcr(*JUDGE)
    mcr(*JUDGE)
    sizes = sorted([len(offered(body, letter)) for letter in "DEF"] for body in server.requests)
    assert sizes == [[2, 0, 2], [2, 2, 2]]
    assert links_of(workspace, dataset, run) == {(1, finding("Too slow").content_hash)}


def test_an_early_find_is_judged_on_the_code_of_its_own_round(workspace, dataset, mcr, server):
    review(workspace, dataset, "tool", ["Loses an item"], [])
    mcr(*JUDGE)
    [prompt] = server.prompts
    [number] = re.findall(r"^D(\d) was raised on a later push", prompt, re.MULTILINE)
    assert offered(server.requests[0], "D")[int(number)] == "At app.py:2\nDrops an item"
    code = offered(server.requests[0], "code under D")[int(number)]
    assert "2 +    items.pop()" in code
    assert "import socket" not in code


def test_equal_findings_after_different_ones_share_a_call_that_links_both(workspace, dataset, mcr, server):
    one = review(workspace, dataset, "one", ["Too slow"], ["Still slow", "Still ugly"])
    review(workspace, dataset, "other", ["Too ugly"], ["Still slow", "Still ugly"])
    mcr(*JUDGE)
    assert server.count == 3
    assert links_of(workspace, dataset, one) == {
        (0, finding("Too slow").content_hash),
        (1, finding("Too ugly").content_hash),
    }


def test_a_link_that_was_not_offered_is_no_verdict(workspace, dataset, mcr, model_server):
    repeats = [{"earlier": 2, "finding": 1, "confidence": "high"}]
    model_server(lambda body: {"matches": [], "repeats": repeats})
    review(workspace, dataset, "tool", ["Too slow"], ["Still slow"])
    assert mcr(*JUDGE, "--json", status=3).json["runs"][0]["unscored"] == 1


def test_earlier_findings_are_halved_too_until_they_fit(workspace, dataset, mcr, model_server):
    too_long = error(400, "This model's maximum context length is 8 tokens.", code="context_length_exceeded")
    model_server(lambda body: too_long if len(re.findall('name="[DEF]', prompt_of(body))) > 3 else by_last_word(body))
    run = review(workspace, dataset, "tool", [f"Was {n}" for n in range(4)], ["Is 0", "Is 3"])
    mcr(*JUDGE)
    assert links_of(workspace, dataset, run) == {(0, finding("Was 0").content_hash), (1, finding("Was 3").content_hash)}
