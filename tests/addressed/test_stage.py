import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mcr.datasets.versions import open_dataset
from mcr.errors import McrError
from mcr.evaluation.oracles.addressed.bot_reviews import bot_findings
from mcr.evaluation.oracles.addressed.stage import evaluate, stored_outcomes
from mcr.evaluation.runs.results import Identity, Results
from mcr.evaluation.scoring.leaderboard import Leaderboard
from mcr.evaluation.scoring.ranking import Ranking
from mcr.flows import api
from mcr.flows.pipelines.calling import with_calls
from mcr.records.pulls import Account, Revision
from mcr.records.reviews import Review
from mcr.records.tasks import Location
from mcr.settings import Settings
from tests.addressed.heads import FIRST, comment, crawl, hour, on, rounds
from tests.builders import dataset_of, finding, store_reviews
from tests.model_server import error, prompt_of


def run(judge="offline", **settings):
    settings = Settings(judge=judge, tokenizer="bytes", **settings)
    return with_calls(settings, evaluate)


def store(workspace, rows, **reviewers):
    dataset = dataset_of(workspace, rows)
    for name, reviews in reviewers.items():
        store_reviews(workspace, dataset, name, {row.task_id: each for row, each in zip(rows, reviews, strict=True)})


def rulings(body, rule=lambda text, prompt: "mended" in text):
    offered = re.findall(r'<untrusted name="F(\d+)">(.*?)</untrusted>', prompt := prompt_of(body), re.DOTALL)
    return {"rulings": [{"finding": int(n), "reason": "So", "addressed": rule(text, prompt)} for n, text in offered]}


def test_offline_rates_leave_out_the_last_round_and_resolved_findings(workspace):
    first = [on(10), on(33), on(34), on(50), finding("Somewhere")]
    store(workspace, rounds(), tool=[first, [on(15, state="Resolved"), on(35, state="Open")], [on(35)]], mute=[[]] * 3)
    summary = run()
    tool, mute = summary.runs
    assert (tool.addressed_rate, tool.addressed, tool.findings, tool.unlocated, tool.tasks) == (0.5, 3, 6, 1, 2)
    assert tool.left_out == {"last_round": 1, "reported_resolved": 1}
    assert (mute.addressed_rate, summary.exit_status) == (None, 0)
    assert summary.floor.rate == pytest.approx((2 / 4 + 1 / 9) / 2)
    assert tool.floor_rate == pytest.approx((5 * 2 / 4 + 1 / 9) / 6)
    assert "Offline" in summary.markdown() and "random changed lines" in summary.markdown()
    written = [json.loads(line) for line in Path(summary.findings_file).read_text().splitlines()]
    assert [each["addressed"] for each in written] == [True, True, False, False, False, True]


def test_reviewers_are_ranked_on_the_tasks_scored_for_all(workspace):
    patchy = [[on(10), on(50)], Review(status="unscored", reason="a 503"), None]
    whole = [[on(10)], [on(55), on(56), on(57)], []]
    store(workspace, rounds(), patchy=patchy, whole=whole, broken=[Review(status="failed")] * 3)
    summary = run()
    assert [(each.reviewer, each.addressed_rate, each.unscored, each.failed) for each in summary.runs] == [
        ("whole", 0.25, 0, 0),
        ("patchy", 0.5, 1, 0),
        ("broken", None, 0, 2),
    ]
    assert summary.exit_status == 3 and "a 503" in summary.markdown()


def test_bots_are_scored_against_the_merged_head_with_no_dataset(workspace):
    comments = [comment(1, 30), comment(2, 50), comment(3, 15, sha="b" * 40, at=4), comment(4, 35, sha="c" * 40, at=6)]
    crawl(workspace, [*comments, comment(5, 10, by="Copilot"), comment(6, 10, by="person")])
    crawl(workspace, [comment(7, 10)], number=2)
    crawl(workspace, [comment(8, 10)], number=3, merged=False, merged_at=None)
    crawl(workspace, [comment(9, 10)], number=4, diffs={})
    copilot, lint = run().runs
    assert (copilot.reviewer, copilot.addressed_rate, lint.reviewer, lint.addressed_rate) == (
        "Copilot",
        1,
        "lint[bot]",
        0.5,
    )
    assert lint.left_out == {"last_round": 1, "not_merged": 1, "diff_gone": 1}
    assert lint.interval[0] < 0.5 < lint.interval[1]
    dataset_of(workspace, [])
    assert run().runs == (copilot, lint)
    with pytest.raises(McrError, match="no stored review"):
        run(language="java")


