"""A small history in which a change brings in a bug, and a later commit fixes it."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from mcr.evaluation.reviewers.command import build
from mcr.programs.git import git
from mcr.records.tasks import DatasetRow
from mcr.settings import Settings
from tests.builders import dataset_of, defect, row

BASE = "import os\n\n\ndef total(items):\n    return sum(items)\n"
HEAD = "import os\n\n\ndef total(items):\n    items.pop()\n    return sum(items) + shipping\n"
FIXED = "import os\n\n\ndef total(items):\n    return sum(items)  # FROM-THE-FUTURE\n"
CALLER = "from app import total\n" + "\n" * 20 + "print(total([1, 2]))\n"


def commit(repository, message, files):
    for name, text in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    git(repository, "add", "--all")
    git(repository, "commit", "--quiet", "--allow-empty", "-m", message)
    return git(repository, "rev-parse", "HEAD").strip()


@dataclass
class MadeRepository:
    path: Path
    base: str
    head: str
    fix: str
    row: DatasetRow

    @property
    def task(self):
        return self.row.task()


def make_history(path):
    path.mkdir(parents=True)
    git(path, "init", "--quiet", "--initial-branch=main")
    base = commit(path, "Start", {"app.py": BASE, "shop/cart.py": CALLER, "other.py": "UNRELATED = 1\n"})
    head = commit(path, "Add shipping", {"app.py": HEAD})
    fix = commit(path, "Fix FROM-THE-FUTURE", {"app.py": FIXED, "late.py": "total('FROM-THE-FUTURE')\n"})
    key = [defect(1, "Undefined name shipping", fix_sha=fix, description="Undefined name shipping FROM-THE-FUTURE")]
    made = row(defects=key, base_sha=base, head_sha=head, cumulative_diff=git(path, "diff", base, head))
    return MadeRepository(path, base, head, fix, made)


def reviewer_of(command, history, **settings):
    settings = Settings(tokenizer="bytes", **{"local_repo": str(history.path)} | settings)
    return build("tool", command, settings, dataset_of(settings.workspace, [history.row]))


def review_with(command, history, task=None, **settings):
    return asyncio.run(reviewer_of(command, history, **settings).review(task or history.task, 0, None))
