"""What a crawl covers, and what a second one asks for."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mcr.errors import McrError
from mcr.settings import Settings
from mcr.settings.github import repository_name
from mcr.sources.github import scanning
from mcr.sources.github.crawling import crawl_github
from tests.github.made_up import DAY, REPO, added_file, at, comment, edits, heads, made_up_pull
from tests.github_stand_in import refusal


def unreviewed(number, **pull):
    return made_up_pull(number, **pull) | {"review_comments": []}


def contents(workspace):
    return {path.name: path.read_bytes() for path in workspace.crawled.glob("*/*")}


def test_only_what_can_pass_is_fetched_and_looser_filters_bring_the_rest_back(crawl):
    prose = made_up_pull(5)
    prose["compare"][heads(prose)[1]]["files"] = [added_file("a", "b", name="README.md")]
    pulls = [made_up_pull(1), made_up_pull(2, merged_at=None), made_up_pull(3, additions=401), unreviewed(4), prose]
    [counted] = crawl(*pulls).repositories
    assert {number: each.reasons for number, each in crawl.skipped().items()} == {
        2: ("unmerged",),
        3: ("too_large",),
        4: ("no_human_review",),
        5: ("no_code",),
    }
    assert (counted.scanned, counted.kept, counted.rejected, counted.fetched) == (5, 1, 4, 2)
    assert crawl.asked == {"Scan": 1, "Details": 1, "compare": 2}
    crawl(require_merged=False, require_code=False)
    assert (crawl.numbers(), list(crawl.skipped())) == ([1, 2, 5], [3, 4])
    assert crawl.asked == {"Scan": 1, "Details": 1, "compare": 4}


def test_a_refresh_fetches_only_what_changed(crawl, workspace):
    crawl(made_up_pull(1), made_up_pull(2), made_up_pull(3, merged_at=None), *map(unreviewed, range(4, 251)))
    assert crawl.asked["Scan"] == 3
    before = contents(workspace)
    crawl()
    assert crawl.asked == {"Scan": 1}
    assert contents(workspace) == before

    commented = made_up_pull(1, updated_at=at(20 * DAY)) | {"issue_comments": [comment(9, 20 * DAY)]}
    [counted] = crawl(commented, made_up_pull(3, merged_at=at(21 * DAY), updated_at=at(21 * DAY))).repositories
    assert crawl.asked == {"Scan": 1, "Details": 1, "compare": 2}
    assert (counted.fetched, counted.kept, len(crawl.pull(1).conversation)) == (2, 3, 1)
    assert 3 not in crawl.skipped()


def test_a_refresh_of_a_language_costs_one_request_a_repository_even_where_updates_tie(mcr, github, monkeypatch):
    monkeypatch.setattr(scanning, "_PAGE", 2)
    for number in range(1, 8):
        github.add(made_up_pull(number, updated_at=at(DAY)))
    mcr("crawl", "--language", "python")
    github.requests.clear()
    assert mcr("crawl", "--language", "python", "--json").json["repositories"][0]["kept"] == 7
    assert [request.kind for request in github.requests] == ["Scan"]


def test_since_goes_by_opening_and_until_by_merging(crawl):
    straddling = made_up_pull(2, start=0, merged_at=at(2 * DAY), updated_at=at(2 * DAY))
    old = [unreviewed(number, start=-number * DAY) for number in range(10, 260)]
    crawl(straddling, made_up_pull(3, start=DAY), made_up_pull(4, start=3 * DAY), *old, since="2024-03-02")
    assert (crawl.numbers(), crawl.skipped(), crawl.asked["Scan"]) == ([3, 4], {}, 1)
    crawl(until="2024-03-02")
    assert (crawl.numbers(), len(crawl.skipped()), crawl.asked) == ([3], 250, {"Scan": 3})
    with pytest.raises(ValueError, match="is after --until"):
        Settings(since="2024-03-02", until="2024-03-01")
    with pytest.raises(ValueError, match="YYYY-MM-DD"):
        Settings(since="2024")


def test_max_prs_takes_the_last_merged_that_pass_and_a_bare_refresh_remembers_it(crawl):
    touched_lately = made_up_pull(1, updated_at=at(99 * DAY))
    crawl(touched_lately, *map(made_up_pull, range(2, 220)), unreviewed(220), max_prs=2)
    assert (crawl.numbers(), crawl.asked) == ([218, 219], {"Scan": 1, "Details": 1, "compare": 4})
    crawl(made_up_pull(221, start=100 * DAY), repo=())
    assert (crawl.numbers(), crawl.asked) == ([219, 221], {"Scan": 1, "Details": 1, "compare": 2})


@pytest.mark.parametrize("stop_at", [1, 3, 5, 6, 20])
def test_an_interrupted_crawl_resumes_without_fetching_anything_twice(crawl, github, workspace, monkeypatch, stop_at):
    monkeypatch.setattr(scanning, "_PAGE", 5)
    answered = Counter()

    def note(request):
        variables = request.payload.get("variables", {})
        answered.update((request.kind, each) for each in variables.get("ids") or [request.path + str(variables)])

    github.intercept = lambda request: (
        refusal(401, "Bad credentials") if len(github.requests) > stop_at else note(request)
    )
    long = made_up_pull(12, body="Now", edits=edits(*((n, "Then") for n in range(25)), (30, "Now")))
    long["issue_comments"] = [comment(n, 12) for n in range(1, 202)]
    with pytest.raises(McrError, match="GITHUB_TOKEN"):
        crawl(*map(made_up_pull, range(1, 12)), long)
    assert workspace.unfinished_crawls() == [REPO]
    github.intercept = note
    assert (crawl().exit_status, workspace.unfinished_crawls()) == (0, [])
    [(twice, _)] = [each for each in answered.items() if each[1] > 1]
    assert "'after': None" in twice[1]  # the first page, which tells what has changed
    assert crawl.numbers() == list(range(1, 13))
    assert (len(crawl.pull(12).conversation), len(crawl.pull(12).edits)) == (201, 26)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.lists(st.integers(1, 12), max_size=7), st.none() | st.integers(1, 4)), max_size=4))
def test_any_history_of_crawls_ends_as_one_fresh_crawl_does(crawl, github, workspace, monkeypatch, steps):
    monkeypatch.setattr(scanning, "_PAGE", 2)
    shutil.rmtree(workspace.root, ignore_errors=True)
    github.repository(REPO).pulls.clear()
    for day, (changed, max_prs) in enumerate([*steps, ([], None)], 1):
        crawl(*(made_up_pull(n, updated_at=at(day * DAY + n // 3), title=str(day)) for n in changed), max_prs=max_prs)
        assert crawl.numbers() == sorted(github.repository(REPO).pulls)[-(max_prs or 99) :]
    refreshed = contents(workspace)
    shutil.rmtree(workspace.root)
    crawl()
    assert contents(workspace) == refreshed


def test_two_crawls_at_once_take_turns(crawl, github, workspace):
    for number in range(1, 6):
        github.add(made_up_pull(number))
    with ThreadPoolExecutor() as pool:
        summaries = list(pool.map(crawl_github, [Settings(dir=workspace.root, repo=REPO)] * 2))
    assert sorted((each.repositories[0].fetched, each.repositories[0].kept) for each in summaries) == [(0, 5), (5, 5)]
    assert Counter(request.kind for request in github.requests) == {"Scan": 2, "Details": 1, "compare": 10}


def test_a_lost_file_comes_back_from_the_store(crawl, workspace):
    crawl(made_up_pull())
    workspace.pull_file(REPO, 1).unlink()
    crawl()
    assert (crawl.numbers(), crawl.asked) == ([1], {"Scan": 1})


def test_a_gone_or_forbidden_repository_stops_no_other(crawl, github):
    github.repository("acme/secret", forbidden=True)
    summary = crawl(made_up_pull(), repo=["acme/typo", "acme/secret", REPO])
    assert [(bool(each.error), each.kept) for each in summary.repositories] == [(True, 0), (True, 0), (False, 1)]
    assert summary.exit_status == 3
    assert "SAML" in summary.markdown()
    assert crawl.workspace.unfinished_crawls() == ["acme/secret"]
    with pytest.raises(McrError, match="GitHub has no acme/typo"):
        crawl(repo="acme/typo")


def test_a_repository_that_has_gone_keeps_its_records_and_fails_no_refresh(crawl, github):
    crawl(made_up_pull())
    github.delete(REPO)
    summary = crawl(repo=())
    assert (summary.exit_status, summary.repositories[0].gone, crawl.numbers()) == (0, True, [1])


def test_a_renamed_repository_keeps_its_ids(crawl, github):
    crawl(made_up_pull(), repo="ACME/Shop")
    github.rename(REPO, "acme/store")
    [counted] = crawl(made_up_pull(2), repo=[REPO, "acme/store"]).repositories
    assert (counted.repo, counted.renamed_to, counted.fetched) == (REPO, "acme/store", 1)
    assert crawl.screened(2).rounds[0].task_id == "acme__shop-2_round1"
    github.delete(REPO)
    assert "another repository" in crawl(made_up_pull(7)).repositories[0].error
    assert crawl.numbers() == [1, 2]


def test_a_pull_request_deleted_during_the_crawl_is_accounted_for(crawl, github):
    github.add(made_up_pull(1))
    del github.nodes[github.repository(REPO).pulls[1]["id"]]
    assert crawl(made_up_pull(2)).exit_status == 0
    assert (crawl.screened(1).reasons, crawl.numbers()) == (("unreadable",), [2])


@pytest.mark.parametrize(
    "typed",
    [
        "a-1/b.js",
        "https://github.com/a-1/b.js/",
        "https://git.example.com/a-1/b.js/pull/3#top",
        "github.com/a-1/b.js.git",
        "git@github.com:a-1/b.js.git",
    ],
)
def test_repositories_are_named_as_people_copy_them(typed):
    assert Settings(repo=typed).repo == ("a-1/b.js",)


@pytest.mark.parametrize(
    "typed", ["shop", "a/..", "a/...git", "a/b/c", "https://github.com/a", "a/b?c", "https://me:secret@host/a"]
)
def test_other_names_are_refused(typed):
    with pytest.raises(ValueError, match="OWNER/NAME") as refused:
        Settings(repo=typed)
    assert "secret" not in str(refused.value)


@given(st.text("a1-./:@?#_ \né", max_size=12), st.sampled_from(["", "https://", "git@", "github.com/", "ssh://h/"]))
def test_any_typed_name_is_refused_or_is_safe_in_a_path(text, prefix):
    with suppress(ValueError):
        owner, name = repository_name(prefix + text).split("/")
        assert {owner, name}.isdisjoint({"", ".", ".."})
        assert quote(owner + name) == owner + name


def test_a_list_of_repositories_is_read_or_refused_by_line(crawl, tmp_path):
    listed = tmp_path / "repos.txt"
    listed.write_bytes(b'\xef\xbb\xbf# Ours\r\n\r\n  "https://github.com/acme/shop"  # the main one\r\nacme/SHOP,\r\n')
    assert [each.kept for each in crawl(made_up_pull(), repo=(), repo_file=listed).repositories] == [1]
    listed.write_text("acme/shop\nshop\n")
    with pytest.raises(McrError, match=r"repos\.txt:2: 'shop' is not a repository"):
        crawl(repo=(), repo_file=listed)


def test_a_crawl_with_nothing_to_cover_says_what_to_give(crawl):
    with pytest.raises(McrError, match="--repo OWNER/NAME"):
        crawl(repo=())
    with pytest.raises(McrError, match="mcr select --language py"):
        crawl(repo=(), language="Python")


def test_a_pull_request_that_github_left_out_of_a_page_comes_with_the_next_crawl(crawl, github, monkeypatch):
    def with_a_hole(request):
        response = answer(request)
        if request.kind == "Scan":
            response.body["data"]["repository"]["pullRequests"]["nodes"][1] = None
        return response

    answer = github.respond
    with monkeypatch.context() as patch:
        patch.setattr(github, "respond", with_a_hole)
        crawl(*map(made_up_pull, (1, 2, 3)))
    assert crawl.numbers() == [1, 3]
    monkeypatch.setattr(scanning, "_PAGE", 1)
    crawl()
    assert crawl.numbers() == [1, 2, 3]
    crawl()
    assert crawl.asked == {"Scan": 1}


def test_an_upgrade_fetches_nothing_again(crawl, workspace, monkeypatch):
    crawl(made_up_pull(1), made_up_pull(2, merged_at=None))
    before = contents(workspace)
    monkeypatch.setattr("mcr.sources.github.repository.__version__", "9.0")
    crawl()
    assert (crawl.asked, contents(workspace)) == ({"Scan": 1}, before)
