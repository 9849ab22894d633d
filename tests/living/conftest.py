import json
from pathlib import Path

import pytest

from tests.github.conftest import clock, github  # noqa: F401
from tests.github.made_up import REPO, made_up_pull


def marked_pull(number, repo=REPO):
    """Each of its texts holds a word that no other pull request has, so that a search can tell what is left of it."""
    saved = json.dumps(made_up_pull(number, repo, title=f"Add total {word(number)}", body=f"For {word(number)}."))
    saved = saved.replace("def total(", f"def {word(number)}(").replace("which is a bug", f"a bug in {word(number)}")
    return json.loads(saved)


def word(number):
    return f"zebra{number}x"


def save(*pulls, folder="saved", as_repo=None, repo_id=None):
    for saved in pulls:
        repo = saved["pull"]["base"]["repo"]
        repo |= {"full_name": as_repo or repo["full_name"], "id": repo_id}
        path = Path(folder, repo["full_name"].replace("/", "__"), f"{saved['pull']['number']}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(saved))


@pytest.fixture
def build(mcr):
    def run(*pulls, folder="saved", by="offline", **names):
        save(*pulls, folder=folder, **names)
        return mcr("build", "--from", folder, "--annotator", by, "--undated-text=show", "--json").json

    return run