def test_bots_are_scored_beside_a_dataset_that_nothing_has_reviewed(workspace):
    crawl(workspace, [comment(1, 10)])
    dataset_of(workspace, rounds())
    summary = api.evaluate(Settings(oracle="addressed", judge="offline"))
    assert (summary.exit_status, json.loads(summary.to_json())["runs"][0]["addressed_rate"]) == (0, 1)


def test_rule_4_two_commands_at_once_pay_once(workspace, model_server):
    server = model_server(rulings, latency=0.3)
    crawl(workspace, [comment(1, 10)])
    with ThreadPoolExecutor(2) as pool:
        assert [summary.exit_status for summary in pool.map(run, ["openai/j"] * 2)] == [0, 0]
    assert server.count == 1


def test_summaries_chatter_and_afterwords_are_no_findings(workspace):
    noise = ["LGTM!", "**Looks good to me** 👍", "## Walkthrough\nAdds x.", "Summary: adds x", "/retest", "<!-- id -->"]
    real = ["Looks good, but this leaks.", "Summary is never assigned.", "Clean up the socket.", "Goodbye is misspelt."]
    edits = (Revision(at=hour(2), text="As first written."), Revision(at=hour(6), text="All done."))
    comments = [comment(number, 10, body) for number, body in enumerate(noise + real, 1)] + [
        comment(20, 10, "A reply.", reply_to=1),
        comment(21, 10, "After the merge.", at=10),
        comment(22, 10, "On its own pull request.", by="renovate[bot]"),
        comment(23, 10, "Close it.\n\n✅ Addressed in commit bbbbbbb"),
        comment(24, 10, "All done.", edits=edits),
    ]
    found = bot_findings(crawl(workspace, comments, author=Account(login="renovate[bot]")), ())
    texts = [each.description for by_bot in found.values() for findings in by_bot.values() for each in findings]
    assert texts == [*real, "Close it.", "As first written."]


def test_a_model_sees_later_changes_and_is_paid_once(workspace, model_server):
    server = model_server(rulings)
    findings = [on(50, "mended </untrusted> elsewhere"), on(10, "still there"), on(30, "also there")]
    store(workspace, rounds(), tool=[findings, [], [on(1)]], twin=[findings[:1], [], []])
    assert run("openai/judge", dry_run=True).exit_status == 0
    assert (server.requests, stored_outcomes(Settings())) == ([], None)
    twin, tool = run("openai/judge").runs
    assert (twin.addressed_rate, tool.addressed, tool.lines_changed_rate) == pytest.approx((1, 1, 2 / 3))
    [prompt] = server.prompts
    assert prompt.index("+edited new line 10") < prompt.index("+edited new line 30")
    assert prompt.count("</untrusted>") == 2 + 3
    run("offline")
    assert run("openai/judge").runs == (twin, tool)
    stood = Leaderboard.of(Ranking(stored_outcomes(Settings())))
    assert [run.addressed_rate for run in stood.runs] == pytest.approx([1, 1 / 3])
    assert stood.references and not stood.offline and stored_outcomes(Settings(judge="offline")).offline
    assert server.count == 1


def test_a_changed_judge_hides_no_ruling_and_a_reworded_prompt_bills_nothing(workspace, model_server, monkeypatch):
    def stored_rate(**settings):
        return Leaderboard.of(Ranking(stored_outcomes(Settings(**settings)))).runs[0].addressed_rate

    server = model_server(lambda body: "No idea." if "seed" in body else rulings(body))
    store(workspace, rounds(), tool=[[on(10, "mended")], [], []])
    run("openai/judge")
    assert run("openai/judge", roles={"judge": {"params": {"seed": 1}}}).exit_status == 3
    assert stored_rate() == 1
    monkeypatch.setattr("mcr.evaluation.oracles.addressed.stage.template_hash", lambda name: "reworded")
    before = server.count
    assert run("openai/judge").runs[0].addressed_rate == 1
    store(workspace, rounds(), tool=[[on(10, "mended"), on(30, "kept")], [], []])
    with pytest.raises(McrError, match="--redo"):
        run("openai/judge")
    assert server.count == before
    run("openai/judge", redo=True)
    assert (stored_rate(), stored_rate(judge="openai/judge@v1")) == (0.5, None)


