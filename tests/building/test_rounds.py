import json
import random
import re
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcr.building.filters.rules import keep_or_reject
from mcr.building.rounds.bots import is_bot, summons_bot
from mcr.datasets.versions import open_dataset
from mcr.errors import McrError
from mcr.records.pulls import Account, Rejection, Revision
from mcr.settings.building import FilterSettings
from mcr.sources.saved.parsing import read_saved
from tests.stories import Story, reviewed_once

CODE = "".join(f"line_{number} = {number}\n" for number in range(1, 21))


def pull_of(story):
    return read_saved(story.save(Path("saved")))


def rounds_of(story, **settings):
    return keep_or_reject(pull_of(story), FilterSettings(**settings)).rounds


def shown(row):
    return row.task().model_dump_json()


def started():
    story = Story()
    story.push("Add lines", {"app.py": CODE})
    return story


def test_case_01_a_comment_stays_on_the_commit_and_line_that_it_was_made_on():
    story = started()
    first = story.head
    story.comment("Wrong value.", "app.py", "line_10 ")
    second = story.push("Fix", {"app.py": "# new\n" * 5 + CODE.replace("= 10", "= 100")})
    story.saved["review_comments"][0]["commit_id"] = second
    one, two = rounds_of(story.merge())
    assert (one.head_sha, one.reviewed, two.head_sha, two.reviewed) == (first, True, second, False)
    assert "+line_10 = 10\n" in one.cumulative_diff
    assert "# new" not in shown(one)
    assert one.ground_truth.discussion[0].line_end == 10


def test_case_02_what_a_force_push_repointed_belongs_to_the_head_of_its_time():
    story = started()
    first = story.head
    comment, approval = story.comment("Wrong value.", "app.py", "line_10 "), story.review("APPROVED", by="other")
    second = story.push("Rewritten", edit=("app.py", "= 10", "= 100"), force=True)
    comment["commit_id"] = approval["commit_id"] = second
    one, two = rounds_of(story.merge())
    assert [event.commit_sha for event in one.ground_truth.discussion] == [first, first]
    assert not two.ground_truth.discussion
    assert second not in shown(one)
    assert "Rewritten" not in shown(one)


@pytest.mark.parametrize("force", [False, True])
def test_case_03_what_the_base_gained_is_in_no_diff(force):
    story = Story(base={"app.py": CODE})
    story.push("Change", edit=("app.py", "= 10", "= 0"))
    story.comment("Wrong value.", "app.py", "line_10 = 0")
    upstream = {"other.py": "x = 1\n", "app.py": "import upstream\n" + CODE}
    story.push("Update", {"app.py": upstream["app.py"].replace("= 10", "= 1")}, upstream=upstream, force=force)
    rounds = rounds_of(story.merge())
    assert not any("other.py" in shown(row) or "import upstream" in shown(row) for row in rounds)
    changed = [line for line in rounds[1].code_diff.diff.splitlines() if line[0] in "+-"]
    assert changed == ["-line_10 = 0", "+line_10 = 1"]


def test_case_04_a_reviewed_head_without_its_diff_rejects_the_pull_request():
    story = started()
    story.comment("Wrong value.", "app.py", "line_10 ")
    del story.saved["compare"][story.head]
    story.push("Rewritten", edit=("app.py", "= 10", "= 100"), force=True)
    assert keep_or_reject(pull_of(story.merge()), FilterSettings()).reasons == ("diff_missing",)


def test_case_05_later_edits_titles_and_replies_do_not_show():
    story = started()
    opened = story.now
    thread = story.comment("Wrong value.", "app.py", "line_10 ")
    story.push("Fix", edit=("app.py", "= 10", "= 100"))
    story.reply(thread, "Done, as asked")
    story.comment("Also wrong.", "app.py", "line_12 ")
    story.rename("Totals, with the value mended")
    edits = (Revision(at=opened, text="Adds totals."), Revision(at=story.now, text="Mends the value."))
    story.push("Fix again", edit=("app.py", "= 12", "= 120"))
    pull = pull_of(story.merge()).replace(body="Mends the value.", edits=edits)
    one, two, three = keep_or_reject(pull, FilterSettings()).rounds
    for row in (one, two):
        assert (row.pr_title, row.pr_description) == ("Add totals", "Adds totals.")
        assert "Done, as asked" not in shown(row)
    assert "Wrong value." in shown(two)
    assert (three.pr_title, three.pr_description) == ("Totals, with the value mended", "Mends the value.")
    assert "Done, as asked" in shown(three)


def test_case_06_bots_and_summonses_open_no_round():
    story = started()
    story.comment("Line too long.", "app.py", "line_3 ", by="LintBot")
    story.comment("@coderabbitai review", "app.py", "line_4 ")
    story.push("Fix", edit=("app.py", "= 10", "= 100"))
    assert keep_or_reject(pull_of(story.merge()), FilterSettings()).reasons == ("no_human_review",)


