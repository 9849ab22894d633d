import os
import subprocess
from itertools import count

import pytest

from mcr.datasets.versions import open_dataset

CART = """\
def total(items):
    result = 0
    for item in items:
        result += item.price
    return result
"""
LAST = "\n\ndef last(items):\n    index = len(items)\n    return items[index]\n"
MENDED = LAST.replace("len(items)", "len(items) - 1")


class Repo:
    def __init__(self, path, seconds_apart=3600):
        self.path, self._times = path, count(1_700_000_000, seconds_apart)
        path.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, check=True):
        date = f"{next(self._times)} +0000"
        who = {"NAME": "A", "EMAIL": "a@example.com", "DATE": date}
        env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
        env |= {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(["git", *arguments], cwd=self.path, env=env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self, message, files=None):
        """`files` maps paths to their new content, or to None to delete them."""
        for name, content in (files or {}).items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "shop")
    repo.commit("Start the shop", {"cart.py": CART})
    return repo


@pytest.fixture
def bug(repo):
    """The commit that puts an off-by-one on line 9 of cart.py."""
    return repo.commit("Show the newest item\n\nFor the basket page.", {"cart.py": CART + LAST})


@pytest.fixture
def fix(repo, bug):
    return repo.commit("Fix IndexError in last()", {"cart.py": CART + MENDED})


@pytest.fixture
def mined(mcr, repo, workspace):
    """Mine offline, and give the defects' places by the commit that they are in."""

    def run(*flags):
        if not mcr("mine", repo.path, "--model", "offline", "--json", *flags).json["dataset"]:
            return {}
        rows = (row for row in open_dataset(workspace).rows() if not row.ground_truth.control)
        return {row.head_sha: [str(defect.location) for defect in row.ground_truth.defects] for row in rows}

    return run
