from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from mcr.evaluation.oracles.human.grading import Targets, grade
from mcr.evaluation.oracles.human.rules import RULES
from mcr.evaluation.runs.results import PairLabel, Results
from mcr.records.labels import State
from mcr.records.reviews import Match, Review, Verdict
from tests.builders import dataset_of, defect, finding, row
from tests.scoring.judged import by_name, by_words, counts, judged, rates, task

A, B, C = defect(1, "a"), defect(2, "b"), defect(3, "c")


def outcome_of(defects, findings, **key):
    answer_key = row(defects=defects, key=key).ground_truth
    review = Review(findings=tuple(finding(one) if isinstance(one, str) else one for one in findings))
    return grade(Targets.of(answer_key), review, by_words(answer_key, review))


@pytest.mark.parametrize("rule", RULES)
def test_case_15_the_answer_key_scores_one(workspace, mcr, rule):
    leak, race = defect(1, "The file handle leaks"), defect(2, "Two threads race on the counter")
    rows = [row(1, 1, [leak, race]), row(1, 2, [leak.replace(state=State.RESOLVED)]), row(2, 1, [race], language="ts")]
    dataset_of(workspace, [*rows, row(3, language="ts")])
    mcr("review", "--reviewer", "baseline:answer-key")
    mcr("judge", "--judge", "offline")
    [run] = mcr("score", "--rule", rule, "--json").json["runs"]
    assert (rates(run), counts(run), run["state_accuracy"]) == ((1, 1, 1), (4, 0, 0), 1)


@pytest.mark.parametrize("rule", RULES)
def test_case_16_one_finding_for_two_defects_keeps_precision_within_one(workspace, score, rule):
    judged(workspace, dataset_of(workspace, [row(defects=[A, B])]), "x", {task(): ["a b"]})
    [run] = score("--rule", rule)["runs"]
    assert (run["precision"], run["recall"]) == (1, 0.5 if rule in ("mcr-bench", "micro") else 1)


def test_case_16_two_defects_with_the_same_text_stay_two(workspace, score):
    dataset = dataset_of(workspace, [row(defects=[A, defect(2, "a")])])
    judged(workspace, dataset, "once", {task(): ["a"]})
    judged(workspace, dataset, "twice", {task(): ["a", "a"]})
    runs = by_name(score())
    assert (counts(runs["once"]), counts(runs["twice"])) == ((1, 0, 1), (2, 0, 0))


def test_case_17_both_are_found_in_every_order():
    for defects in permutations([A, B]):
        for findings in permutations(["a b", "a"]):
            outcome = outcome_of(defects, findings)
            assert {defects[d].title: findings[f] for d, f in outcome.pairs.items()} == {"a": "a", "b": "a b"}


@pytest.mark.parametrize("rule", RULES)
def test_case_19_junk_lowers_the_headline_precision(workspace, score, rule):
    junk = [f"junk{number}" for number in range(99)]
    judged(workspace, dataset_of(workspace, [row(defects=[A])]), "x", {task(): ["a", *junk]}, valid=())
    assert score("--rule", rule)["runs"][0]["precision"] == 0.01


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("findings", [["a"] * 10, [f"a {number}" for number in range(10)]])
def test_case_19_repeats_are_duplicates_never_new_finds(workspace, score, rule, findings):
    judged(workspace, dataset_of(workspace, [row(defects=[A, B])]), "x", {task(): findings}, valid=findings)
    [run] = score("--rule", rule)["runs"]
    assert (run["tp"], run["recall"], run["noise"]["duplicates"]) == (1, 0.5, 9)
    assert run["precision"] == (1 if rule == "martian" else 0.1)


def test_mcr_bench_averages_tasks_then_languages_and_micro_pools(workspace, score):
    rows = [row(1, 1, [A, B]), row(2, 1, [A]), row(3), row(4, 1, [A, B, C], language="ts")]
    reviews = {task(1): ["a", "x", "y", "z"], task(2): [], task(3): ["x"], task(4): ["a", "b", "c"]}
    judged(workspace, dataset_of(workspace, rows), "x", reviews)
    [run] = score()["runs"]
    assert rates(run) == approx(((1 / 8 + 1) / 2, (1 / 4 + 1) / 2, (1 / 6 + 1) / 2))
    assert counts(run) == (4, 4, 2)
    assert rates(run["slices"]["language"]["py"]) == approx((1 / 8, 1 / 4, 1 / 6))
    assert rates(score("--rule", "micro")["runs"][0]) == approx((4 / 8, 4 / 6, 8 / 14))
    assert counts(score("--rule", "martian")["runs"][0]) == (4, 3, 2)


def test_a_disputed_entry_is_neutral_outside_mcr_bench_and_a_false_one_never():
    outcome = outcome_of([A], ["a", "b", "c"], disputed=[B], known_false=[C])
    assert outcome.kinds == ["hit", "disputed", "known false"]
    assert {name: sum(map(rule.fp, outcome.rows())) for name, rule in RULES.items()} == {
        "mcr-bench": 2,
        "micro": 1,
        "martian": 1,
        "reviewbench": 1,
    }


