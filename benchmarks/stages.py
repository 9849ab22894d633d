"""Time `mcr --help`, the single stages on saved pull requests, and a first run of the demo."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(folder: str, *arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "mcr", *arguments], cwd=folder, check=True, capture_output=True)
    return round(time.perf_counter() - start, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=Path, required=True, help="a folder of saved pull requests")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    commands = [
        ["crawl", "--from", str(given.pulls.resolve())],
        ["filter"],
        ["annotate", "--model", "offline"],
        ["prompts"],
        ["review", "--reviewer", "baseline:parrot"],
        ["judge", "--judge", "offline"],
        ["score"],
        ["report"],
    ]
    with tempfile.TemporaryDirectory() as folder:
        figures = {"help": statistics.median(seconds(folder, "--help") for _ in range(5))}
        stages = {command[0]: seconds(folder, *command) for command in commands}
        figures |= stages | {
            "all_stages": round(sum(stages.values()), 2),
            "demo": seconds(folder, "demo", "--dir=demo"),
        }
    print(
        json.dumps(figures) if given.json else "\n".join(f"{name:12}{value:7.2f} s" for name, value in figures.items())
    )


if __name__ == "__main__":
    main()
