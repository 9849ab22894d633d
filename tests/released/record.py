"""Store a workspace of today's format, if there is none yet: `python -m tests.released.record`."""

import json
import os
import shutil
import sqlite3
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from mcr.records.base import FORMAT_VERSION
from mcr.storage.migrations import STORE_FORMAT
from tests.any_answer import any_answer
from tests.conftest import NOWHERE, run_mcr
from tests.stories import reviewed_once

HERE = Path(__file__).parent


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
    shutil.copytree("mcr-work", target, ignore=shutil.ignore_patterns(".locks", ".gitignore", "*-wal", "*-shm"))


def main():
    os.environ.update(OPENAI_BASE_URL=NOWHERE, MCR_TOKENIZER="bytes")
    stored = HERE / f"format-{max(FORMAT_VERSION, STORE_FORMAT)}"
    if not stored.exists():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            _write_workspace(stored)


if __name__ == "__main__":
    main()
