"""What a crawled pull request holds."""

import json
import subprocess

import pytest

from mcr.building.filters.rules import keep_or_reject
from mcr.building.rounds.events import TEXT_GONE
from mcr.changes.diffs import parse_diff
from mcr.records.pulls import Rejection
from mcr.sources.saved.parsing import read_saved
from tests.github.made_up import (
    AUTHOR,
    BOT,
    REPO,
    added_file,
    at,
    comment,
    commit,
    comparison,
    edits,
    heads,
    inline,
    made_up_pull,
    review,
    sha,
)
from tests.github_stand_in import refusal


def issue(number, **fields):
    return {"number": number, "title": f"Bug {number}", "body": "It fails.", "created_at": at(-99)} | fields


def force_push(minute, before, after):
    return {"event": "head_ref_force_pushed", "created_at": at(minute), "before_commit_id": before, "commit_id": after}


def amended(*, still_comparable):
    """The reviewed head is replaced by a force push at minute 25."""
    saved = made_up_pull()
    old, new = heads(saved)
    displaced = saved["commits"][0]
    saved["commits"] = [commit(new, 20, sha("base"))]
    saved["timeline"] = [force_push(25, old, new)]
    saved["compare"][old]["commits"] = [displaced]
    if not still_comparable:
        del saved["compare"][old]
    return saved, old, new


def test_real_pull_requests_give_the_rounds_that_their_saved_files_give(crawl, github, shared_data):
    paths = sorted((shared_data / "pull-requests").glob("*/*.json"))
    for path in paths:
        github.add(json.loads(path.read_bytes()))
    summary = crawl(repo=list(github.repositories))
    kept = 0
    for pull in map(read_saved, paths):
        saved, crawled = (
            keep_or_reject(pull, crawl.settings.replace(undated_text="show")),
            crawl.screened(pull.number, pull.repo),
        )
        if isinstance(saved, Rejection):
            assert set(crawled.reasons) <= set(saved.reasons), pull.pr_id
        else:
            kept += 1
            # The caveats name what a saved file did not record.
            assert [row.replace(caveats=()) for row in crawled.rounds] == [
                row.replace(caveats=()) for row in saved.rounds
            ]
    assert sum(each.kept for each in summary.repositories) == kept > 0
    assert sum(each.scanned for each in summary.repositories) == len(paths)
    assert summary.github.requests == len(github.requests) <= 5 * kept


def test_a_crawled_and_a_saved_pull_request_are_the_same_record(crawl, tmp_path):
    saved = made_up_pull()
    first = heads(saved)[0]
    saved["review_comments"] += [
        inline(2**34, 12, first, "Done", user=None, in_reply_to_id=2**33 + 1),
        inline(2**35, 13, first, user=BOT, original_line=None),
        inline(2**36, 14, first, subject_type="file", original_line=1, diff_hunk=""),
        inline(2**37, 15, first, original_start_line=1, start_side="LEFT"),
    ]
    saved["issue_comments"] = [comment(7, 5)]
    (tmp_path / "1.json").write_text(json.dumps(saved))
    crawl(saved)
    assert crawl.pull().replace(edits=None, repo_id=None) == read_saved(tmp_path / "1.json")
    on_file, on_range = crawl.pull().inline_comments[-2:]
    assert (on_file.line, on_range.start_side) == (None, "LEFT")


def test_case_02_a_comment_and_an_approval_stay_on_the_head_that_existed(crawl):
    saved, old, new = amended(still_comparable=True)
    saved["reviews"] = [review(5, 10, new, "APPROVED", "Fine but for that.")]
    saved["review_comments"][0]["commit_id"] = new
    crawl(saved)
    first, second = crawl.screened().rounds
    assert (first.head_sha, second.head_sha) == (old, new)
    assert [event.commit_sha for event in first.ground_truth.discussion] == [old, old]
    assert [each.message for each in first.code_diff.commits] == ["Work of minute 0"]


