"""The one test that meets GitHub itself. It runs only if LIVE_GITHUB_TOKEN is set."""

import os

import pytest

from mcr.building.filters.rules import screen
from mcr.records.pulls import PullRequest, Rejection
from mcr.settings import Settings
from mcr.sources.github.access import PUBLIC_API
from mcr.sources.github.crawling import crawl_github
from mcr.sources.github.selecting import select_repositories
from mcr.storage.files import read_json


@pytest.mark.skipif(not os.environ.get("LIVE_GITHUB_TOKEN"), reason="set LIVE_GITHUB_TOKEN to crawl github.com")
def test_github_behaves_as_the_stand_in_does(monkeypatch, workspace):
    monkeypatch.setenv("GITHUB_TOKEN", os.environ["LIVE_GITHUB_TOKEN"])
    settings = Settings(dir=workspace.root, github_url=PUBLIC_API, language="python", top_n=1, max_prs=10)
    assert len(select_repositories(settings).languages[0].selected) == 1

    settings = settings.replace(repo=("scikit-learn/scikit-learn",))
    first = crawl_github(settings)
    assert (first.exit_status, first.repositories[0].kept) == (0, 10), first.markdown()
    pulls = [read_json(path, PullRequest) for path in workspace.crawled.glob("*/[0-9]*.json")]
    kept = [pull for pull in pulls if not isinstance(screen(pull, settings), Rejection)]
    assert len(kept) == 10
    threads = [(pull, each) for pull in kept for each in pull.inline_comments if each.commit_sha in pull.diffs]
    placed = [each.path in {file.path for file in pull.diffs[each.commit_sha].files} for pull, each in threads]
    assert sum(placed) >= 0.9 * len(placed) > 0
    edited = [text for pull in kept for text in (pull, *pull.inline_comments) if text.edits]
    assert not edited or any(text.edits[0].text for text in edited), "no edited text could be rewound"
    assert crawl_github(settings).github.requests < first.github.requests