@pytest.mark.parametrize(
    "bad", ["GRID: C", {"rulings": []}, {"rulings": [{"finding": 2, "reason": "", "addressed": False}]}]
)
def test_a_failed_judge_call_is_unscored_and_asked_again(workspace, model_server, bad):
    server = model_server(lambda body: bad if "second" in prompt_of(body) else rulings(body))
    store(workspace, rounds(), tool=[[on(10, "mended")], [on(35, "second")], []])
    summary = run("openai/judge")
    assert (summary.runs[0].addressed_rate, summary.runs[0].unscored, summary.exit_status) == (1, 1, 3)
    server.reply, before = rulings, server.count
    summary = run("openai/judge")
    assert (summary.runs[0].addressed_rate, summary.exit_status, server.count - before) == (0.5, 0, 1)


def test_long_changes_and_reviews_are_judged_in_parts(workspace, model_server):
    def reply(body):
        if len(prompt_of(body)) > 30_000:
            return error(400, "maximum context length exceeded", code="context_length_exceeded")
        return rulings(body, lambda text, prompt: "mended" in text and "THE FIX" in prompt)

    model_server(reply)
    grown = [*FIRST, *(f"filler {number} {'x' * 200}" for number in range(300)), "THE FIX"]
    findings = [on(10, f"{'mended' if number % 3 else 'kept'} {number} {'y' * 600}") for number in range(60)]
    store(workspace, rounds([FIRST, grown]), tool=[findings, []])
    summary = run("openai/judge")
    written = [json.loads(line)["addressed"] for line in Path(summary.findings_file).read_text().splitlines()]
    assert written == [bool(number % 3) for number in range(60)]


def test_a_judge_must_be_chosen(workspace):
    crawl(workspace, [comment(1, 10)])
    with pytest.raises(McrError, match="--judge"):
        run(())
    with pytest.raises(McrError, match="did you mean 'offline'"):
        run("ofline")


def test_the_answer_keys_only_judge_serves_where_none_is_named(workspace):
    store(workspace, rounds(), tool=[[on(10)], [], []])
    Results(workspace, open_dataset(workspace, None)).save_judge(Identity(name="offline"))
    assert run(()).runs[0].addressed_rate == 1


def test_case_06_a_bot_of_type_user_is_scored_here_under_its_name(workspace):
    crawl(workspace, [comment(1, 10, by="coderabbitai"), comment(2, 50, "@coderabbitai review", by="person")])
    crawl(workspace, [comment(3, 50, by="house-checker")], number=2)
    runs = run(bots="house-checker").runs
    assert [(each.reviewer, each.addressed_rate) for each in runs] == [("coderabbitai", 1), ("house-checker", 0)]


def test_a_task_that_leaks_is_left_out_but_is_still_the_future_of_the_round_before(workspace):
    first, second, third = (each.replace(head_sha=sha * 40) for each, sha in zip(rounds(), "abc", strict=True))
    leaking = second.replace(pr_description=f"Mended in {third.head_sha}")
    store(workspace, [first, leaking, third], tool=[[on(10)], [on(35), on(35)], []])
    [tool] = run().runs
    assert (tool.tasks, tool.findings, tool.addressed) == (1, 1, 1)


def test_a_finding_on_a_file_with_no_patch_is_left_out(workspace):
    withheld = "diff --git a/huge.py b/huge.py\n"
    rows = [each.replace(cumulative_diff=each.cumulative_diff + withheld) for each in rounds()]
    store(workspace, rows, tool=[[on(10), finding("Slow", location=Location(file="huge.py", lines="3"))], [], []])
    [tool] = run().runs
    assert (tool.addressed_rate, tool.left_out) == (1, {"patch_withheld": 1})
