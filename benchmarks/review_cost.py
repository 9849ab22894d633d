"""What reviews cost at stand-ins that bill by each provider's cache rules: `python -m benchmarks.review_cost`."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from tabulate import tabulate

from benchmarks.processes import MCR, measure
from tests.billing import BILLING_SERVERS, READ_PRICE, WRITE_PRICE, BillingOpenAI

SERVERS = {server.model: server for server in BILLING_SERVERS}
TRIAL_PULLS = 5


@click.command()
@click.option("--pulls", required=True, type=click.Path(exists=True, resolve_path=True), help="Saved pull requests.")
@click.option("--earlier", type=click.Path(exists=True, resolve_path=True), help="The `mcr` of an earlier release.")
@click.option("--model", "models", multiple=True, default=list(SERVERS), type=click.Choice(list(SERVERS)))
@click.option("--history", default="people", type=click.Choice(["people", "own", "none"]))
@click.option("--token-bytes", default=4.0, help="The stand-in's bytes to a token. A first dry run counts 3.")
@click.option("--concurrency", default=16)
@click.option("--latency", default=0.0, help="Seconds that an answer takes. Give some to measure throughput.")
@click.option("--json", "as_json", is_flag=True)
def main(
    pulls: str,
    earlier: str | None,
    models: Sequence[str],
    history: str,
    token_bytes: float,
    concurrency: int,
    latency: float,
    as_json: bool,
) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        built, workspace = Path(scratch, "built"), Path(scratch, "workspace")
        _build(MCR, pulls, built, "--undated-text", "show")
        earlier_tokens = _earlier_tokens(earlier, pulls, Path(scratch, "earlier"), token_bytes) if earlier else None
        for model in models:
            review = [*MCR, "review", "--reviewer", model, "--history", history, "--dir", workspace]
            review += ["--concurrency", concurrency]
            with SERVERS[model](latency=latency, record=False) as server:
                server.token_bytes = token_bytes
                env = server.env | {"MCR_TOKENIZER": "bytes"}
                _copy(built, workspace)
                quoted = _quote(review, env)
                seconds = measure(review, env).seconds
                tokens, cost, calls = server.tokens, server.cost, server.count
                row = {
                    "model": model,
                    "calls": calls,
                    "of_earlier": earlier_tokens and round(cost / earlier_tokens, 3),
                    "of_uncached": round(cost / tokens["input"], 3),
                    "read": round(tokens["read"] / tokens["input"], 3),
                    "unread_writes": server.unread_tokens,
                    "quote": round(quoted / cost, 3),
                }
                if ideal := calls / concurrency * latency:
                    calling = server.answered_at[-1] - server.answered_at[0] + latency
                    row |= {"times_ideal": round(seconds / ideal, 3), "once_calling": round(calling / ideal, 3)}
            with SERVERS[model](record=False) as server:
                server.token_bytes = token_bytes
                env |= server.env
                _copy(built, workspace)
                measure([*review, "--limit", TRIAL_PULLS], env)
                quoted = _quote(review, env)
                rows.append(row | {"quote_after_trial": round(quoted / (cost - server.cost), 3)})
    click.echo(json.dumps({"models": rows}) if as_json else tabulate(rows, "keys", tablefmt="github"))


def _build(mcr: Sequence[str], pulls: str, workspace: Path, *filtering: str) -> None:
    for stage in (["crawl", "--from", pulls], ["filter", *filtering], ["annotate", "--annotator", "offline"]):
        measure([*mcr, *stage, "--dir", workspace], {})


def _copy(built: Path, workspace: Path) -> None:
    shutil.rmtree(workspace, ignore_errors=True)
    shutil.copytree(built, workspace)


def _earlier_tokens(mcr: str, pulls: str, workspace: Path, token_bytes: float) -> int:
    """All the input of that release's prompts, which is their cost at the plain price."""
    _build([mcr], pulls, workspace)
    with BillingOpenAI(record=False) as server:
        server.token_bytes = token_bytes
        measure([mcr, "review", "--reviewer", server.model, "--dir", workspace], server.env)
        return int(server.tokens["input"])


def _quote(review: Sequence[Any], env: dict[str, str]) -> float:
    """A dry run's cost of input, in plain input tokens."""
    command = [*map(str, review), "--dry-run", "--json"]
    left = json.loads(subprocess.check_output(command, env=os.environ | env))["remaining"]
    read, written = left["cached_tokens"], left["cache_write_tokens"]
    return float(left["input_tokens"] - read - written + READ_PRICE * read + WRITE_PRICE * written)


if __name__ == "__main__":
    main()
