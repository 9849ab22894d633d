"""Simulated reviews, whose true figures are known.

The simulated reviews go through the product's own measures. Pull requests differ in rounds, defects, language and
difficulty, and a reviewer has good and bad days, so that the findings on one pull request depend on each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcr.evaluation.intervals import Array, Estimate, pairwise_gaps, signs_beyond_noise
from mcr.evaluation.oracles.human.grading import DEFECT, FINDING, FOUND, MISSED
from mcr.evaluation.oracles.human.rules import RULES
from mcr.evaluation.scoring.measures import Counted, Measure, PerPull, Ratio, rows
from mcr.evaluation.scoring.outcome_table import OutcomeRow
from mcr.evaluation.scoring.settling import more_pulls

MOST_ROUNDS = 4
LANGUAGE_SHARES = (0.5, 0.3, 0.2)
EQUAL_REVIEWERS = 12
BOOTSTRAP_DRAWS = 400

_POOLED, _AVERAGED = RULES["micro"].measures(1), RULES["mcr-bench"].measures(1)
MEASURES: dict[str, dict[str, Measure]] = {
    "pooled rates": {name: _POOLED[name] for name in ("precision", "recall", "f1")},
    "means of languages": {name: _AVERAGED[name] for name in ("precision", "recall", "f1")},
    "counts": {
        "findings per PR": PerPull("", rows(FINDING)),
        "false alarms per PR": PerPull("", rows(FINDING, "unmatched")),
        "false alarms per defect": Ratio("", rows(FINDING, "unmatched"), rows(DEFECT), unbounded=True),
    },
}


class Skill(NamedTuple):
    recall: float
    false_alarms: float  # in each round


SKILLS = {"weak": Skill(0.03, 2), "fair": Skill(0.3, 1), "good": Skill(0.5, 0.5), "nearly perfect": Skill(0.97, 0.03)}
PAIRS = [("fair", "fair"), ("good", "fair"), ("weak", "weak"), ("nearly perfect", "good"), ("nearly perfect", "weak")]


@dataclass
class Benchmarks:
    """Many simulated datasets at once. The axes are trial, pull request and round."""

    exists: Array
    defects: Array
    difficulty: Array
    language: Array  # its last axis has a 1 for the pull request's language

    @classmethod
    def draw(cls, chance: np.random.Generator, trials: int, pulls: int, *, one_defect: bool) -> "Benchmarks":
        """`one_defect` gives the shape of a mined dataset."""
        each = trials, pulls, 1
        exists = np.arange(MOST_ROUNDS) < (np.ones(each) if one_defect else chance.integers(2, MOST_ROUNDS + 1, each))
        defects = exists if one_defect else chance.poisson(chance.lognormal(0, 0.7, each) * exists)
        defects = np.maximum(defects, np.arange(MOST_ROUNDS) == 0)
        language = chance.multinomial(1, LANGUAGE_SHARES, (trials, pulls))
        return cls(exists.astype(float), defects, chance.normal(size=each), language.astype(float))


class Reviewed:
    """One reviewer's reviews, in the form that a measure reads."""

    def __init__(self, chance: np.random.Generator, on: Benchmarks, skill: Skill) -> None:
        self._on, each = on, on.difficulty.shape
        odds = skill.recall / (1 - skill.recall) * np.exp(0.7 * (on.difficulty + chance.normal(size=each)))
        found = chance.binomial(on.defects.astype(int), odds / (1 + odds))
        self._rows = {
            OutcomeRow(DEFECT, FOUND): found,
            OutcomeRow(DEFECT, MISSED): on.defects - found,
            OutcomeRow(FINDING, "hit"): found,
            OutcomeRow(FINDING, "unmatched"): chance.poisson(
                skill.false_alarms * chance.exponential(size=each) * on.exists
            ),
        }

    def counts(self, counted: Counted) -> Array:
        return np.sum([counted(row) * count for row, count in self._rows.items()], 0, dtype=float)

    def pull_shares(self, *, skip_failed: bool) -> Array:
        return np.asarray(self._on.exists / self._on.exists.sum(-1, keepdims=True))

    def by_pull(self, measure: Measure) -> Array:
        parts = measure.parts(self).sum(-2, keepdims=True)
        return parts * self._on.language[..., np.newaxis] if measure.by_language else parts


def _truth(measure: Measure, by_pull: Array) -> Array:
    """The figure on the pull requests of all trials together."""
    return measure.estimate(by_pull.sum((0, 1))[np.newaxis]).point


