"""Do as many more pull requests as `mcr compare` advises settle a gap? Run `python -m benchmarks.settling`."""

from itertools import product

from tabulate import tabulate

from tests.scoring.simulation import MEASURES, SKILLS, settled

TRIALS = 100


def main() -> None:
    fair = SKILLS["fair"]
    rows = [
        [kind, pulls, recall, *settled(pulls, TRIALS, MEASURES[kind]["f1"], fair, fair._replace(recall=recall), 10)]
        for kind, pulls, recall in product(("pooled rates", "means of languages"), (10, 30, 100), (0.33, 0.4))
    ]
    headers = ["F1 of", "PRs", "B's recall (A: 0.3)", "Settled if as measured", "Settled in truth", "Median advice"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
