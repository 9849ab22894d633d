from datetime import UTC, datetime

import pytest

from mcr.datasets.manifest import Provenance
from mcr.labels.checks.stage import check_pull
from mcr.records.tasks import AnswerKey, CodeDiff, CommitSummary, Event, Location
from tests.builders import DIFF, defect, row
from tests.checks.faults import FAULTS

REMARK = "Popping here silently changes the list that the caller passed in, so the last price is lost"
SECOND_REMARK = "Nothing guards against the list being empty before its sum is divided"
HEADS = ["a1" * 20, "b2" * 20, "c3" * 20]
DROPPED = Provenance(origin="built", settings={"vote": "drop-task"})


def comment(number, round, body, **fields):
    ours = {"event_type": "review_comment", "author_role": "reviewer", "created_at": f"2024-01-0{round}T12:00:00Z"}
    return Event(event_id=f"comment_{number}", round_id=round, comment_id=str(number), body=body, **ours | fields)


def sound(first=REMARK, second=SECOND_REMARK, **everywhere):
    """Three rounds. Each remark is a thread and, word for word, a defect that the next push resolves."""
    comments = [comment(1, 1, first), comment(2, 2, second)]
    one, two = {"comment_ids": (1,)}, {"comment_ids": (2,)}
    keys = [
        [defect(1, first, **one)],
        [defect(1, first, "Resolved", **one), defect(2, second, **two)],
        [defect(2, second, "Resolved", **two)],
    ]
    return [
        row(1, at + 1, key, {"discussion": comments[at : at + 1]}).replace(
            head_sha=HEADS[at],
            pushed_at=datetime(2024, 1, at + 1, tzinfo=UTC),
            events_up_to_round=tuple(comments[:at]),
            code_diff=CodeDiff(commits=(CommitSummary(sha=HEADS[at], message="Work"),), diff=DIFF),
            **{"cumulative_diff": DIFF} | everywhere,
        )
        for at, key in enumerate(keys)
    ]


def kinds(rows, made=None):
    return [fault.kind for fault in check_pull(rows, made)]


def lived(*states):
    previous, rows = "NotPresent", []
    for number, state in enumerate(states, 1):
        rows.append(row(1, number, [defect(1, "x", state, previous_state=previous)] if state else []))
        previous = state or previous
    return rows


def test_a_sound_pull_request_has_no_problem():
    assert kinds(sound()) == []


@pytest.mark.parametrize("at", [0, 1])
@pytest.mark.parametrize("name", FAULTS)
def test_each_planted_fault_is_an_error(name, at):
    kind, plant = FAULTS[name]
    rows = sound()
    faults = check_pull(plant(rows, at, rows[at].ground_truth.defects[-1]), None)
    assert (kind, "error") in [(fault.kind, fault.level) for fault in faults]


@pytest.mark.parametrize(
    "innocent",
    [
        {"first": "Same here", "second": "Same here", "pr_description": "Same here as in the other module"},
        {"second": REMARK},
        {"first": f"> {REMARK}\n\nIs that so?", "pr_description": REMARK},
        {"first": f'You write "{REMARK}". Why?', "pr_description": REMARK},
        {
            "first": "https://example.org/a/long/link/to/the/style/guide",
            "pr_description": "See https://example.org/a/long/link/to/the/style/guide",
        },
        {"first": "Please add a changelog entry", "pr_description": "- [ ] Please add a changelog entry"},
        {"first": "Please add a changelog entry", "pr_description": "<!--\nPlease add a changelog entry\n-->"},
        {"first": f"```suggestion\n# {REMARK}\n```", "cumulative_diff": f"{DIFF}+# {REMARK}\n"},
        {"pr_description": "Closes 1234567 and follows deadbeef"},
    ],
)
def test_quoting_repeating_and_boilerplate_are_no_leaks(innocent):
    assert kinds(sound(**innocent)) == []


def test_a_comment_that_the_next_commit_message_repeats_is_no_leak():
    first, second, third = sound()
    adopted = CodeDiff(commits=(CommitSummary(sha=HEADS[1], message=REMARK),), diff=DIFF)
    assert kinds([first, second.replace(code_diff=adopted), third]) == []
    assert kinds(
        [
            first.replace(code_diff=first.code_diff.replace(commits=(CommitSummary(sha=HEADS[0], message=REMARK),))),
            second,
            third,
        ]
    ) == ["leaked-text"]


@pytest.mark.parametrize(
    ("remark", "shown"),
    [
        (REMARK, REMARK.upper().replace(" ", "\n")),
        (REMARK, REMARK[:-20]),
        (REMARK, f"<!-- {REMARK} -->"),
        ("```suggestion\nreturn sum(items[:-1])\n```",) * 2,
        ("这里会悄悄修改调用者传入的列表，所以最后一个价格会丢失不见",) * 2,  # noqa: RUF001
    ],
)
def test_an_answer_is_found_in_other_forms(remark, shown):
    assert kinds(sound(remark, linked_issues=[{"comments": [{"body": shown}]}])) == ["leaked-text"]