def _bootstrapped(measure: Measure, by_pull: Array) -> Array:
    """For comparison: the figure in each draw of a plain bootstrap."""
    trials, pulls, *rest = by_pull.shape
    times = np.random.default_rng(0).multinomial(pulls, [1 / pulls] * pulls, BOOTSTRAP_DRAWS)
    totals = (times @ by_pull.reshape(trials, pulls, -1)).reshape(trials, BOOTSTRAP_DRAWS, *rest)
    return np.ma.masked_invalid(measure.value(totals)).mean(-1).filled(np.nan)


class Scenario(NamedTuple):
    kind: str
    name: str
    estimate: Estimate
    truth: Array
    draws: Array | None


def cases(pulls: int, trials: int, *, bootstrap: bool = False) -> Iterator[Scenario]:
    chance = np.random.default_rng(pulls)
    for one_defect in (False, True):
        on = Benchmarks.draw(chance, trials, pulls, one_defect=one_defect)
        reviewers = {(name, twin): Reviewed(chance, on, skill) for name, skill in SKILLS.items() for twin in (0, 1)}
        for kind, measures in MEASURES.items():
            for label, measure in measures.items():
                made, about = {}, f"{label}{', one defect a PR' * one_defect}"
                for who, reviewed in reviewers.items():
                    parts = reviewed.by_pull(measure)
                    draws = _bootstrapped(measure, parts[:200]) if bootstrap else None
                    made[who] = Scenario(
                        kind, f"{about}: {who[0]}", measure.estimate(parts), _truth(measure, parts), draws
                    )
                yield from (made[name, 0] for name in SKILLS)
                for first, second in PAIRS:
                    a, b = made[first, 0], made[second, 1]
                    draws = None if a.draws is None or b.draws is None else a.draws - b.draws
                    name = f"{about}: {first} less {second}"
                    yield Scenario(
                        f"differences of {kind}", name, a.estimate.minus(b.estimate), a.truth - b.truth, draws
                    )


def held(case: Scenario, bounds: tuple[Array, Array] | None = None) -> float:
    """Of the trials that give an interval."""
    low, high = bounds or case.estimate.bounds()
    return float(np.mean(((low <= case.truth) & (case.truth <= high))[~np.isnan(low)]))


def told_apart(pulls: int, trials: int, measure: Measure, skill: Skill, *, one_defect: bool = False) -> float:
    """The share of leaderboards of equal reviewers in which any two are not tied."""
    chance = np.random.default_rng(pulls)
    on = Benchmarks.draw(chance, trials, pulls, one_defect=one_defect)
    estimates = [measure.estimate(Reviewed(chance, on, skill).by_pull(measure)) for _ in range(EQUAL_REVIEWERS)]
    return float(signs_beyond_noise(pairwise_gaps(estimates)).any(-1).mean())


class Settled(NamedTuple):
    """The share of gaps within noise that the advised number of further pull requests settles."""

    if_as_measured: float  # The new ones are drawn from those at hand, so the true gap is the measured one.
    in_truth: float
    median_advice: float


def settled(pulls: int, trials: int, measure: Measure, first: Skill, second: Skill, draws: int = 20) -> Settled:
    chance = np.random.default_rng(pulls)
    on = Benchmarks.draw(chance, 1, 20_000, one_defect=False)
    sides_of_all = [Reviewed(chance, on, skill).by_pull(measure)[0] for skill in (first, second)]

    def gap(chosen: NDArray[np.int64]) -> Estimate:
        a, b = (measure.estimate(side[chosen]) for side in sides_of_all)
        return b.minus(a)

    def share_beyond_noise(estimate: Estimate) -> float:
        low, high = estimate.bounds()
        return float(np.mean((low > 0) | (high < 0)))

    results = []
    for at_hand in chance.integers(20_000, size=(trials, pulls)):
        if not share_beyond_noise(gap(at_hand)) and (more := more_pulls(gap(at_hand))):
            added = (chance.choice(source, (draws, more)) for source in (at_hand, 20_000))
            grown = (gap(np.hstack([np.tile(at_hand, (draws, 1)), new])) for new in added)
            results.append([*map(share_beyond_noise, grown), more])
    as_measured, in_truth, advice = np.transpose(results)
    return Settled(float(as_measured.mean()), float(in_truth.mean()), float(np.median(advice)))