@pytest.mark.parametrize(("login", "bot"), [("Talbot", False), ("botanist", False), ("k8s-ci-robot", True)])
def test_a_name_that_only_holds_bot_is_a_person(login, bot):
    assert is_bot(Account(login=login)) is bot


def test_a_remark_to_a_person_is_no_summons():
    assert not summons_bot("@author typo")


def test_who_and_what_opens_a_round():
    story = started()
    story.comment("A note of my own.", "app.py", "line_3 ", by="author")
    story.review("APPROVED")
    story.say("Looks odd.")
    asked = story.push("Second", edit=("app.py", "= 10", "= 100"))
    story.review("CHANGES_REQUESTED", "Please add a test.")
    by_deleted_account = story.push("Third", edit=("app.py", "= 11", "= 110"))
    story.comment("Wrong.", "app.py", "line_5 ", by=None)
    merged = story.push("Fourth", edit=("app.py", "= 12", "= 120"))
    story.merge().comment("Too late.", "app.py", "line_6 ")
    rounds = rounds_of(story)
    assert [(row.head_sha, row.reviewed) for row in rounds] == [
        (asked, True),
        (by_deleted_account, True),
        (merged, False),
    ]


def test_a_late_reply_on_a_linked_issue_does_not_show():
    story = Story(body="Fixes #7")
    reply = story.link_issue(7, "Totals are wrong", "See the cart.")
    reply("Early remark")
    story.push("Add lines", {"app.py": CODE})
    reply("Late remark")
    story.comment("Wrong value.", "app.py", "line_10 ")
    story.push("Fix", edit=("app.py", "= 10", "= 100"))
    rounds = rounds_of(story.merge(), undated_text="show")
    remarks = [[each["body"] for each in row.linked_issues[0]["comments"]] for row in rounds]
    assert remarks == [["Early remark"], ["Early remark", "Late remark"]]


def test_a_later_sha_in_text_without_history_is_hidden_and_the_task_is_marked():
    story = reviewed_once()
    story.pull["body"] = f"Edit: mended in {story.head[:9]}"
    del story.pull["user"]
    first = rounds_of(story, undated_text="show")[0]
    assert story.head[:7] not in shown(first)
    assert {"edit_history_not_recorded", "author_not_recorded"} <= set(first.caveats)


def test_text_that_cannot_be_dated_is_withheld_unless_the_user_vouches_for_it():
    story = Story(title="SECRET title", body="SECRET description, fixes #7")
    del story.saved["timeline"]
    story.link_issue(7, "SECRET issue", "SECRET report")
    story.push("Add lines", {"app.py": CODE})
    story.comment("Never edited.", "app.py", "line_10 ")
    early, late = (story.comment(text, "app.py", "line_10 ") for text in ("Edited in time.", "SECRET edit"))
    story.review("CHANGES_REQUESTED", "SECRET review")
    early["updated_at"] = story.tick()
    story.push("Fix", edit=("app.py", "= 10", "= 100"))
    late["updated_at"] = story.tick()
    first, second = rounds_of(story.merge())
    assert "SECRET" not in shown(first) + shown(second)
    assert "Never edited." in shown(second) and "Edited in time." in shown(second)
    assert "undated_text_withheld" in first.caveats
    assert shown(rounds_of(story, undated_text="show")[1]).count("SECRET") == 6


def test_a_comment_with_no_commit_goes_to_the_head_of_its_time():
    story = reviewed_once()
    expected = story.saved["review_comments"][0].pop("original_commit_id")
    assert rounds_of(story)[0].head_sha == expected


def test_a_commit_dated_in_the_future_keeps_its_review():
    story = reviewed_once()
    first = story.saved["commits"][0]
    first["commit"]["committer"] = {"date": (story.now - timedelta(minutes=15)).isoformat()}
    assert rounds_of(story)[0].head_sha == first["sha"]


@given(st.lists(st.sampled_from(["push", "force", "thread", "reply", "say", "rename"]), max_size=14), st.randoms())
def test_rule_1_no_task_holds_anything_from_after_its_push(steps, shuffler: random.Random):
    story, happened = started(), []
    threads = [story.comment("First.", "app.py", "line_1 ")]
    happened.append(story.head)
    for number, step in enumerate([*steps, "push"]):
        mark = f"mark-{number}-"
        if step in ("push", "force"):
            story.push(mark, {"app.py": CODE + f"# {mark}\n"}, force=step == "force")
        elif step == "thread":
            threads.append(story.comment(mark, "app.py", "line_2 "))
        elif step == "reply":
            story.reply(shuffler.choice(threads), mark)
        else:
            (story.say if step == "say" else story.rename)(mark)
        happened += [mark, story.head] if step in ("push", "force") else [mark]
    in_order = rounds_of(story.merge())
    for row in in_order:
        future = happened[happened.index(row.head_sha) + 1 :]
        assert not [mark for mark in (*future, story.pull["merged_at"]) if mark in shown(row)]
    shuffler.shuffle(story.saved["review_comments"])
    assert rounds_of(story) == in_order


