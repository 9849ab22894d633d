"""A failure is not a score, every task is accounted for, and unlike runs are not ranked together."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import publish
from mcr.evaluation.oracles.human.stage import score as score_stage
from mcr.records.reviews import Review, Verdict
from mcr.settings import Settings
from mcr.storage.workspace import Workspace
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.scoring.judged import by_name, counts, judge_run, judged, rates, task
from tests.scoring.tables import judged_on

A, B = defect(1, "a"), defect(2, "b")
ALL_FOUND = {task(pr): ["a"] for pr in (1, 2, 3)}


def three(workspace):
    return dataset_of(workspace, [row(pr, defects=[A]) for pr in (1, 2, 3)])


def test_case_18_tasks_left_out_of_a_responses_file_are_failed(workspace, mcr, score, tmp_path):
    text = "The file handle leaks"
    dataset_of(workspace, [row(pr, defects=[defect(1, text)]) for pr in (1, 2, 3)])
    answer = {"task_id": task(1), "generated_results": {"defects": [{"title": text, "description": text}]}}
    (tmp_path / "easy.jsonl").write_text(json.dumps(answer))
    mcr("review", "--reviewer", "file:easy.jsonl")
    mcr("judge", "--judge", "offline")
    [run] = score()["runs"]
    assert (run["tasks"], run["failed"], run["unscored"], counts(run)) == (3, 2, 0, (1, 0, 2))
    assert run["recall"] == approx(1 / 3)


def test_case_20_a_grown_key_has_a_new_hash_and_no_stale_verdict(workspace, mcr, score):
    run = judged(workspace, dataset_of(workspace, [row(defects=[A])]), "x", {task(): ["a", "b"]})
    before = score()
    grown = dataset_of(workspace, [row(defects=[A, B])])
    stale = mcr("score", "--json", status=3)
    assert stale.json["dataset_hash"] != before["dataset_hash"]
    assert (stale.json["runs"][0]["unscored"], stale.json["runs"][0]["f1"]) == (1, None)
    assert "another version" in stale.stderr
    judge_run(workspace, grown, run)
    assert counts(score()["runs"][0]) == (2, 0, 0)
    assert score("--dataset", "built@1")["runs"] == before["runs"]
    across = mcr("compare", "x@1", "x@2", "--json")
    assert "across versions" in across.stderr
    assert (across.json["a"]["dataset"], across.json["difference"]) == ("built@1", approx(1 / 3))


def test_runs_are_ranked_on_the_tasks_scored_for_all(workspace, score):
    dataset = three(workspace)
    judged(workspace, dataset, "whole", ALL_FOUND | {task(3): ["wrong"]})
    judged(workspace, dataset, "cut off", ALL_FOUND | {task(3): Review(status="unscored", reason="429")})
    scores = score(status=3)
    whole, cut = by_name(scores)["whole"], by_name(scores)["cut off"]
    assert (whole["f1"], whole["scored"], whole["on_own_tasks"]["f1"]) == (1, 2, approx(2 / 3))
    assert (cut["f1"], cut["tasks"], cut["unscored"], cut["rank"], whole["rank"]) == (1, 3, 1, 1, 1)
    assert any("ranked on the 2 tasks" in caveat for caveat in scores["caveats"])


def test_an_unscored_task_gives_its_stored_reason_and_the_reasons_add_up(workspace, mcr, score):
    dataset = dataset_of(workspace, [row(pr, defects=[A]) for pr in range(9)])
    reviews = {task(pr): Review(status="unscored", reason=f"HTTP 50{pr}.") for pr in range(1, 9)} | {task(0): ["a"]}
    judged(workspace, dataset, "x", reviews, verdict_of=lambda *_: Verdict(error="the reply was cut off"))
    [run] = score(status=3)["runs"]
    assert (sum(run["unscored_reasons"].values()), len(run["unscored_reasons"])) == (9, 6)
    shown = mcr("score", status=3).stdout
    assert "HTTP 501; `mcr status` says how to try again" in shown
    assert "the reply was cut off; `mcr judge` tries again" in shown


def test_a_key_that_is_partly_from_the_offline_annotator_says_so(workspace, score):
    dataset = publish(workspace, "built", [row(defects=[A])], Provenance(origin="built", annotator="offline, openai/x"))
    judged(workspace, dataset, "x", ALL_FOUND)
    scores = score()
    assert scores["offline"] and any("offline annotator" in caveat for caveat in scores["caveats"])


def test_a_run_with_nothing_scored_is_listed_and_spoils_no_other(workspace, score):
    dataset = three(workspace)
    judged(workspace, dataset, "whole", ALL_FOUND)
    judged(workspace, dataset, "down", {})
    whole, down = score(status=3)["runs"]
    assert (whole["f1"], whole["scored"]) == (1, 3)
    assert (rates(down), down["rank"], down["unscored"]) == ((None, None, None), None, 3)


def test_a_run_that_only_another_judge_saw_is_not_ranked(workspace, mcr, score):
    dataset = three(workspace)
    judged(workspace, dataset, "x", ALL_FOUND)
    judged(workspace, dataset, "y", ALL_FOUND | {task(1): [], task(2): ["a too"], task(3): ["a also"]}, judge="other")
    assert "--judge: other, words" in mcr("score", status=2).stderr
    assert "did you mean 'words'" in mcr("score", "--judge", "word", status=2).stderr
    x, y = score("--judge", "words", status=3)["runs"]
    assert (x["scored"], x["rank"], y["rank"], y["unscored"]) == (3, 1, None, 2)


def test_runs_on_disjoint_selections_keep_their_own_figures(workspace, score):
    dataset = dataset_of(workspace, [row(1, 1, [A]), row(2, 1, [A]), row(3, 1, [A], language="ts")])
    for language in ("py", "ts"):
        judged_on(workspace, dataset, language, ALL_FOUND, language=language)
    assert [(run["tasks"], run["f1"], run["rank"]) for run in score()["runs"]] == [(2, 1, 1), (1, 1, None)]
    assert [run["tasks"] for run in score("--language", "ts")["runs"]] == [1, 0]


def test_reviews_without_findings_need_no_judge(workspace, score):
    store_reviews(workspace, three(workspace), "quiet", {task(pr): [] for pr in (1, 2, 3)})
    assert rates(score("--judge", "offline")["runs"][0]) == (0, 0, 0)
    assert rates(score("--rule", "micro")["runs"][0]) == (None, 0, 0)


def test_bad_input_exits_2_and_an_empty_selection_does_not(workspace, mcr, score):
    dataset = three(workspace)
    assert "mcr evaluate" in mcr("score", status=2).stderr
    judged(workspace, dataset, "first", ALL_FOUND)
    assert "did you mean 'first'" in mcr("score", "--reviewer", "frist", status=2).stderr
    assert "--rule" in mcr("score", "--rule", "macro", status=2).stderr
    assert "--beta" in mcr("score", "--beta", "0", status=2).stderr
    assert score("--language", "java")["runs"][0]["f1"] is None


def test_the_manifest_is_written_and_offline_is_said(workspace, mcr, score):
    made = Provenance(origin="built", annotator="offline", prompt_hashes={"extract": "abc"})
    dataset = publish(workspace, "built", [row(defects=[A])], made)
    judged(workspace, dataset, "x", ALL_FOUND, judge="offline")
    printed = score("--seed", "7", "--limit", 1)
    assert json.loads((workspace.root / "scores.json").read_text()) == printed
    manifest = printed["manifest"]
    assert (manifest["dataset_hash"], manifest["settings"]["seed"]) == (dataset.manifest.hash, 7)
    assert manifest["dataset_provenance"]["prompt_hashes"] == {"extract": "abc"}
    (workspace.root / "scores.json").write_text("{broken")
    judged(workspace, dataset, "y", ALL_FOUND, judge="offline")
    for text in (mcr("score").stdout, mcr("compare", "x", "y").stdout):
        assert "offline annotator" in text and "offline judge" in text


FATES = {
    "hit": [finding("a")],
    "miss": [finding("z")],
    "failed": Review(status="failed", findings=(finding("a"),)),
    "interrupted": Review(status="unscored"),
    "unjudged": [finding("a")],
    "unreviewed": None,
}


@settings(max_examples=15)
@given(fates=st.lists(st.sampled_from(list(FATES)), min_size=1, max_size=5))
def test_every_task_is_scored_or_counted_as_unscored(tmp_path_factory, fates):
    workspace = Workspace(tmp_path_factory.mktemp("fates"))
    dataset = dataset_of(workspace, [row(pr, defects=[A]) for pr in range(len(fates))])
    unjudged = [task(pr) for pr, fate in enumerate(fates) if fate == "unjudged"]
    judged(workspace, dataset, "x", {task(pr): FATES[fate] for pr, fate in enumerate(fates)}, skip=unjudged)
    summary = score_stage(Settings(dir=workspace.root))
    [run] = summary.runs
    scored = sum(map(fates.count, ["hit", "miss", "failed"]))
    assert (run.tasks, run.scored, run.unscored) == (len(fates), scored, len(fates) - scored)
    assert run.failed == fates.count("failed")
    assert run.recall == (approx(fates.count("hit") / scored) if scored else None)
    assert summary.exit_status == (3 if run.unscored else 0)
