"""The intervals against known answers, and in a small run of the benchmark's simulation."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest, ttest_rel

from mcr.evaluation.scoring.measures import PerPull, rows
from mcr.evaluation.scoring.ranking import Ranking
from tests.scoring.simulation import MEASURES, SKILLS, cases, held, told_apart
from tests.scoring.tables import CAUGHT, table_of


def estimates(caught, of=1):
    return [sample.estimate(CAUGHT) for sample in Ranking(table_of(caught, of)).own.values()]


def test_independent_defects_give_wilsons_interval():
    [estimate] = estimates({"x": [1] * 60 + [0] * 140})
    assert estimate.interval() == approx(tuple(binomtest(60, 200).proportion_ci(method="wilson")), abs=0.001)


def test_a_difference_on_many_pull_requests_is_the_paired_t_interval():
    first, second = np.random.default_rng(0).binomial(8, [[0.6], [0.4]], (2, 400))
    a, b = estimates({"a": first, "b": second}, of=8)
    assert a.minus(b).interval() == approx(tuple(ttest_rel(first / 8, second / 8).confidence_interval()), abs=0.001)


def test_a_perfect_or_equal_result_on_few_pull_requests_proves_little():
    a, b, silent = estimates({"a": [5] * 10, "b": [5] * 10, "silent": [0] * 10}, of=5)
    assert a.interval() == (approx(0.72, abs=0.01), 1) and silent.interval() == (0, approx(0.28, abs=0.01))
    assert a.minus(b).interval() == approx((-0.27, 0.27), abs=0.01)
    assert estimates({"one": [3]}, of=5)[0].interval() is None


def test_every_kind_of_measure_holds_the_truth_with_ten_pull_requests():
    shares = {case.name: held(case) for case in cases(pulls=10, trials=600)}
    assert {name: share for name, share in shares.items() if share < 0.91} == {}  # 600 trials err by 0.01
    assert 0.95 < np.median(list(shares.values())) < 0.985


@pytest.mark.parametrize("kind", ["pooled rates", "means of languages"])
def test_twelve_equal_reviewers_are_seldom_told_apart(kind):
    assert told_apart(pulls=20, trials=300, measure=MEASURES[kind]["f1"], skill=SKILLS["good"]) <= 0.05


def test_a_count_for_each_pull_request_ranks_the_lowest_first_and_can_skip_failures():
    missed = PerPull("Missed", rows("defect", "missed"), skip_failed=True, lower_is_better=True)
    table = table_of({"noisy": [0, 1] * 10, "quiet": [3, 4] * 10}, of=4, measures={"missed": missed})
    quiet = table.runs[1]
    quiet.add("0", [quiet.scored["0"][0]._replace(failed=True)])
    ranking = Ranking(table)
    assert [(one.name, ranking.standing(one.name).rank_range) for one in ranking.ranked] == [
        ("quiet", (1, 1)),
        ("noisy", (2, 2)),
    ]
    assert ranking.values == {"noisy": 3.5, "quiet": approx(9 / 19)}