def test_the_real_pull_requests_are_kept_and_rejected_as_their_index_says(shared_data):
    folder, kept = shared_data / "pull-requests", 0
    for entry in json.loads((folder / "index.json").read_text()):
        outcome = keep_or_reject(read_saved(folder / entry["file"]), FilterSettings())
        if set(entry["reject_reasons"]) - {"one_round"} or not entry["all_round_diffs"]:
            assert isinstance(outcome, Rejection), entry["file"]
        kept += entry["expected"] == "keep" and not isinstance(outcome, Rejection)
    assert kept >= 95


def test_a_commit_on_a_side_branch_does_not_take_the_time_of_a_later_one():
    story = started()
    first = story.head
    story.comment("Wrong value.", "app.py", "line_10 ")
    side = story.push("Side", edit=("app.py", "= 10", "= 100"))
    story.say("Said after the side commit.")
    story.comment("Also wrong.", "app.py", "line_12 ")
    story.head = first
    other = story.push("Other", edit=("app.py", "= 11", "= 110"))
    story.push("Join", edit=("app.py", "= 12", "= 120"))
    commits = story.saved["commits"]
    commits[3]["parents"] = [{"sha": other}, {"sha": side}]
    commits[1], commits[2] = commits[2], commits[1]
    second = rounds_of(story.merge())[1]
    assert second.head_sha == side
    assert "Said after" not in shown(second)


def test_a_head_that_is_gone_comes_after_the_force_push_that_it_followed():
    story = Story()
    forced = story.push("Add lines", {"app.py": CODE}, force=True)
    gone = story.push("More", edit=("app.py", "= 10", "= 100"))
    story.comment("Wrong value.", "app.py", "line_10 ")
    story.comment("Late, on the old head.", "app.py", "line_3 ", original_commit_id=forced)
    last = story.push("Rewritten", edit=("app.py", "= 11", "= 110"), force=True)
    assert [row.head_sha for row in rounds_of(story.merge())] == [forced, gone, last]


def test_a_head_that_is_gone_and_was_reviewed_late_shows_nothing_of_the_head_that_replaced_it():
    story = Story()
    gone = story.push("Add lines", {"app.py": CODE})
    forced = story.push("Rewritten", edit=("app.py", "= 10", "= 100"), force=True)
    story.comment("Said of the new head.", "app.py", "line_10 ")
    story.comment("Late, on the old head.", "app.py", "line_3 ", original_commit_id=gone)
    last = story.push("Fix", edit=("app.py", "= 11", "= 110"))
    rows = rounds_of(story.merge(), undated_text="show")
    assert [row.head_sha for row in rows] == [gone, forced, last]
    assert "Said of the new head" not in shown(rows[0])


def test_a_dismissal_of_unknown_time_does_not_show():
    story = started()
    story.comment("Wrong value.", "app.py", "line_10 ")
    story.review("DISMISSED", "Not like this.")
    story.push("Fix", edit=("app.py", "= 10", "= 100"))
    second = shown(rounds_of(story.merge(), undated_text="show")[1])
    assert "Not like this." in second
    assert "DISMISSED" not in second


def test_a_null_diff_was_not_recorded():
    story = reviewed_once()
    story.saved["compare"][story.saved["commits"][0]["sha"]] = None
    assert keep_or_reject(pull_of(story), FilterSettings()).reasons == ("diff_missing",)


def _places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from _places(value)


ODD_VALUES = [None, "", -1, 10**20, [], {}, "0001-01-01T00:00:00+01:00", f"@@ -{'9' * 5000} +1 @@\n+x"]


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.sampled_from(ODD_VALUES))
def test_a_damaged_pull_request_is_screened_or_refused_by_name(place, value):
    story = reviewed_once()
    places = list(_places(story.saved))
    node, key = places[place % len(places)]
    node[key] = value
    try:
        outcome = keep_or_reject(pull_of(story), FilterSettings())
    except McrError as error:
        assert re.search(r"1\.json:\d+: ", str(error))
    else:
        assert outcome.pr.startswith("acme/shop#")


UPSTREAM = {"app.py": "# licence\n" * 3 + CODE, "other.py": "a = 1\n"}


def edited_once():
    story = Story(base={"app.py": CODE})
    story.push("Change", edit=("app.py", "= 10", "= 11"))
    story.comment("Wrong value.", "app.py", "line_10 ")
    return story