@pytest.mark.parametrize(("to_false", "kind"), [(0.9, "known false"), (0.7, "hit"), (0.5, "hit")])
def test_a_finding_that_is_more_surely_a_known_false_one_earns_no_hit(to_false, kind):
    key = Targets.of(row(defects=[A], key={"known_false": [C]}).ground_truth)
    matches = [
        Match(finding=0, defect=entry.content_hash, confidence=sure) for entry, sure in ((A, 0.7), (C, to_false))
    ]
    outcome = grade(key, Review(findings=(finding("a c"),)), Verdict(matches=matches))
    assert outcome.kinds == [kind]
    assert {sum(map(rule.tp, outcome.rows())) for rule in RULES.values()} == {int(kind == "hit")}


def test_a_remark_listed_as_both_a_defect_and_false_is_a_hit():
    assert outcome_of([A], ["a"], known_false=[A]).kinds == ["hit"]


def test_reviewbench_gives_grounded_and_augmented_figures(workspace, score):
    dataset = dataset_of(workspace, [row(1, 1, [A, B], key={"known_false": [C]}), row(2, 1, [A])])
    judged(workspace, dataset, "x", {task(1): ["a", "c", "real", "real", "junk"], task(2): []}, valid=["real"])
    [run] = score("--rule", "reviewbench")["runs"]
    assert rates(run)[:2] == rates(run["variants"]["augmented"])[:2] == approx((2 / 5, 2 / 4))
    assert rates(run["variants"]["grounded"])[:2] == approx((1 / 2, 1 / 3))
    assert rates(run["variants"]["grounded_macro"])[:2] == approx((1 / 2, 1 / 4))
    assert counts(score("--rule", "micro")["runs"][0]) == (1, 4, 2)


def test_reviewbench_without_rulings_says_so_and_still_gives_grounded(workspace, mcr, score):
    dataset = dataset_of(workspace, [row(1, 1, [A]), row(2, 1, [A])])
    judged(workspace, dataset, "x", {task(1): ["a", "junk"], task(2): ["a"]})
    [run] = score("--rule", "reviewbench", status=3)["runs"]
    assert (run["f1"], run["unscored"], run["variants"]["grounded"]["recall"]) == (None, 2, 1)
    assert "mcr judge --rule reviewbench" in mcr("score", "--rule", "reviewbench", status=3).stdout


def test_beta_ranks_again(workspace, score):
    dataset = dataset_of(workspace, [row(defects=[A, B, C])])
    judged(workspace, dataset, "careful", {task(): ["a"]})
    judged(workspace, dataset, "eager", {task(): ["a", "b", "c", *"stuvwxy"]})
    assert list(by_name(score())) == ["careful", "eager"]
    eager, careful = score("--beta", "2")["runs"]
    assert (eager["reviewer"], eager["f_beta"], careful["f1"]) == ("eager", approx(15 / 22), 0.5)


def test_an_audited_pair_overrides_the_judge(workspace, score):
    dataset = dataset_of(workspace, [row(defects=[A, B])])
    judged(workspace, dataset, "x", {task(): ["a", "other words"]})
    label = PairLabel(task_id=task(), finding=finding("other words"), defect=B, same=True)
    Results(workspace, dataset).save_pair_label(label)
    assert counts(score()["runs"][0]) == (2, 0, 0)


def test_without_own_drops_only_what_a_reviewer_alone_contributed(workspace, score):
    pooled = [A, defect(2, "b", contributors=("x",)), defect(3, "c", contributors=("x", "y"))]
    dataset = dataset_of(workspace, [row(defects=pooled)])
    judged(workspace, dataset, "x", {task(): ["b", "c"]})
    judged(workspace, dataset, "y", {task(): ["c"]})
    assert any("--without-own" in caveat for caveat in score()["caveats"])
    runs = by_name(score("--without-own"))
    assert (counts(runs["x"]), counts(runs["y"])) == ((1, 1, 1), (1, 0, 2))


def best_by_search(edges, taken=frozenset(), place=0):
    """The most pairs, and their greatest confidence, by trying everything."""
    if place == 4:
        return 0, 0
    options = [best_by_search(edges, taken, place + 1)]
    for (found, target), confidence in edges.items():
        if target == place and found not in taken:
            pairs, total = best_by_search(edges, taken | {found}, place + 1)
            options.append((pairs + 1, total + confidence))
    return max(options)


@given(
    st.dictionaries(st.tuples(st.integers(0, 4), st.integers(0, 3)), st.sampled_from([0.25, 0.5, 1.0])),
    st.lists(st.sampled_from(["New", "Open", "Resolved"]), min_size=9, max_size=9),
    st.permutations(range(5)),
    st.permutations(range(4)),
)
def test_the_matching_is_maximal_and_ignores_order_and_state(edges, states, finding_order, defect_order):
    def pairs(finding_order, defect_order, states):
        defects = {number: defect(number, f"d{number}", states[number]) for number in defect_order}
        review = Review(findings=tuple(finding(f"f{number}", states[4 + number]) for number in finding_order))
        matches = [
            Match(finding=finding_order.index(found), defect=defects[target].content_hash, confidence=confidence)
            for (found, target), confidence in edges.items()
        ]
        outcome = grade(Targets.of(row(defects=list(defects.values())).ground_truth), review, Verdict(matches=matches))
        for rule in RULES.values():
            assert sum(rule.counts["fn"](one) + rule.found(one) for one in outcome.rows()) == 4
        return {(finding_order[found], defect_order[target]) for target, found in outcome.pairs.items()}

    chosen = pairs(finding_order, defect_order, states)
    assert chosen == pairs(range(5), range(4), ["New"] * 9)
    assert (len(chosen), sum(edges[pair] for pair in chosen)) == best_by_search(edges)
