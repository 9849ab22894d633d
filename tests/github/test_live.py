"""The one test that meets GitHub itself, if LIVE_GITHUB_TOKEN is set. Its checks are tried on the stand-in too."""

import os

import pytest

from mcr.building.filters.rules import keep_or_reject
from mcr.records.pulls import PullRequest, Rejection
from mcr.settings import Settings
from mcr.sources.github.access import PUBLIC_API
from mcr.sources.github.crawling import crawl_github
from mcr.sources.github.selecting import select_repositories
from mcr.storage.files import read_json
from tests.github.made_up import REPO, made_up_pull


def check_a_crawl(settings):
    first = crawl_github(settings)
    assert (first.exit_status, [each.kept for each in first.repositories]) == (0, [settings.max_prs]), first.markdown()
    pulls = [read_json(path, PullRequest) for path in settings.workspace.pull_files()]
    kept = [pull for pull in pulls if not isinstance(keep_or_reject(pull, settings), Rejection)]
    assert len(kept) == settings.max_prs
    threads = [(pull, each) for pull in kept for each in pull.inline_comments if each.commit_sha in pull.diffs]
    placed = [each.path in {file.path for file in pull.diffs[each.commit_sha].files} for pull, each in threads]
    assert placed, "no inline comment was crawled with the diff that it was made on"
    assert sum(placed) >= 0.9 * len(placed)
    again = crawl_github(settings)
    assert (again.exit_status, [each.kept for each in again.repositories]) == (0, [settings.max_prs])
    assert again.github.requests < first.github.requests
    return pulls


@pytest.mark.skipif(not os.environ.get("LIVE_GITHUB_TOKEN"), reason="set LIVE_GITHUB_TOKEN to crawl github.com")
def test_github_behaves_as_the_stand_in_does(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", os.environ["LIVE_GITHUB_TOKEN"])
    settings = Settings(github_url=PUBLIC_API, language="python", top_n=1, max_prs=10)
    assert len(select_repositories(settings).languages[0].selected) == 1
    pulls = check_a_crawl(settings.replace(repo="scikit-learn/scikit-learn"))
    originals = [text.edits[0].text for pull in pulls for text in (pull, *pull.inline_comments) if text.edits]
    assert any(originals), "no edited text was found and rewound"


def test_the_checks_fail_on_an_empty_crawl_and_pass_on_a_full_one(github):
    github.repository(REPO)
    with pytest.raises(AssertionError):
        check_a_crawl(Settings(dir="empty", repo=REPO, max_prs=2))
    for number in (1, 2):
        github.add(made_up_pull(number))
    check_a_crawl(Settings(repo=REPO, max_prs=2))
