"""Record what a release promises: `python -m tests.released.record`.

It writes a workspace for this format version if there is none yet, and adds today's surface to surface.json.
"""

import inspect
import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import click

import mcr
from mcr.flows.cli import all_commands
from mcr.flows.cli.reference import leaf_commands
from mcr.records.base import FORMAT_VERSION
from tests.any_answer import any_answer
from tests.conftest import NOWHERE, run_mcr
from tests.stories import reviewed_once

HERE = Path(__file__).parent
SURFACE = HERE / "surface.json"

# None of these needs a model, as all that they use is stored.
READING_COMMANDS = [
    "check --dataset built",
    "score --dataset built --judge openai/m",
    "score --dataset built@1 --judge openai/m",
    "compare openai/m baseline:parrot --dataset built --judge openai/m",
    "report --dataset built --judge openai/m",
    "audit --status --dataset built",
    "export mcr-bench exported --dataset built",
    "import mcr-bench exported",
    "prompts --dataset built",
    "review --dataset built --reviewer baseline:silent",
    "judge --dataset built --judge offline",
    "calibrate judge --dataset built --judge offline",
    "grow --dataset built --model offline --judge offline",
    "filter",
    "annotate --model offline",
]


def key_paths(value, path=""):
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    items = value.items() if isinstance(value, dict) else ()
    # Keys that are sentences are data, such as the reasons for a failure.
    return {path} - {""} | {
        found for key, item in items if " " not in key for found in key_paths(item, f"{path}.{key}")
    }


def interface():
    """The commands with their flags, and the Python names with their parameters or fields."""
    found = {
        name: [
            spelling if isinstance(parameter, click.Option) else parameter.human_readable_name
            for parameter in context.command.get_params(context)
            for spelling in parameter.opts + parameter.secondary_opts
        ]
        for name, context in leaf_commands(all_commands())
    }
    for name in mcr.__all__:
        value = getattr(mcr, name)
        parts = inspect.signature(value).parameters if inspect.isfunction(value) else getattr(value, "model_fields", ())
        found[f"mcr.{name}"] = list(parts)
    return found


def _answered(*command):
    """Through files, so that the stored keys do not depend on a server's port."""
    answers = Path("answers")
    answers.mkdir(exist_ok=True)
    while run_mcr(*command, "--write-requests=requests", f"--read-answers={answers}", status=None).status == 3:
        requests = [json.loads(line) for path in Path("requests").glob("*.jsonl") for line in path.open()]
        assert requests
        rows = ({"custom_id": request["custom_id"], "content": any_answer(request["body"])} for request in requests)
        (answers / f"{len(list(answers.iterdir()))}.jsonl").write_text("\n".join(map(json.dumps, rows)))


def _write_workspace(target):
    for number, path in ((1, "cart.py"), (2, "cart.ts")):
        reviewed_once(number, "made-up/shop", path).save(Path("saved"))
        run_mcr("crawl", "--from", "saved")
        run_mcr("filter")
        _answered("annotate", "--model", "openai/m")
        _answered("review", "--reviewer", "openai/m", "--reviewer", "baseline:parrot")
        _answered("judge", "--judge", "openai/m")
    run_mcr("prompts")
    run_mcr("score")
    with closing(sqlite3.connect("mcr-work/store.sqlite")) as database:
        database.execute("VACUUM")
    shutil.copytree("mcr-work", target, ignore=shutil.ignore_patterns(".locks", "*-wal", "*-shm"))


def main():
    os.environ.update(OPENAI_BASE_URL=NOWHERE, MCR_TOKENIZER="bytes")
    stored = HERE / f"format-{FORMAT_VERSION}"
    if not stored.exists():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            _write_workspace(stored)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(stored, "mcr-work")
        outputs = {line: key_paths(run_mcr(*line.split(), "--json").json) for line in READING_COMMANDS}
    promised = json.loads(SURFACE.read_text()) if SURFACE.exists() else {}
    today = interface() | outputs
    merged = {name: {*promised.get(name, "").split(), *today.get(name, ())} for name in promised | today}
    merged = {name: " ".join(sorted(parts)) for name, parts in merged.items()}
    SURFACE.write_text(json.dumps(merged, indent=1) + "\n")


if __name__ == "__main__":
    main()
