"""Listing, renaming and removing runs, and running one case."""

import pytest

from tests.any_answer import any_answer
from tests.builders import dataset_of, defect, row
from tests.conftest import write_approved
from tests.scoring.judged import by_name, task

BUG = "pop drops the last item"


@pytest.fixture
def server(workspace, model_server):
    rounds = list(enumerate(["New", "Open", "Open"], 1))
    dataset_of(workspace, [row(pr, at, [defect(1, BUG, state)]) for pr in (1, 12) for at, state in rounds])
    return model_server(any_answer)


@pytest.fixture
def evaluate(server, mcr):
    def run(name, instructions="Be brief.", *flags):
        write_approved(f'[reviewers.{name}]\nmodel = "openai/m"\ninstructions = "{instructions}"\n')
        return mcr("evaluate", "--reviewer", name, "--judge", "offline", "--json", *flags).json

    return run


@pytest.fixture
def listed(mcr):
    return lambda: {run["reviewer"]: (run["tasks"], run["unscored"]) for run in mcr("runs", "--json").json["runs"]}


def folders(workspace):
    return sorted(path.name for path in (workspace.root / "generated_results").iterdir())


def reused(evaluated):
    return evaluated["stages"]["review"]["runs"][0]["reused"]


def test_a_rename_takes_every_version_along_and_never_bills(evaluate, server, mcr, listed, workspace):
    evaluate("bot", "Be brief."), evaluate("bot", "Be long."), evaluate("bot", "Be long.", "--history", "own")
    paid = server.count
    mcr("runs", "rename", "bot", "mine")
    assert listed() == dict.fromkeys(["mine", "mine@v1", "mine@own"], (6, 0))
    assert not any("bot" in name for name in folders(workspace))
    assert [reused(evaluate(name, "Be long.")) for name in ("mine", "bot")] == [6, 6]
    assert mcr("runs", "rename", "mine@v1", "first", "--json").json["renamed"] == {"mine@v1": "first"}
    assert server.count == paid and "lost-reviews" not in mcr("check", status=None).stdout
    for lost in workspace.root.glob("store.sqlite*"):
        lost.unlink()
    assert listed() == dict.fromkeys(["mine", "first", "mine@own", "bot"], (6, 0))


def test_a_name_that_would_mislead_is_refused(evaluate, mcr):
    evaluate("bot"), evaluate("other")
    for name in ("other", "Other", "a@v1", "openai/m", " "):
        mcr("runs", "rename", "bot", name, status=2)
    assert "did you mean 'bot'" in mcr("runs", "remove", "bto", "--yes", status=2).stderr
    mcr("runs", "remove", "--yes", status=2)


def test_a_removal_says_what_goes_and_spares_the_rest(evaluate, mcr, listed, workspace):
    evaluate("bot", "Be brief."), evaluate("bot", "Be long.")
    before = listed()
    plan = mcr("runs", "remove", "bot", "--json").json
    assert (plan["removed"], plan["reviews"], plan["renamed"], listed()) == (False, 6, {"bot@v1": "bot"}, before)
    mcr("runs", "remove", "bot", "--yes")
    assert (listed(), folders(workspace)) == ({"bot": (6, 0)}, ["bot"])
    assert [reused(evaluate("bot", text)) for text in ("Be brief.", "Be long.")] == [6, 0]
    mcr("runs", "remove", *listed(), "--yes")
    assert (listed(), folders(workspace)) == ({}, [])


def test_a_removal_keeps_the_reviews_that_another_run_shares(evaluate, mcr, listed):
    evaluate("bot"), evaluate("bot", "Be brief.", "--repeats", 2, "--pr", 1)
    assert mcr("runs", "remove", "bot@x2", "--yes", "--json").json["reviews"] == 3
    assert listed() == {"bot": (6, 0)}


@pytest.mark.parametrize("pr", ["acme/shop#1", "https://github.com/Acme/Shop/pull/1/files", "1"])
def test_one_pull_request_is_run_and_later_reused(evaluate, server, mcr, pr):
    assert (evaluate("bot", "Be brief.", "--pr", pr)["runs"][0]["tasks"], server.count) == (3, 3)
    assert "bot: 3 of 6 answers were reused" in mcr("evaluate", "--reviewer", "bot").stdout


@pytest.mark.parametrize(("history", "calls"), [("people", 1), ("own", 2)])
def test_one_task_is_run_and_leaves_nothing_unscored(evaluate, server, mcr, listed, history, calls):
    [run] = evaluate("bot", "Be brief.", "--task", task(12, 2), "--history", history)["runs"]
    assert (run["tasks"], run["tp"] + run["fn"], run["rank"], server.count) == (1, 1, 1, calls)
    assert list(listed().values()) == [(1, 0)]
    mcr("judge"), mcr("score"), mcr("report")
    assert reused(evaluate("bot", "Be brief.", "--history", history)) == calls
    assert by_name(mcr("score", "--json", "--task", task(1, 3)).json)[run["reviewer"]]["tasks"] == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--pr", "acme/shop#13"), "did you mean 'acme/shop#1'"),
        (("--task", task(1, 4)), "unknown task"),
        (("--task", "nonsense"), "unknown task"),
        (("--pr", "1", "--task", task(12)), "give one of the two"),
        (("--pr", "1", "--pr", "12", "--limit", 1), "leave out"),
    ],
)
def test_a_case_that_would_not_run_is_refused(server, mcr, flags, message):
    assert message in mcr("review", "--reviewer", "openai/m", *flags, status=2).stderr


def test_a_removed_pull_request_is_no_longer_named_by_the_runs_that_were_given_it(evaluate, mcr, listed, workspace):
    (
        evaluate("bot", "Be brief.", "--pr", "acme/shop#12"),
        evaluate("bot", "Be brief.", "--task", task(12), "--task", task(1)),
    )
    mcr("remove", "acme/shop#12", "--yes")
    assert listed() == {"bot": (1, 0)}
    for path in (workspace.root / "store.sqlite", workspace.root / "copies" / "store.db"):
        assert b"shop#12" not in path.read_bytes() and b"shop-12" not in path.read_bytes()
