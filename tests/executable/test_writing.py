import json
import sqlite3
from contextlib import closing

import pytest

from mcr.errors import McrError
from mcr.evaluation.oracles.tests.defects import defects_by_task
from mcr.evaluation.oracles.tests.settings import fixers_table
from mcr.evaluation.runs.results import Identity
from mcr.prompts import render
from mcr.records.labels import State
from mcr.records.tasks import AnswerKey
from mcr.settings.selection import Selection
from tests.builders import dataset_of, defect, row
from tests.executable.shop import FIXED, GOOD_TEST, HUMAN, PLAIN_PYTHON, draft, fates, rates
from tests.model_server import error, prompt_of

WRITER = {"annotator": "openai/writer"}


def test_errors_are_fed_back_until_a_test_is_kept(shop, model_server):
    drafts = iter([draft("import nowhere"), draft("assert True"), draft(GOOD_TEST, "Behavioral")])
    server = model_server(lambda body: next(drafts))
    summary = shop.evaluate(**WRITER)
    assert (fates(summary), summary.funnel.kept_on_try) == ({"kept": 1}, {3: 1})
    first, second, third = server.prompts
    assert HUMAN in first and FIXED.splitlines()[1] in first
    assert "could not run on the reviewed head" in second and "No module named 'nowhere'" in second
    assert "passed on the reviewed head" in third
    assert shop.evaluate(**WRITER).funnel == summary.funnel
    assert server.count == 3


def test_tries_are_bounded_and_more_can_be_bought(shop, model_server):
    server = model_server(lambda body: draft("assert False"))
    summary = shop.evaluate(test_tries=2, **WRITER)
    assert (fates(summary), summary.exit_status, server.count) == ({"rejected": 1}, 0, 2)
    assert "failed on the fixed head" in server.prompts[1]
    assert rates(summary) == {"control:no-findings": None, "control:human-comments": None}
    shop.evaluate(test_tries=3, **WRITER)
    assert server.count == 3


def test_the_writer_may_find_no_fair_test(shop, model_server):
    model_server(lambda body: draft("", testable=False))
    assert fates(shop.evaluate(**WRITER)) == {"untestable": 1}


@pytest.mark.parametrize("bad", [draft(" "), error(400)])
def test_a_writer_that_fails_leaves_the_task_unscored_until_it_answers(shop, model_server, bad):
    replies = iter([bad, draft(GOOD_TEST)])
    model_server(lambda body: next(replies))
    summary = shop.evaluate(**WRITER)
    assert (fates(summary), summary.exit_status, summary.controls[0].unscored) == ({"no_answer": 1}, 3, 1)
    assert fates(shop.evaluate(**WRITER)) == {"kept": 1}


def test_a_broken_environment_costs_nothing_and_scores_nothing(shop, model_server):
    server = model_server(lambda body: draft(GOOD_TEST))
    shop.review("keen", "Something")
    summary = shop.evaluate(PLAIN_PYTHON | {"setup": "echo no such package; false"}, **WRITER)
    assert (fates(summary), summary.exit_status, server.count) == ({"broken_environment": 1}, 3, 0)
    assert (summary.runs[0].pass_rate, summary.runs[0].unscored) == (None, 1)
    [log] = shop.workspace.root.glob("environments/*/setup.log")
    assert "no such package" in log.read_text()


def test_a_missing_runner_is_a_broken_environment(shop):
    assert fates(shop.evaluate({"test": "no-such-runner {test}"})) == {"broken_environment": 1}


@pytest.mark.parametrize(
    ("code", "problem"),
    [
        ("import app\nif 'pop' in open('app.py').read(): import nowhere", "could not run on the reviewed"),
        ("import time\nif 'pop' in open('app.py').read(): time.sleep(60)", "ran out of time"),
    ],
)
def test_a_set_up_error_is_no_failure(shop, code, problem):
    summary = shop.evaluate(tests=shop.supply(code), test_time_limit=2 if "sleep" in code else 60)
    assert fates(summary) == {"rejected": 1}
    assert problem in next(iter(summary.problems))


def test_a_flaky_test_is_rejected(shop, monkeypatch):
    from mcr.evaluation.oracles.tests.runner import Runner

    real, runs = Runner._run, []

    def third_run_differs(bench, test, *rest):
        runs.append(test)
        return real(bench, test.replace(code="pass") if len(runs) == 3 else test, *rest)

    monkeypatch.setattr(Runner, "_run", third_run_differs)
    assert "passed on the reviewed head the second time" in next(iter(shop.evaluate().problems))


def test_an_environment_is_built_once_and_its_additions_reach_each_run(shop):
    shop.publish([*shop.rounds(1), *shop.rounds(2)])
    setup = "echo built >>{env}/count; mkdir vendor; echo 'ANSWER = 42' >vendor/answer.py"
    tests = shop.supply("from vendor.answer import ANSWER\nfrom app import total\nassert total([42]) == ANSWER")
    tests.write_text(f"{tests.read_text()}\n{tests.read_text().replace('shop-1', 'shop-2')}")
    for limit in (60, 61):
        summary = shop.evaluate(PLAIN_PYTHON | {"setup": setup}, tests=tests, test_time_limit=limit)
        assert fates(summary) == {"kept": 2}
    assert [count.read_text() for count in shop.workspace.root.glob("environments/*/env/count")] == ["built\n"]