def merge_base_into(story, **how):
    return story.push("Update", {"app.py": "# licence\n" * 3 + story.files["app.py"]}, upstream=UPSTREAM, **how)


@pytest.mark.parametrize(
    "push",
    [merge_base_into, lambda story: merge_base_into(story, force=True), lambda story: story.push("Run the tests")],
    ids=["merge", "rebase", "empty"],
)
def test_a_push_that_leaves_the_change_as_it_was_is_no_revision(push):
    push(story := edited_once())
    assert keep_or_reject(pull_of(story.merge()), FilterSettings()).reasons == ("no_revision",)
    assert len(rounds_of(story, require_revision=False)) == 1


@pytest.mark.parametrize(("merged", "rounds"), [("one()\n", 1), ("other()\n", 2)])
def test_a_merge_of_a_base_that_gained_part_of_the_change_is_no_revision(merged, rounds):
    story = Story(base={"app.py": CODE})
    story.push("Add both", {"below.py": "below()\n", "own.py": "one()\n"})
    story.comment("Wrong call.", "own.py", "one()")
    story.push("Merge main", {"own.py": merged}, upstream={"below.py": "below()\n"})
    story.saved["commits"][-1]["parents"].append({"sha": "f" * 40})
    assert len(rounds_of(story.merge(), require_revision=False)) == rounds


def test_a_review_of_a_merge_of_the_base_joins_the_round_before_at_its_lines():
    story = edited_once()
    first, merged = story.head, merge_base_into(story)
    story.reply(story.comment("And this one.", "app.py", "line_11 "), "Yes.")
    story.push("Fix", edit=("app.py", "line_10 = 11", "line_10 = 12"))
    one, two = rounds_of(story.merge())
    places = [(event.commit_sha, event.line_end) for event in one.ground_truth.discussion]
    assert places == [(first, 10), (first, 11), (first, 11)]
    assert merged not in shown(one) and "licence" not in two.code_diff.diff


def test_the_same_edit_in_another_place_is_a_revision():
    story = Story(base={"app.py": CODE})
    story.push("Check", edit=("app.py", "line_2 = 2\n", "line_2 = 2\ncheck()\n"))
    story.comment("Too early.", "app.py", "check()")
    story.push("Check later", {"app.py": CODE + "check()\n"})
    assert "-check()" in rounds_of(story.merge())[1].code_diff.diff


def test_a_push_that_changes_only_a_binary_file_is_a_revision():
    story = edited_once()
    for blob, sha in enumerate((story.head, story.push("Redraw"))):
        story.saved["compare"][sha]["files"].append({"filename": "a.png", "status": "added", "sha": str(blob)})
    assert rounds_of(story.merge())[1].code_diff.diff == "diff --git a/a.png b/a.png\n"


def test_a_push_that_adds_only_the_final_newline_resolves_the_request(mcr, workspace):
    story = started()
    story.comment("Please add the missing newline at the end of the file.", "app.py", "line_20 ")
    story.saved["compare"][story.head]["files"][0]["patch"] += "\n\\ No newline at end of file"
    story.push("End the file")
    story.merge().save(Path("saved"))
    mcr("build", "--from", "saved", "--annotator", "offline")
    _, two = open_dataset(workspace).rows()
    assert two.code_diff.diff.endswith("-line_20 = 20\n\\ No newline at end of file\n+line_20 = 20\n")
    assert [defect.state for defect in two.ground_truth.defects] == ["Resolved"]


HUNK = "@@ -7,4 +2,4 @@\n kept\n+early\n kept\n-old\n-older"


@pytest.mark.parametrize(
    ("place", "lines"),
    [
        ({"subject_type": "file", "original_line": 1, "diff_hunk": ""}, (None, None)),
        ({"original_start_line": 9, "start_side": "LEFT", "original_line": 6, "side": "RIGHT"}, (5, 6)),
        ({"original_start_line": 9, "original_line": 6, "side": "RIGHT"}, (5, 6)),
        ({"original_start_line": 3, "start_side": "RIGHT", "original_line": 10, "side": "LEFT"}, (3, 4)),
        ({"original_start_line": 9, "start_side": "LEFT", "original_line": 10, "side": "LEFT"}, (5, 5)),
        ({"original_line": None, "start_line": 20, "line": 21, "side": "RIGHT"}, (5, 6)),
    ],
)
def test_a_comment_has_only_lines_of_the_new_side(place, lines):
    story = started()
    hunk = HUNK + ("" if place.get("side") == "LEFT" else "\n+new\n+newer")
    story.comment("Wrong.", "app.py", "line_10 ", **{"diff_hunk": hunk} | place)
    [event] = rounds_of(story.merge(), require_revision=False)[0].ground_truth.discussion
    assert (event.line_start, event.line_end) == lines
