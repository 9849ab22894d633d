import re

from pytest import approx
from sklearn.metrics import cohen_kappa_score

from mcr.evaluation.runs.results import Case, Results
from mcr.records.labels import State
from mcr.records.reviews import Review, Usage
from mcr.records.tasks import Event
from tests.builders import dataset_of, defect, finding, row
from tests.scoring.judged import by_name, by_words, counts, judge_run, judged, task

A, B, C = defect(1, "a", comment_ids=(11,)), defect(2, "b", comment_ids=(12,)), defect(3, "c", severity="Major")


def thread(number, body):
    about = {"event_type": "review_comment", "author_role": "reviewer", "round_id": 1}
    return Event(event_id=f"e{number}", comment_id=str(number), body=body, **about)


def two_rounds(workspace, first=A, second=B):
    later = [first.replace(state=State.RESOLVED), second.replace(state=State.OPEN), C]
    threads = thread(11, "a"), thread(12, "b"), thread(13, "thanks")
    return dataset_of(workspace, [row(1, 1, [first, second]), row(1, 2, later, events_up_to_round=threads)])


def costing(findings, **usage):
    return Review(findings=tuple(map(finding, findings)), usage=Usage(**usage))


def test_discovery_is_scored_apart_from_tracking(workspace, mcr, score):
    second = [finding("a", "Resolved"), finding("b", "Resolved"), finding("junk", "Open")]
    judged(workspace, two_rounds(workspace), "x", {task(1, 1): ["a"], task(1, 2): second})
    [run] = score()["runs"]
    assert (run["discovery"]["recall"]["rate"], run["discovery"]["precision"]["rate"]) == (approx(1 / 3), 0.5)
    assert (run["tracking"]["recall"]["rate"], run["tracking"]["state_accuracy"]["rate"]) == (1, 0.5)
    assert run["state_accuracy"] == approx(2 / 3)
    assert re.search(r"All: state accuracy \|\n.*\n\| x .* 0\.667 \|\n", mcr("score").stdout)
    assert run["tracking"]["confusion"] == {
        "New": {"New": 1, "missed": 2},
        "Open": {"Resolved": 1},
        "Resolved": {"Resolved": 1},
    }
    slices = run["slices"]
    assert [counts(part) for part in slices["round"].values()] == [(1, 0, 1), (2, 1, 1)]
    assert [(name, part["count"], part["of"]) for name, part in slices["severity"].items()] == [
        ("Normal", 3, 4),
        ("Major", 0, 1),
    ]
    assert (slices["category"]["F.2"]["of"], slices["state"]["Open"]["rate"]) == (5, 1)


def test_the_parrot_comes_from_evidence_until_it_has_been_run(workspace, mcr, score):
    dataset = two_rounds(workspace)
    judged(workspace, dataset, "x", {task(1, 1): [], task(1, 2): []})
    scores = score()
    baselines = scores["baselines"]
    assert list(by_name(scores)) == ["x"]
    assert (baselines["parrot_source"], counts(baselines["parrot"])) == ("evidence", (2, 1, 3))
    assert (baselines["parrot"]["discovery"]["recall"]["rate"], baselines["always_resolved"]["rate"]) == (0, 0.5)
    assert "parrot (estimated)" in mcr("score").stdout
    judged(workspace, dataset, "baseline:parrot", {task(1, 1): [], task(1, 2): ["a"]})
    baselines = score("--reviewer", "x")["baselines"]
    assert (baselines["parrot_source"], counts(baselines["parrot"])) == ("run", (1, 0, 4))


def test_a_key_without_evidence_gives_no_parrot(workspace, score):
    judged(workspace, two_rounds(workspace, defect(1, "a"), defect(2, "b")), "x", {task(1, 1): [], task(1, 2): []})
    baselines = score()["baselines"]
    assert (baselines["parrot"], baselines["always_resolved"]["rate"]) == (None, 0.5)