def test_the_funnel_accounts_for_every_defect(shop):
    gone = [each.replace(head_sha="f" * 40) for each in shop.rounds(4)]
    shop.publish(
        [
            *shop.rounds(1),
            shop.rounds(2)[0],
            *shop.rounds(3, language="java", repo="acme/other"),
            *gone,
            *shop.rounds(5),
        ]
    )
    tests = shop.supply(GOOD_TEST)
    tests.write_text(f"{tests.read_text()}\n{tests.read_text().replace('shop-1', 'shop-4')}")
    summary = shop.evaluate(tests=tests)
    assert fates(summary) == {"kept": 1, "never_fixed": 1, "no_commands": 1, "code_unavailable": 1, "no_test": 1}
    assert summary.funnel.defects == 5
    listed = (shop.workspace.root / "oracles/tests/built/defects.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["fate"] for line in listed) == sorted(fates(summary))


@pytest.mark.parametrize(
    ("states", "fixed"),
    [
        ("New Open Resolved", "3"),
        ("New Resolved Resolved", "2"),
        ("New Resolved Reopened Resolved", "4"),
        ("New Resolved Reopened", None),
        ("New Open", None),
    ],
)
def test_the_fixed_head_is_that_of_the_fix_that_held(workspace, states, fixed):
    rows = [row(1, n, [defect(1, "Bug", state)], head_sha=str(n)) for n, state in enumerate(states.split(), 1)]
    [(raised, [subject])] = defects_by_task(dataset_of(workspace, rows), Selection())
    assert (raised.round, subject.fixed_sha) == (1, fixed)


def test_a_load_error_that_the_runner_reports_as_a_failed_case_is_no_failure(shop):
    runner = """sh {test} >{report}; ! grep -q failure {report}"""
    code = (
        """grep -q pop app.py && echo '<testcase name="file"><failure/></testcase>' || echo '<testcase name="sum"/>'"""
    )
    summary = shop.evaluate({"test": runner}, tests=shop.supply(code, code.replace('"file"', '"sum"')))
    assert summary.funnel.tests["behavioural"] == 1
    assert "its cases did not run on the reviewed head" in next(iter(summary.problems))


def test_reworded_prompts_are_paid_for_only_with_redo(shop, model_server, monkeypatch):
    server = model_server(lambda body: draft(GOOD_TEST) if body["model"] == "writer" else {"edits": []})
    roles = WRITER | {"fixer": "openai/fixer"}
    before, paid = rates(shop.evaluate(**roles)), server.count
    for module in ("writer", "model_fixer"):
        monkeypatch.setattr(f"mcr.evaluation.oracles.tests.{module}.template_hash", lambda name: "reworded")
        monkeypatch.setattr(f"mcr.evaluation.oracles.tests.{module}.render", lambda *a, **k: render(*a, **k) + "!")
    assert (rates(shop.evaluate(**roles)), server.count) == (before, paid)
    shop.review("keen", "Something")
    with pytest.raises(McrError, match=r"The fixer openai/fixer .* --redo"):
        shop.evaluate(**roles)
    assert server.count == paid
    for redo in (True, False):
        assert (shop.evaluate(redo=redo, **roles).exit_status, server.count) == (0, 2 * paid + 1)


def test_an_upgrade_takes_the_key_out_of_a_fixers_name(workspace):
    fixer = Identity(name="command:API_KEY=sk-0123456789abcdef fix", prompt_hash="abc")
    fixers_table(workspace).put("hash", fixer)
    with closing(sqlite3.connect(store := workspace.root / "store.sqlite")) as database:
        database.execute("PRAGMA user_version = 1")
    assert fixers_table(workspace).get("hash").fingerprint == fixer.fingerprint
    assert b"0123456789abcdef" not in store.read_bytes()


def test_a_task_that_leaks_its_fix_gets_no_test_and_no_score(shop, model_server):
    server = model_server(lambda body: draft(GOOD_TEST))
    first, second = shop.rounds()
    shop.publish([first.replace(pr_description=f"Mended in {shop.fixed}"), second])
    shop.review("keen", "An item is dropped")
    assert (set(rates(shop.evaluate(**WRITER)).values()), server.count) == ({None}, 0)


def test_a_removal_keeps_the_tests_and_revisions_that_the_first_release_stored_for_others(shop, model_server, mcr):
    def reply(body):
        return (
            draft(f"{GOOD_TEST}# {'Another flaw' in prompt_of(body)}") if body["model"] == "writer" else {"edits": []}
        )

    server, roles = model_server(reply), WRITER | {"fixer": "openai/fixer"}
    flaw = defect(1, "Another flaw")
    other = [
        each.replace(ground_truth=AnswerKey(defects=(flaw.replace(state=state),)))
        for each, state in zip(shop.rounds(2), (State.NEW, State.RESOLVED), strict=True)
    ]
    shop.publish(shop.rounds() + other)
    shop.review("keen", "Something")
    shop.evaluate(**roles)
    paid = server.count
    with closing(sqlite3.connect(shop.workspace.root / "store.sqlite")) as database, database:
        database.execute("DELETE FROM subjects")
    (shop.workspace.root / "copies" / "store.db").unlink()
    removed = mcr("remove", "acme/shop#2", "--yes", "--json").json["records"]
    assert (removed["oracle_test_drafts"], removed["oracle_test_revisions"]) == (1, 2)
    assert (shop.evaluate(**roles).exit_status, server.count) == (0, paid)