@pytest.mark.parametrize("update", ["merge", "rebase"])
@pytest.mark.parametrize("landing", ["--no-ff", "--squash", "--ff-only"])
def test_case_03_what_the_base_gained_is_in_no_round(crawl, tmp_path, update, landing):
    def git(*arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True).stdout.strip()

    def write(name, text):
        (tmp_path / name).write_text(text)
        git("add", name)
        git("commit", "-m", name)
        return git("rev-parse", "HEAD")

    def compared(base, head):
        files = [{"filename": it.path, **it.model_dump()} for it in parse_diff(git("diff", f"{base}...{head}"))]
        return comparison(*files)

    git("init", "-b", "main")
    write("README", "Shop\n")
    git("switch", "-c", "topic")
    first = write("app.py", "def total(items):\n    items.pop()\n")
    git("switch", "main")
    moved_base = write("other.py", "x = 1\n")
    git("switch", "topic")
    git(update, "main")
    second = write("app.py", "def total(items):\n    return sum(items)\n")
    listed = git("rev-list", "--reverse", "main..topic").split()
    git("switch", "main")
    git("merge", landing, "topic")
    if landing == "--squash":
        git("commit", "-m", "Squashed")

    saved = made_up_pull(head={"sha": second}, merge_commit_sha=git("rev-parse", "HEAD"))
    saved["pull"]["merge_parent_sha"], saved["pull"]["base"]["sha"] = git("rev-parse", "HEAD^"), moved_base
    saved["commits"] = [commit(each, 0 if each == first else 20, git("rev-parse", f"{each}^")) for each in listed]
    saved["timeline"] = [force_push(20, first, second)] if update == "rebase" else []
    saved["review_comments"] = [inline(1, 10, first)]
    pairs = [(base, head) for base in git("rev-list", "main").split() for head in (first, second)]
    saved["compare"] = {second: compared(moved_base, second)} | {"...".join(pair): compared(*pair) for pair in pairs}
    crawl(saved)
    assert [[file.path for file in parse_diff(row.cumulative_diff)] for row in crawl.screened().rounds] == [
        ["app.py"],
        ["app.py"],
    ]


@pytest.mark.parametrize("sha_is_known", [True, False])
def test_case_04_a_head_whose_diff_is_gone_rejects_the_pull_request(crawl, sha_is_known):
    saved, _, _ = amended(still_comparable=False)
    if not sha_is_known:
        saved["review_comments"][0]["original_commit_id"] = saved["timeline"][0]["before_commit_id"] = None
    crawl(saved)
    assert crawl.screened().reasons == ("diff_missing",)
    assert crawl.asked["compare"] == sha_is_known


def restacked(event, **fields):
    """Reviewed on top of another branch. At minute 15 the base changed, and the last base lacks that branch's file."""
    saved = made_up_pull()
    first = heads(saved)[0]
    saved["timeline"] = [{"event": event, "created_at": at(15), "old_base": "below", **fields}]
    saved["compare"][f"{sha('old tip')}...{first}"] = seen = saved["compare"][first]
    saved["compare"][first] = comparison(*seen["files"], added_file("x = 1", name="below.py"))
    return saved


def branch_below(merged, **head):
    head = {"sha": sha("old tip"), "ref": "below"} | head
    return made_up_pull(2, start=-60, merged_at=at(merged), head=head) | {"review_comments": []}


@pytest.mark.parametrize("event", ["base_ref_force_pushed", "automatic_base_change_succeeded", "base_ref_changed"])
def test_a_head_is_compared_with_the_base_that_it_was_reviewed_against(crawl, event):
    crawl(restacked(event, before_commit_id=sha("old tip")), branch_below(merged=14))
    assert [[file.path for file in parse_diff(row.cumulative_diff)] for row in crawl.screened().rounds] == [
        ["app.py"],
        ["app.py"],
    ]
    crawl(max_lines=399)
    assert crawl.asked == {"Scan": 1}


@pytest.mark.parametrize(
    "below",
    [branch_below(merged=9), branch_below(merged=16), branch_below(merged=14, repo={"fork": True})],
    ids=["it may have moved on before the review", "it may have been rewritten since", "a fork's branch of that name"],
)
def test_a_head_whose_base_cannot_be_had_is_rejected_for_that_reason(crawl, mcr, workspace, below):
    changed_before_the_review = made_up_pull(3, start=10)
    changed_before_the_review["timeline"] = [{"event": "base_ref_changed", "created_at": at(15)}]
    crawl(restacked("base_ref_changed"), below, changed_before_the_review)
    assert crawl.screened().reasons == ("diff_missing",)
    assert mcr("filter", "--json").json["kept"] == 1
    assert "the base branch changed after" in workspace.rejected_file.read_text()


def test_a_final_diff_of_another_size_than_github_shows_is_not_trusted(crawl):
    crawl(made_up_pull(additions=1))
    assert crawl.screened().reasons == ("diff_missing",)
    assert "lines GitHub shows" in crawl.screened().detail


def test_a_pull_request_whose_files_github_will_not_list_is_cut_short(crawl, github):
    github.add(made_up_pull(additions=0, changed_files=0))
    github.repository(REPO).pulls[1]["files"] = None
    crawl()
    assert (crawl.screened().reasons, crawl.screened().detail) == (("cut_short",), "files")


