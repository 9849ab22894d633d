"""Simulated runs of --until-decided, among reviewers whose true figures are known."""

from collections import Counter

import numpy as np

from mcr.evaluation.scoring.race import batch_ends, look
from tests.scoring.simulation import MEASURES, Benchmarks, Reviewed, Skill

F1 = MEASURES["pooled rates"]["f1"]
PULLS = 756  # At three rounds each on average, about the 2,269 tasks of MCR-Bench.
FIELDS = {
    "seven, evenly from 0.357 to 0.551": np.linspace(0.551, 0.357, 7),
    "the same, the best two 0.01 apart": [0.551, 0.541, *np.linspace(0.486, 0.357, 5)],
    "the best 0.001 ahead of one": [0.551, 0.55, *np.linspace(0.486, 0.357, 5)],
    "the best 0.001 ahead of six": [0.451, *[0.45] * 6],
    "the best 0.021 ahead of six": [0.471, *[0.45] * 6],
}


def _true_f1(skill: Skill) -> float:
    chance = np.random.default_rng(1)
    reviewed = Reviewed(chance, Benchmarks.draw(chance, 1, 40_000, one_defect=False), skill)
    return float(F1.value(reviewed.by_pull(F1).sum((0, 1, 2))))


def _skills(figures):
    recalls = np.linspace(0.25, 0.7, 10)
    known = [_true_f1(Skill(recall, 0.6)) for recall in recalls]
    return [Skill(float(np.interp(figure, known, recalls)), 0.6) for figure in figures]


def races(figures, trials, margin, pulls=PULLS):
    """The first figure is the highest."""
    chance, ends, totals = np.random.default_rng(0), batch_ends(pulls), Counter()
    data = Benchmarks.draw(chance, trials, pulls, one_defect=False)
    parts = [Reviewed(chance, data, skill).by_pull(F1) for skill in _skills(figures)]
    for trial in range(trials):
        tasks, left, taken = data.exists[trial].sum(-1).cumsum(), list(range(len(figures))), {}
        for end in ends:
            taken |= dict.fromkeys(left, tasks[end - 1])
            estimates = {str(each): F1.estimate(parts[each][trial, :end]) for each in left}
            seen = look(estimates, 1, margin, ends)
            left = [each for each in left if str(each) not in seen.dropped]
            if seen.ending:
                break
        shortfall = max(figures) - figures[int(seen.leader)]
        totals["share_of_calls"] += sum(taken.values()) / tasks[-1] / len(figures)
        totals["decided"] += bool(seen.ending)
        totals["wrong_winner"] += bool(seen.ending and shortfall > 0)
        totals["wrong_beyond_margin"] += bool(seen.ending and shortfall > margin)
        totals["best_dropped"] += 0 not in left
    return {name: float(total / trials) for name, total in totals.items()}
