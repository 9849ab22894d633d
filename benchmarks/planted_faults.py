"""Plant one fault at a time in each pull request of a sound dataset, and count how often `mcr check` gives an error.

python -m benchmarks.planted_faults --dir WORKSPACE [--json]
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mcr.datasets.versions import open_dataset
from mcr.display.summary import table
from mcr.labels.checks.stage import check_pull
from mcr.records.labels import State
from mcr.storage.workspace import Workspace
from tests.checks.faults import FAULTS, Rows


def measure(pulls: Iterable[Rows]) -> dict[str, Any]:
    """Faults go on each pull request's first defect that has a file and a round after it."""
    found, planted, false_errors = Counter[str](), 0, 0
    for rows in pulls:
        false_errors += sum(fault.level == "error" for fault in check_pull(rows, None))
        hosts = [
            (at, defect)
            for at, row in enumerate(rows[:-1])
            for defect in row.ground_truth.defects
            if defect.state == State.NEW and defect.comment_ids and defect.location and defect.location.file
        ]
        for at, defect in hosts[:1]:
            planted += 1
            for name, (kind, plant) in FAULTS.items():
                errors = (fault for fault in check_pull(plant(rows, at, defect), None) if fault.level == "error")
                found[name] += any(each.kind == kind and each.row.round - rows[at].round in (0, 1) for each in errors)
    return {"errors_before_planting": false_errors, "planted_of_each": planted, "found": dict(found)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dir", type=Path, default=Path("mcr-work"))
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    result = measure(open_dataset(Workspace(arguments.dir), "built").pulls())
    rows = [(name, count, result["planted_of_each"]) for name, count in result["found"].items()]
    text = f"{table(['Fault', 'Found', 'Planted'], rows)}\n\nErrors before planting: {result['errors_before_planting']}"
    print(json.dumps(result) if arguments.json else text)


if __name__ == "__main__":
    main()