def test_an_answer_inside_the_diff_is_only_a_warning_since_it_may_be_a_quotation():
    assert set(kinds(sound(cumulative_diff=f"{DIFF}+# {REMARK}\n"))) == {"text-in-diff"}


def test_a_head_restored_to_an_earlier_commit_is_no_leak_but_the_next_push_is():
    first, second, third = sound()
    early = first.replace(code_diff=CodeDiff(commits=second.code_diff.commits + first.code_diff.commits, diff=DIFF))
    assert kinds([early, second.replace(code_diff=CodeDiff(diff=DIFF)), third]) == []
    assert kinds([early, second, third]) == ["leaked-sha"]


def test_a_force_push_that_drops_the_last_commit_is_no_leak():
    first, second, third = sound()
    early = first.replace(code_diff=CodeDiff(commits=second.code_diff.commits + first.code_diff.commits, diff=DIFF))
    pushed = Event(event_id="commit", round_id=1, event_type="commit", commit_sha=HEADS[1])
    assert kinds([early, second, third.replace(events_up_to_round=(*third.events_up_to_round, pushed))]) == []


def test_a_remark_that_repeats_a_dropped_rounds_is_no_leak():
    assert kinds(sound(second=REMARK)[1:], DROPPED) == []


def test_dropping_rounds_does_not_excuse_invented_evidence():
    _, plant = FAULTS["invented evidence"]
    rows = plant(sound(), 1, sound()[1].ground_truth.defects[-1])
    assert kinds(rows, DROPPED) == kinds(rows[1:], DROPPED) == ["missing-evidence"]


def test_an_annotator_may_word_a_defect_as_the_task_does_but_a_leaked_comment_stays_an_error():
    def levels(rows):
        return [fault.level for fault in check_pull(rows, None, labelled_by_mcr=True)]

    title = "Total drops the last price before summing"
    assert levels([row(1, 1, [defect(1, title)], pr_description=title)]) == ["warning"]
    assert levels(sound(pr_description=REMARK)) == ["error"]


def test_official_rows_are_held_to_the_comments_and_pushes_that_later_rounds_show():
    rows = [each.replace(ground_truth=AnswerKey(defects=()), cumulative_diff=None) for each in sound()]
    assert kinds(rows) == []
    assert kinds([rows[0].replace(pr_description=SECOND_REMARK), *rows[1:]]) == ["leaked-text"]
    invented = AnswerKey(defects=(defect(1, "x", comment_ids=(99,)),))
    assert "missing-evidence" in kinds([rows[0].with_answer_key(invented), *rows[1:]])
    for lines, expected in (("7", []), ("700", ["outside-diff"])):
        key = AnswerKey(defects=(defect(1, "x", location=Location(file="app.py", lines=lines)),))
        assert kinds([*rows[:2], rows[2].with_answer_key(key)]) == expected


def test_a_defect_beside_a_hunk_is_only_a_warning_where_the_reviewer_commented():
    beside = defect(1, "x", comment_ids=(1,), location=Location.at("app.py", 9))
    key = {"discussion": (comment(1, 1, "x", file_path="app.py", line_end=9),)}
    assert [fault.level for fault in check_pull([row(1, 1, [beside], key)], None)] == ["warning"]


def test_a_mined_task_may_not_name_its_fix():
    mined = row(1, 1, [defect(1, "x", source="fix", fix_sha=HEADS[1])], {"discussion": ()})
    assert kinds([mined]) == []
    assert kinds([mined.replace(pr_description=f"Mended by {HEADS[1][:9].upper()}")]) == ["leaked-sha"]


def test_official_rows_are_dated_by_the_commits_that_later_rounds_show():
    commit = Event(event_id="commit", round_id=2, event_type="commit", created_at="2024-01-01T11:00:00Z")
    first, second, third = sound()
    third = third.replace(events_up_to_round=(*third.events_up_to_round, commit))
    assert kinds([first, second.replace(pushed_at=None), third]) == ["leaked-time"]


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (("New", "Open", "Resolved", None, "Reopened", "Resolved"), []),
        ((None, "New", "Open"), []),
        (("New", "Resolved", "Resolved"), ["lifecycle"]),
        (("New", "Resolved", None, "Open"), ["lifecycle"]),
        (("New", "Resolved", None, "New"), ["lifecycle"]),
        (("New", "Reopened"), ["lifecycle"]),
        (("Resolved",), ["lifecycle"]),
        (("NotPresent",), ["lifecycle"]),
        (("New", None, None), ["lifecycle"]),
    ],
)
def test_lifecycles(states, expected):
    assert kinds(lived(*states)) == expected


def test_a_missing_round_is_one_warning_and_no_run_of_errors():
    first, _, third = sound()
    assert kinds([first, third]) == ["missing-round"]
    assert kinds([first, third], DROPPED) == []


def test_lines_outside_the_hunks_and_another_benchmarks_labels():
    foreign = [row(1, 1, [defect(1, "x", severity="High", location=Location(file="app.py", lines="40-44, 90"))])]
    assert kinds(foreign) == ["schema", "outside-diff"]
    assert kinds(foreign, Provenance(origin="martian")) == ["outside-diff"]