def test_case_05_rounds_show_the_text_of_their_time(crawl):
    saved = made_up_pull(title="Add a total, without the pop", body="No longer pops. Fixes #4")
    saved["pull"]["edits"] = edits((1, "Adds up. Fixes #4"), (26, "No longer pops. Fixes #4"))
    saved["timeline"] = [{"event": "renamed", "created_at": at(27), "rename": {"from": "Add a total"}}]
    thread = saved["review_comments"][0]
    thread |= {"body": "Mended now.", "edits": edits((10, "Pops."), (12, "This pops."), (28, "Mended now."))}
    saved["review_comments"].append(
        inline(2**34, 22, heads(saved)[0], "Done", user=AUTHOR, in_reply_to_id=thread["id"])
    )
    renamed = [{"event": "renamed", "created_at": at(29), "rename": {"from": "Wrong total"}}]
    saved["linked_issues"] = [issue(4, body="A pop.", edits=edits((-99, "Why?"), (29, "A pop.")), timeline=renamed)]
    crawl(saved)
    rounds = crawl.screened().rounds
    for row in rounds:
        assert (row.pr_title, row.pr_description) == ("Add a total", "Adds up. Fixes #4")
        assert [(each["title"], each["description"]) for each in row.linked_issues] == [("Wrong total", "Why?")]
    assert [each.body for each in rounds[1].events_up_to_round if each.event_type != "commit"] == ["This pops."]


@pytest.mark.parametrize(
    "history",
    [
        [(1, None), (26, "Now")],
        [(26, "Now")],
        [(24, "Later"), (26, "Now")],
        [(1, "+Then"), (26, "-Then +Now")],
        [(1, "Then"), *((2 + n, "Between") for n in range(130)), (200, "Now")],
    ],
    ids=["deleted", "only the last", "no original", "not whole texts", "over a hundred"],
)
def test_text_whose_history_is_gone_is_left_out_and_said_to_be(crawl, history):
    crawl(made_up_pull(body="Now", edits=edits(*history)))
    row = crawl.screened().rounds[1]
    assert row.pr_description == TEXT_GONE
    assert "edited_text_left_out" in row.caveats
    assert crawl.pull().edits[-1].text == "Now"


def test_pending_reviews_are_left_out_and_comments_date_from_their_review(crawl):
    saved = made_up_pull()
    first = heads(saved)[0]
    saved["reviews"] = [review(5, 15, first, "DISMISSED"), review(6, 0, first, "PENDING")]
    dismissed = {"review_id": 5, "state": "changes_requested"}
    saved["timeline"] = [{"event": "review_dismissed", "created_at": at(22), "dismissed_review": dismissed}]
    saved["review_comments"] = [inline(n, 10, first, pull_request_review_id=n) for n in (5, 6)]
    crawl(saved)
    [submitted], [seen] = crawl.pull().reviews, crawl.pull().inline_comments
    assert (submitted.id, submitted.state) == (5, "CHANGES_REQUESTED")
    assert (seen.id, seen.created_at) == (5, submitted.created_at)


def test_case_07_every_page_of_every_list_is_followed(crawl):
    saved = made_up_pull(changed_files=101, additions=102)
    first, last = heads(saved)
    many = range(1, 102)
    saved["compare"][last]["files"] += [added_file("x = 1", name=f"{n}.py") for n in range(100)]
    saved["commits"][1:1] = [commit(sha(n), 15, first) for n in range(140)]
    saved["review_comments"] = [inline(n, 10, first) for n in many]
    saved["review_comments"] += [inline(200 + n, 11, first, in_reply_to_id=101) for n in many]
    saved["reviews"] = [review(n, 10, first, "COMMENTED") for n in many]
    saved["issue_comments"] = [comment(n, 12, edits=edits((12, "Ta."), (13, "Thanks."))) for n in many]
    saved["timeline"] = renames = [{"event": "renamed", "created_at": at(n), "rename": {"from": "Old"}} for n in many]
    saved["linked_issues"] = [issue(n) for n in range(2, 9)]
    saved["linked_issues"][-1] |= {"issue_comments": [comment(500 + n, -5) for n in many], "timeline": renames}
    crawl(saved)
    pull = crawl.pull()
    lists = [pull.reviews, pull.conversation, pull.renames, pull.issues[-1].comments, pull.issues[-1].renames]
    assert [len(each) for each in lists] == [101] * 5
    assert (len(pull.inline_comments), len(pull.commits), len(pull.issues), pull.cut_short) == (202, 142, 7, ())
    assert {each.edits[0].text for each in pull.conversation} == {"Ta."}


