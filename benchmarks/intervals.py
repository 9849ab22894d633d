"""How often the 95% intervals hold the truth, how wide they are, and how often equal reviewers are told apart.

python -m benchmarks.intervals [--trials N] [--json]
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from tabulate import tabulate

from tests.scoring.simulation import MEASURES, SKILLS, cases, held, told_apart

PULLS = (5, 10, 20, 50, 200)


def measure(pulls: int, trials: int) -> Iterator[dict[str, Any]]:
    by_kind = defaultdict(list)
    for case in cases(pulls, trials, bootstrap=True):
        assert case.draws is not None
        (low, high), ordered = case.estimate.bounds(), np.sort(case.draws)
        defined = (~np.isnan(ordered)).sum(-1, keepdims=True) - 1
        plain_low, plain_high = np.take_along_axis(ordered, (defined * [0.025, 0.975]).round().astype(int), -1).T
        width = np.nanmean(high - low) / max(np.nanmean(plain_high - plain_low), 1e-9)
        if "weak" in case.name or "perfect" in case.name:
            width = np.nan  # near 0 and 1 a bootstrap shrinks to a point, so it is no yardstick
        by_kind[case.kind].append((held(case), held(case, (plain_low, plain_high)), width, case.name))
    for kind, results in by_kind.items():
        ours, plain, widths, _ = zip(*results, strict=True)
        yield {
            "prs": pulls,
            "measures": kind,
            "least_held": min(ours),
            "median_held": float(np.median(ours)),
            "bootstrap_least_held": min(plain),
            "bootstrap_median_held": float(np.median(plain)),
            "median_width_over_bootstrap": float(np.nanmedian(widths)),
            "worst_case": min(results)[-1],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--pulls", type=int, nargs="+", default=PULLS)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    f1_scores = MEASURES["pooled rates"]["f1"], MEASURES["means of languages"]["f1"]
    boards = list(product(f1_scores, (SKILLS["weak"], SKILLS["good"]), (False, True)))
    figures = {
        "coverage": [row for pulls in arguments.pulls for row in measure(pulls, arguments.trials)],
        "equal_reviewers": [
            {
                "prs": pulls,
                "most_told_apart": max(
                    told_apart(pulls, arguments.trials // 4, ranks_by, skill, one_defect=one_defect)
                    for ranks_by, skill, one_defect in boards
                ),
            }
            for pulls in arguments.pulls
        ],
    }
    tables = (tabulate(rows, "keys", floatfmt=".3f") for rows in figures.values())
    print(json.dumps(figures) if arguments.json else "\n\n".join(tables))


if __name__ == "__main__":
    main()
