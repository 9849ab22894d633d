"""The share of a full run's calls that --until-decided makes, and how often it names the wrong winner.

python -m benchmarks.until_decided [--trials N] [--json]
"""

import argparse
import json

from tabulate import tabulate

from tests.scoring.races import FIELDS, races


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--margins", type=float, nargs="+", default=(0, 0.02))
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    rows = [
        {"field": name, "margin": margin} | races(field, arguments.trials, margin)
        for name, field in FIELDS.items()
        for margin in arguments.margins
    ]
    print(json.dumps(rows) if arguments.json else tabulate(rows, "keys", floatfmt=".3f"))


if __name__ == "__main__":
    main()