def test_case_07_lists_that_github_caps_are_marked_as_cut_short(crawl):
    long, wide = made_up_pull(1), made_up_pull(2)
    long["commits"][1:1] = [commit(sha(n), 15, sha(n - 1)) for n in range(258)]
    wide["compare"][heads(wide)[0]] = comparison(*(added_file("x = 1", name=f"{n}.py") for n in range(300)))
    crawl(long, wide)
    assert (crawl.screened(1).reasons, crawl.screened(1).detail) == (("cut_short",), "commits")
    assert crawl.screened(2).reasons == ("cut_short",)


def test_case_09_readable_files_are_kept_and_the_others_named(crawl):
    saved = made_up_pull(changed_files=3, additions=3)
    binary = {"filename": "logo.png", "status": "added", "additions": 0, "deletions": 0}
    saved["compare"][heads(saved)[1]]["files"] += [binary, added_file("caf\udcff", name="latin.py")]
    saved["pull"]["body"] = "Caf\udcff"
    crawl(saved)  # the stand-in answers 406 to any request for a whole diff
    row = crawl.screened().rounds[1]
    assert "+    return sum(items)" in row.cumulative_diff
    assert row.caveats == ("no_patch: logo.png", "no_patch: latin.py")
    assert row.pr_description == "Caf\ufffd"


def refuse_comparisons(github, status):
    too_large = refusal(status, "Sorry, this diff is taking too long to generate.")
    github.intercept = lambda request: too_large if request.kind == "compare" else None


@pytest.mark.parametrize("status", [406, 422])
def test_case_09_a_comparison_refused_as_oversized_keeps_its_readable_files(crawl, github, status):
    saved = made_up_pull(changed_files=102, additions=102)
    first, last = heads(saved)
    huge = {"filename": "data.csv", "status": "added", "additions": 0, "deletions": 0}
    saved["commits"][0]["files"] = [*saved["compare"][first]["files"], huge]
    saved["compare"][last]["files"] += [*(added_file("x = 1", name=f"{n}.py") for n in range(100)), huge]
    refuse_comparisons(github, status)
    assert crawl(saved).exit_status == 0
    one, two = crawl.screened().rounds
    assert "+    items.pop()" in one.cumulative_diff
    assert "+    items.pop()" not in two.cumulative_diff
    assert "99.py" in two.cumulative_diff
    assert one.caveats == two.caveats == ("no_patch: data.csv",)
    assert {diff.base_sha for diff in crawl.pull().diffs.values()} == {sha("base")}


def test_an_oversized_head_whose_commits_overlap_is_cut_short(crawl, github):
    saved = made_up_pull()
    saved["commits"].insert(0, commit(sha("earlier"), -5, sha("base")))
    saved["commits"][1]["parents"] = [{"sha": sha("earlier")}]
    for each in saved["commits"]:
        each["files"] = [added_file(each["sha"])]
    refuse_comparisons(github, 406)
    crawl(saved)
    assert crawl.screened().reasons == ("cut_short",)
    assert [file.path for file in crawl.pull().diffs[crawl.pull().head_sha].files] == ["app.py"]


def test_linked_issues_of_other_repositories_are_kept_unless_forbidden(crawl):
    saved = made_up_pull()
    saved["linked_issues"] = [issue(2, forbidden=True), issue(3, repository={"full_name": "acme/plans"}), issue(4)]
    saved["timeline"] = [{"event": "connected", "created_at": at(25), "issue_number": 4}]
    crawl(saved)
    elsewhere, by_hand = crawl.pull().issues
    assert (elsewhere.number, elsewhere.repo, elsewhere.linked_at) == (3, "acme/plans", None)
    assert (by_hand.repo, f"{by_hand.linked_at:%FT%TZ}") == (None, at(25))


def test_what_only_a_bot_reviewed_is_kept_and_gets_its_diffs_on_request(crawl):
    saved = made_up_pull()
    saved["review_comments"][0]["user"] = BOT
    crawl(saved)
    assert crawl.pull().inline_comments[0].author.login == "linter[bot]"
    assert crawl.asked == {"Scan": 1, "Details": 1}
    crawl(bot_reviews=True)
    assert crawl.asked == {"Scan": 1, "compare": 2}
    assert all(crawl.pull().diffs[head].files[0].patch for head in heads(saved))
    assert crawl.screened().reasons == ("no_human_review",)
    with_diffs = crawl.pull()
    crawl(repo=())
    assert crawl.pull() == with_diffs
