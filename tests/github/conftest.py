import shutil
import time
from collections import Counter

import pytest

from mcr.building.filters.rules import keep_or_reject
from mcr.records.pulls import PullRequest, Rejection
from mcr.settings import Settings
from mcr.sources.github import client
from mcr.sources.github.crawling import crawl_github
from mcr.storage.files import read_json, read_records
from tests.github.made_up import REPO
from tests.github_stand_in import StandIn


class Clock:
    """Waits are recorded, and move the clock on at once."""

    def __init__(self):
        self.waits = []

    def __call__(self):
        return time.time() + sum(self.waits)

    async def sleep(self, seconds):
        self.waits.append(seconds)

    @property
    def seconds(self):
        return [round(wait) for wait in self.waits]


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(client, "sleep", clock.sleep)
    monkeypatch.setattr(client, "monotonic", clock)
    return clock


@pytest.fixture
def github(monkeypatch, clock):
    if not shutil.which("npm"):
        pytest.skip("npm, which fetches GitHub's schema, is not installed")
    with StandIn() as server:
        server.clock = clock
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


class Crawler:
    def __init__(self, github, workspace):
        self.github, self.workspace = github, workspace

    def __call__(self, *saved, **settings):
        """Crawl, and leave in `asked` how many requests of each kind that took."""
        for each in saved:
            self.github.add(each)
        self.github.requests.clear()
        self.settings = Settings(**{"dir": self.workspace.root, "repo": REPO} | settings)
        summary = crawl_github(self.settings)
        self.asked = Counter(request.kind for request in self.github.requests)
        return summary

    def pull(self, number=1, repo=REPO):
        return read_json(self.workspace.pull_file(repo, number), PullRequest)

    def screened(self, number=1, repo=REPO):
        return self.skipped(repo).get(number) or keep_or_reject(self.pull(number, repo), self.settings)

    def skipped(self, repo=REPO):
        rejections = read_records(self.workspace.skipped_file(repo), Rejection)
        return {int(each.pr.split("#")[1]): each for each in rejections}

    def numbers(self, repo=REPO):
        return sorted(int(path.stem) for path in self.workspace.skipped_file(repo).parent.glob("*.json"))


@pytest.fixture
def crawl(github, workspace):
    return Crawler(github, workspace)