def test_noise_and_cost(workspace, score):
    dataset = two_rounds(workspace)
    first, second = costing(["a", "a again", "x", "y"], cost=0.1, seconds=2), costing(["c"], cost=0.3, seconds=4)
    judged(workspace, dataset, "priced", {task(1, 1): first, task(1, 2): second})
    judged(workspace, dataset, "unpriced", {task(1, 1): first, task(1, 2): costing([], input_tokens=5)})
    runs = by_name(score("--prs-per-day", "10"))
    noise, cost = runs["priced"]["noise"], runs["priced"]["cost"]
    assert (noise["findings_per_pr"], noise["false_alarms_per_pr"], noise["duplicates"]) == (5, 2, 1)
    assert (noise["signal_to_noise"], noise["findings_per_hit"]) == approx((2 / 3, 2.5))
    assert (cost["per_review"]["median"], cost["per_pr"], cost["per_hit"], cost["per_day"]) == approx(
        (0.2, 0.4, 0.2, 4)
    )
    assert (cost["seconds"]["median"], cost["seconds"]["p95"]) == approx((3, 3.9))
    assert (runs["unpriced"]["cost"]["per_day"], runs["unpriced"]["cost"]["free"]) == (None, False)


def test_false_alarms_on_controls_are_kept_apart(workspace, score):
    dataset = dataset_of(workspace, [row(1, 1, [A]), row(2, key={"control": True}), row(3, key={"control": True})])
    judged(workspace, dataset, "x", {task(1): ["a"], task(2): ["x", "y"], task(3): []})
    [run] = score("--rule", "micro")["runs"]
    assert (run["precision"], run["noise"]["false_alarms"]) == (1, 0)
    assert (run["controls"]["flagged"]["rate"], run["controls"]["findings"]) == (0.5, 2)


def test_what_is_found_together_alone_and_for_free(workspace, score):
    dataset = dataset_of(workspace, [row(defects=[A, B, C])])
    judged(workspace, dataset, "model", {task(): costing(["a", "b"], cost=1)})
    judged(workspace, dataset, "linter", {task(): costing(["a"], seconds=1, cost=0)})
    key = judged(workspace, dataset, "key", {task(): ["a", "b", "c"]})
    results = Results(workspace, dataset)
    key = results.save_run(key.replace(reads_key=True))
    results.add_review(key, Case(next(dataset.rows())), costing(["a", "b", "c"]))
    overlap = score()["overlap"]
    assert (overlap["defects"], overlap["by_any"], overlap["by_all"], overlap["for_free"]) == (3, 2, 1, 1)
    assert [tuple(one.values()) for one in overlap["reviewers"]] == [("model", 2, 1, 1), ("linter", 1, 0, 0)]


def test_a_command_that_reports_no_cost_is_not_free(workspace, score):
    dataset = dataset_of(workspace, [row(defects=[A])])
    judged(workspace, dataset, "agent", {task(): costing(["a"], seconds=1)})
    [run] = score()["runs"]
    assert (run["cost"]["free"], run["cost"]["per_pr"]) == (False, None)


def test_repeats_are_averaged_and_their_spread_shown(workspace, score):
    dataset = dataset_of(workspace, [row(defects=[A])])
    results = Results(workspace, dataset)
    run = results.save_run(judged(workspace, dataset, "x", {task(): ["a"]}).replace(repeats=2))
    assert by_name(score(status=3))[run.name]["unscored"] == 1
    results.add_review(run, Case(next(dataset.rows())), Review(status="failed"), repeat=1)
    scored = by_name(score())[run.name]
    assert (scored["f1"], counts(scored), scored["failed"]) == (0.5, (0.5, 0, 0.5), 1)
    assert scored["repeats"] == {"f_beta": [1, 0], "deviation": approx(0.5**0.5)}


def test_two_judges_are_scored_apart_with_their_agreement(workspace, mcr, score):
    def blind_to_b(key, review, valid):
        verdict = by_words(key, review)
        return verdict.replace(matches=tuple(match for match in verdict.matches if match.defect != B.content_hash))

    dataset = dataset_of(workspace, [row(defects=[A, B])])
    for name, findings in {"x": ["b"], "y": ["a", "junk"]}.items():
        run = judged(workspace, dataset, name, {task(): findings})
        judge_run(workspace, dataset, run, judge="blind", verdict_of=blind_to_b)
    scores = score("--judge", "words", "--judge", "blind")
    assert list(by_name(scores)) == ["x", "y"]
    assert [run["reviewer"] for run in scores["other_judges"]["blind"]] == ["y", "x"]
    [agreement] = scores["judge_agreement"]
    assert (agreement["pairs"], agreement["disagreements"], agreement["tau"]) == (6, 1, -1)
    assert agreement["kappa"] == approx(cohen_kappa_score([0, 1, 1, 0, 0, 0], [0, 0, 1, 0, 0, 0]))
    assert "kappa 0.57" in mcr("score", "--judge", "words", "--judge", "blind").stdout
