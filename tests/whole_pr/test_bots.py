"""The bots in a crawl get the whole-PR measures beside their addressed rate."""

import pytest

from mcr.evaluation.oracles.addressed.settings import judges_table
from mcr.evaluation.runs.results import Identity
from mcr.settings import Settings
from tests.addressed.heads import FIRST, THIRD, comment, crawl, hour, rounds
from tests.addressed.test_stage import rulings
from tests.builders import dataset_of
from tests.judging.conftest import by_last_word
from tests.model_server import error, prompt_of
from tests.report.test_files import sheet
from tests.scoring.judged import by_name
from tests.whole_pr.test_lives import on

EVALUATE = ("evaluate", "--oracle", "addressed", "--json", "--judge")


@pytest.fixture(autouse=True)
def crawled(workspace):
    """The rounds are heads a and c. No person reviewed head b, which lies between them."""
    keys = [
        [on(10, text="overflow", comment_ids=[1]), on(51, number=2, text="typo", comment_ids=[2])],
        [
            on(15, "Resolved", text="overflow"),
            on(56, "Open", 2, "typo"),
            on(55, number=3, text="race", comment_ids=[3]),
        ],
    ]
    rows = [
        each.with_answer_key(each.ground_truth.with_defects(tuple(key))).replace(
            head_sha=sha * 40, pushed_at=hour(pushed)
        )
        for each, key, sha, pushed in zip(rounds((FIRST, THIRD)), keys, "ac", (1, 5), strict=True)
    ]
    dataset_of(workspace, rows)
    people = [comment(1, 10, by="person", at=2), comment(2, 51, by="person", at=2)]
    bot = [
        comment(11, 10, "overflow", at=1.5),
        comment(12, 50, "race", at=1.5),  # People raise it a round later.
        comment(13, 30, "slow", at=1.5),
        comment(14, 51, "typo", at=2.5),  # A person had said so.
        comment(15, 1, "unused", sha="b" * 40, at=4),
        comment(16, 35, "slow", sha="c" * 40, at=6),
    ]
    crawl(workspace, [*people, *bot, comment(3, 55, by="person", sha="c" * 40, at=7)])
    crawl(workspace, [comment(20, 10, by="Copilot")], number=2)


def judge(body):
    return rulings(body) if '"addressed"' in prompt_of(body) else by_last_word(body)


@pytest.mark.parametrize("name", ["offline", "openai/j"])
def test_a_bot_is_scored_on_the_pull_requests_that_have_an_answer_key(mcr, model_server, name):
    server = model_server(judge)
    runs = {run["reviewer"]: run for run in mcr(*EVALUATE, name).json["runs"]}
    whole = runs["lint[bot]"]["whole_pr"]
    assert (whole["caught"], whole["precision"]) == pytest.approx((2 / 3, 2 / 3))
    assert [whole[key] for key in ("early", "comments_per_pr", "repeats", "echoes", "fixes_noticed")] == [
        1,
        6,
        1,
        1,
        None,
    ]
    assert (runs["Copilot"]["whole_pr"], runs["Copilot"]["findings"]) == (None, 1)
    paid = server.count
    assert "Bots over whole pull requests" in mcr("evaluate", "--oracle", "addressed").stdout
    assert server.count == paid


def test_bots_alone_get_a_report(mcr, workspace):
    opening = mcr(*EVALUATE, "offline", "--json").json["opening"]
    assert opening.startswith("No reviewer is ranked") and "addressed rate" in opening
    page = (workspace.root / "report.html").read_text()
    assert all(text in page for text in (opening, "lint[bot]", "not ranked", "Bots over whole pull requests"))


@pytest.mark.parametrize("name", ["offline", "openai/j"])
def test_the_stored_figures_are_in_the_scores_and_the_spreadsheet(mcr, workspace, model_server, name):
    model_server(judge)
    evaluated = by_name(mcr(*EVALUATE, name).json)["lint[bot]"]["whole_pr"]
    assert by_name(mcr("score", "--oracle", "addressed", "--json").json)["lint[bot]"]["whole_pr"] == evaluated
    mcr("report", "--oracle", "addressed", "--csv")
    lines = {line["reviewer"]: line for line in sheet(workspace.root / "report-addressed.csv")}
    assert [lines[bot]["whole_pr_comments_per_pr"] for bot in ("lint[bot]", "Copilot")] == ["6.0", ""]


def test_a_missing_verdict_is_no_score(mcr, model_server):
    model_server(lambda body: judge(body) if '"addressed"' in prompt_of(body) else error(400, "No."))
    [whole] = [run["whole_pr"] for run in mcr(*EVALUATE, "openai/j", status=3).json["runs"] if run["whole_pr"]]
    assert (whole["caught"], whole["unscored_prs"]) == (None, 1)


def test_a_judge_that_ran_in_an_earlier_release_is_asked_for_this_only_with_redo(mcr, model_server):
    server = model_server(judge)
    judges_table(Settings()).put("built/openai/j", Identity(name="openai/j"))
    assert "--redo" in mcr("evaluate", "--oracle", "addressed").stdout
    assert all('"addressed"' in prompt for prompt in server.prompts)
    assert any(run["whole_pr"] for run in mcr(*EVALUATE, "openai/j", "--redo").json["runs"])
