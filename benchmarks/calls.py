"""`mcr review` against a loopback server, beside a bare aiohttp loop and inspect_ai: `python -m benchmarks.calls`."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
from tabulate import tabulate

from benchmarks.processes import MCR, measure
from tests.model_server import ModelServer
from tests.synthetic import answer, write_pulls

PEERS = Path(__file__).with_name("call_peers.py")
MODEL = "openai/gpt-6-luna"  # a listed name, so that every reply is priced


@click.command()
@click.option("--tasks", default=2269, type=click.IntRange(2))
@click.option("--concurrency", default=64)
@click.option("--latency", default=1.0, help="Seconds that the server takes to answer.")
@click.option("--runs", default=1, help="Report the median of this many.")
@click.option("--inspect-python", type=click.Path(exists=True), help="A Python that has inspect_ai and openai.")
@click.option("--json", "as_json", is_flag=True)
def main(tasks: int, concurrency: int, latency: float, runs: int, inspect_python: str | None, as_json: bool) -> None:
    ideal = tasks / concurrency * latency
    with tempfile.TemporaryDirectory() as scratch, ModelServer(answer, latency, record=False) as server:
        built, workspace, requests = (Path(scratch, name) for name in ("built", "workspace", "requests"))
        env = server.env | {"XDG_DATA_HOME": scratch, "XDG_CACHE_HOME": scratch}
        review = [*MCR, "review", "--reviewer", MODEL, "--concurrency", concurrency, "--dir", workspace]
        _build(Path(scratch, "pulls"), built, tasks, env)
        shutil.copytree(built, workspace)
        subprocess.run(
            list(map(str, [*review, "--write-requests", requests])), env=os.environ | env, capture_output=True
        )
        commands = {"mcr review": review, "bare aiohttp": [sys.executable, PEERS, "aiohttp", requests, concurrency]}
        if inspect_python:
            commands["inspect_ai"] = [Path(inspect_python).absolute(), PEERS, "inspect", requests, concurrency]
        rows = []
        for name, command in commands.items():
            timings, server.most_in_flight = [], 0
            for _ in range(runs):
                shutil.rmtree(workspace)
                shutil.copytree(built, workspace)
                server.count = 0
                timings.append(measure(command, env))
                if server.count != tasks:
                    raise SystemExit(f"{name} made {server.count} calls for {tasks} tasks")
            median = statistics.median_low(timings)
            ratio = round(median.seconds / ideal, 3)
            rows.append({"client": name, "times_ideal": ratio, **median._asdict(), "in_flight": server.most_in_flight})
        size = sum(file.stat().st_size for file in requests.iterdir()) // tasks
    report: dict[str, Any] = {"tasks": tasks, "ideal_seconds": round(ideal, 2), "request_bytes": size, "clients": rows}
    heading = f"{tasks} requests of {size} bytes to a mock; the ideal is {ideal:.1f} s\n"
    click.echo(json.dumps(report) if as_json else heading + tabulate(rows, "keys", tablefmt="github"))


def _build(pulls: Path, workspace: Path, tasks: int, env: dict[str, str]) -> None:
    write_pulls(pulls, tasks)
    for stage in (["crawl", "--from", str(pulls)], ["filter"], ["annotate", "--annotator", "offline"]):
        measure([*MCR, *stage, "--dir", workspace], env)


if __name__ == "__main__":
    main()
