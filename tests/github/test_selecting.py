from datetime import date, timedelta

import pytest

from mcr.sources.github.criteria import CandidateRepository
from mcr.sources.github.selecting import selection_file
from mcr.storage.files import read_records
from tests.github.made_up import made_up_pull
from tests.github_stand_in import Response, refusal


def considered(workspace, language="py"):
    return {each.repo: each for each in read_records(selection_file(workspace, language), CandidateRepository)}


def selected(finished):
    return [name for language in finished.json["languages"] for name in language["selected"]]


@pytest.mark.parametrize(
    ("figures", "reason", "loosened"),
    [
        ({"license": "GPL-3.0"}, "license", ["--licenses", "mit,gpl-3.0"]),
        ({"license": None}, "license", ["--licenses", "any"]),
        ({"pull_requests": 1500}, "few_prs", ["--prs-over", 1499]),
        ({"open_issues": 60, "closed_issues": 40}, "few_issues_closed", ["--issues-closed-over", 0.39]),
        ({"open_issues": 0, "closed_issues": 0}, "few_issues_closed", ["--issues-closed-over", 0]),
        ({"idle_years": (4,)}, "inactive", ["--active-years", 4]),
        ({"contributors": 10}, "few_contributors", ["--contributors-over", 9]),
        ({"stars": 100}, None, ["--stars-over", 99]),
        ({"fork": True}, None, ["--allow-forks"]),
    ],
)
def test_each_criterion_is_a_setting(mcr, github, workspace, figures, reason, loosened):
    github.repository("acme/good", stars=900)
    github.repository("acme/doubtful", **figures)
    assert selected(mcr("select", "--language", "python", "--json")) == ["acme/good"]
    stored = considered(workspace)
    assert stored["acme/doubtful"].reasons == (reason,) if reason else "acme/doubtful" not in stored
    assert (stored["acme/good"].figures.contributors, stored["acme/good"].figures.pull_requests) == (40, 2000)
    assert selected(mcr("select", "--language", "py", "--json", *loosened)) == ["acme/good", "acme/doubtful"]


def test_the_top_repositories_of_each_language_are_selected_and_crawled(mcr, github, crawl):
    for stars in (200, 400, 300):
        github.repository(f"acme/sharp{stars}", language="C#", stars=stars, contributors=None)
    github.repository("acme/shop")
    finished = mcr("select", "--language", "c#", "--language", "PYTHON", "--top-n", 2, "--json")
    assert selected(finished) == ["acme/sharp400", "acme/sharp300", "acme/shop"]
    assert [each.kept for each in crawl(made_up_pull(), repo=(), language="py").repositories] == [1]
    assert len(crawl(repo=()).repositories) == 3


def test_search_gets_past_its_cap_even_where_stars_tie(mcr, github, workspace, clock):
    for n in range(2300):
        created = str(date(2010, 1, 1) + timedelta(n))
        github.repository(f"acme/r{n}", stars=max(1400 - n, 300), created=created, license=None)
    github.repository("acme/last", stars=101)
    assert selected(mcr("select", "--language", "python", "--json")) == ["acme/last"]
    assert len(considered(workspace)) == 2301
    assert clock.waits  # 30 searches a minute


def test_a_selection_is_kept_until_it_is_old(mcr, github):
    github.repository("acme/first")
    mcr("select", "--language", "python")
    github.repository("acme/second")
    github.requests.clear()
    assert selected(mcr("select", "--language", "python", "--json")) == ["acme/first"]
    assert github.requests == []
    assert len(selected(mcr("select", "--language", "python", "--reselect-days", 0, "--json"))) == 2


def test_a_crawl_that_gives_no_criterion_keeps_those_of_the_last_selection(mcr, github):
    for stars in (300, 200):
        github.repository(f"acme/r{stars}", stars=stars, license="GPL-3.0")
    mcr("select", "--language", "python", "--top-n", 1, "--licenses", "any")
    for flags in ([], ["--reselect-days", 0]):
        crawled = mcr("crawl", "--language", "python", "--json", *flags).json["repositories"]
        assert [each["repo"] for each in crawled] == ["acme/r300"]
    assert selected(mcr("select", "--language", "python", "--json")) == []


def test_a_failure_stops_no_other_repository_and_the_same_command_finishes(mcr, github, workspace):
    for name, stars in (("flaky", 900), ("secret", 800), ("good", 700)):
        github.repository(f"acme/{name}", stars=stars, forbidden=name == "secret")
    github.script("Figures", *[Response(502, b"")] * 4)
    assert selected(mcr("select", "--language", "python", "--json", status=3)) == ["acme/good"]
    assert considered(workspace)["acme/secret"].reasons == ("unreadable",)
    github.requests.clear()
    assert selected(mcr("select", "--language", "python", "--json")) == ["acme/flaky", "acme/good"]
    assert "good" not in str(github.requests)


def test_a_limited_or_partial_search_is_asked_again(mcr, github, clock):
    github.repository("acme/shop")
    partial = Response(200, {"total_count": 0, "incomplete_results": True, "items": []})
    github.script("search", refusal(429, "Slow down", retry_after="9"), partial)
    assert selected(mcr("select", "--language", "python", "--json")) == ["acme/shop"]
    assert clock.seconds == [9]
    github.script("search", *[partial] * 3)
    assert selected(mcr("select", "--language", "python", "--top-n", 5, "--json", status=3)) == ["acme/shop"]


def test_what_a_search_gives_is_checked_again(mcr, github, workspace):
    items = [github.repository("acme/faded", stars=100), github.repository("acme/copy", fork=True)]
    github.script("search", Response(200, {"total_count": 2, "items": [each.search_item() for each in items]}))
    assert selected(mcr("select", "--language", "python", "--json")) == []
    assert [each.reasons for each in considered(workspace).values()] == [("few_stars",), ("fork",)]
    github.script("search", Response(200, []))
    assert "--github-url" in mcr("select", "--language", "java", status=2).stderr


def test_a_wrong_or_missing_language_is_refused(mcr, github):
    assert "did you mean 'Python'" in mcr("select", "--language", "pyton", status=2).stderr
    assert "--language" in mcr("select", status=2).stderr
    assert github.requests == []
