"""Time `mcr --help`, the single stages on saved pull requests, and a first run of the demo."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Seconds(NamedTuple):
    wall: float
    cpu: float  # steadier on a busy machine


def _now() -> Seconds:
    times = os.times()
    return Seconds(time.perf_counter(), times.children_user + times.children_system)


def timed(folder: str, *arguments: str) -> Seconds:
    start = _now()
    subprocess.run([sys.executable, "-m", "mcr", *arguments], cwd=folder, check=True, capture_output=True)
    end = _now()
    return Seconds(end.wall - start.wall, end.cpu - start.cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pulls", type=Path, required=True, help="a folder of saved pull requests")
    parser.add_argument("--no-demo", action="store_true", help="leave out the demo")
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
        figures = {"help": sorted(timed(folder, "--help") for _ in range(5))[2]}
        stages = {command[0]: timed(folder, *command) for command in commands}
        figures |= stages
        figures["all_stages"] = Seconds(sum(s.wall for s in stages.values()), sum(s.cpu for s in stages.values()))
        if not given.no_demo:
            figures["demo"] = timed(folder, "demo", "--dir=demo")
    if given.json:
        cpu = {name: round(seconds.cpu, 2) for name, seconds in figures.items()}
        print(json.dumps({name: round(seconds.wall, 2) for name, seconds in figures.items()} | {"cpu": cpu}))
    else:
        print("\n".join(f"{name:12}{wall:7.2f} s{cpu:7.2f} s of CPU" for name, (wall, cpu) in figures.items()))


if __name__ == "__main__":
    main()
