"""Time and peak memory of `build` and `evaluate` on ten times the data: `python -m benchmarks.scale`."""

import json
import tempfile
from pathlib import Path
from typing import Any

import click
from tabulate import tabulate

from benchmarks.processes import MCR, Measured, measure
from tests.model_server import ModelServer
from tests.synthetic import answer, write_pulls

MODEL = "openai/gpt-6-luna"


@click.command()
@click.option("--tasks", default=2269, type=click.IntRange(2), help="The smaller size.")
@click.option("--factor", default=10)
@click.option("--json", "as_json", is_flag=True)
def main(tasks: int, factor: int, as_json: bool) -> None:
    """Every role is a mock that answers at once."""
    small, large = (_measure_flows(size) for size in (tasks, tasks * factor))
    rows: list[dict[str, Any]] = [
        {"flow": flow, "measure": name, "small": first, "large": second, "ratio": round(second / first, 2)}
        for flow in small
        for name, first, second in zip(Measured._fields, small[flow], large[flow], strict=True)
    ]
    report = {"small_tasks": tasks, "large_tasks": tasks * factor, "measures": rows}
    heading = f"{tasks} and {tasks * factor} tasks, against a mock\n"
    click.echo(json.dumps(report) if as_json else heading + tabulate(rows, "keys", tablefmt="github"))


def _measure_flows(tasks: int) -> dict[str, Measured]:
    with tempfile.TemporaryDirectory() as scratch, ModelServer(answer, record=False) as server:
        pulls, shared = Path(scratch, "pulls"), ["--dir", Path(scratch, "workspace"), "--concurrency", 64]
        write_pulls(pulls, tasks)
        flows = {
            "build": ["--from", str(pulls), "--annotator", MODEL],
            "evaluate": ["--reviewer", MODEL, "--judge", MODEL],
        }
        return {flow: measure([*MCR, flow, *own, *shared], server.env) for flow, own in flows.items()}


if __name__ == "__main__":
    main()
