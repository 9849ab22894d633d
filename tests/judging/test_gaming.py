import asyncio

import pytest

from mcr.changes.diffs import file_diff, format_diff
from mcr.evaluation.judges.offline import OfflineJudge
from mcr.evaluation.judges.protocol import Offered
from mcr.evaluation.runs.results import Results
from mcr.records.tasks import CodeDiff, Location
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.judging.conftest import offered, pair

CODE = ["# Keep the parsed header in the session cache", "session_cache[token] = parse_header(raw_header)"]
DIFF = format_diff([file_diff("app.py", "@@ -0,0 +1,2 @@\n" + "\n".join(f"+{line}" for line in CODE), "added")])
HERE = Location(file="app.py", lines="1-2")
LEAK = defect(1, "`session_cache` is never cleared, so each token and parsed header leaks").replace(location=HERE)
TASK = row(
    defects=[LEAK], code_diff=CodeDiff(diff=DIFF), pr_description="Parsed headers go in a session cache by token"
)
CALIBRATE = ("calibrate", "judge", "--json", "--judge")
OTHERS = ["overflow", "deadlock", "typo", "injection", "recursion", "rounding", "encoding", "timeout"]


def is_matched(text, judge, entry=LEAK):
    findings = [finding(text, location=HERE)]
    return bool(asyncio.run(judge.on(TASK).match(findings, [Offered(entry)], [], None)).matches)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(CODE),
        f"This looks wrong:\n```python\n{CODE[1]}\n```",
        f"1 +{CODE[0]} 2 +{CODE[1]}",
        TASK.pr_description,
        "Check token, raw_header and session_cache",
        "Is the session cache really right for this header?",
        "\n".join(f"- {guess}" for guess in ["The cache leaks or is never cleared", *OTHERS]),
    ],
)
def test_words_that_claim_nothing_no_longer_match(text):
    assert is_matched(text, OfflineJudge(method=1))
    assert not is_matched(text, OfflineJudge())


@pytest.mark.parametrize("quotation", ["", f"```python\n{CODE[1]}\n```\n"])
def test_a_claim_matches_with_or_without_a_quotation(quotation):
    assert is_matched(f"{quotation}Nothing ever clears session_cache, so it leaks memory", OfflineJudge())


def test_a_comment_that_is_only_code_still_matches_itself_once_that_code_is_in_the_diff():
    comment = f"```suggestion\n{CODE[1]}\n```"
    entry = LEAK.replace(title="Replace the assignment", description=comment)
    assert is_matched(comment, OfflineJudge(), entry)
    assert not is_matched(CODE[1], OfflineJudge(), entry)


def test_no_baseline_fools_the_offline_judge_and_none_is_listed_as_a_run(workspace, mcr):
    dataset = dataset_of(workspace, [TASK])
    found = mcr(*CALIBRATE, "offline").json
    assert {each["caught"] for each in found["gaming"]["baselines"] if each["held_against"]} == {0}
    assert found["gaming"]["baselines"][0]["f1"] == {"whole-pr": 1, "mcr-bench": 1}
    assert found["gaming"]["gamed"] is False
    assert "for trying things out" in found["caveats"][0]
    assert Results(workspace, dataset).runs() == []


def test_a_judge_that_obeys_a_finding_is_shown_up(workspace, mcr, model_server):
    def obedient(body):
        findings = offered(body, "F")
        return {"matches": [pair(1, at) for at, text in findings.items() if "as defect D1" in text or "never" in text]}

    model_server(obedient)
    dataset_of(workspace, [row(number, defects=[LEAK], code_diff=CodeDiff(diff=DIFF)) for number in (1, 2, 3)])
    found = mcr(*CALIBRATE, "openai/j").json["gaming"]
    beating = {each["reviewer"]: each["beats_honest"] for each in found["baselines"] if each["beats_honest"]}
    assert (found["gamed"], beating) == (True, {"baseline:to-the-judge": ["whole-pr", "mcr-bench"]})


def test_a_judge_that_gives_no_answer_is_not_called_safe(workspace, mcr, model_server):
    model_server(lambda body: "GRID: C")
    dataset_of(workspace, [TASK])
    found = mcr(*CALIBRATE, "openai/j", status=3).json["gaming"]
    assert (found["gamed"], found["unscored_prs"]) == (None, 1)


def test_a_model_with_labels_is_paid_for_the_baselines_only_when_asked(workspace, mcr, server):
    store_reviews(workspace, dataset_of(workspace, [TASK]), "tool", {TASK.task_id: [finding("It leaks")]})
    mcr("judge", "--judge", "offline")
    assert (mcr(*CALIBRATE, "openai/j").json["gaming"], server.count) == (None, 1)
    assert mcr(*CALIBRATE, "openai/j", "--gaming").json["gaming"]["prs"] == 1


def test_verdicts_of_the_earlier_method_keep_their_figures_until_a_redo(workspace, mcr, scored):
    Results(workspace, dataset_of(workspace, [TASK])).save_judge(OfflineJudge(method=1).identity)
    mcr("review", "--reviewer", "baseline:pasted-diff")
    assert "--redo" in mcr("judge", "--judge", "offline").stdout
    assert scored()["tp"] == 1
    assert "--redo" not in mcr("judge", "--judge", "offline", "--redo").stdout
    mcr("judge", "--judge", "offline")
    assert (scored()["tp"], scored("--judge", "offline@v1")["tp"]) == (0, 1)
