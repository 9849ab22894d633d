import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcr.evaluation.judges.offline import OfflineJudge
from mcr.evaluation.judges.protocol import Offered
from mcr.labels.similarity import SAME_PROBLEM, similarities
from mcr.records.tasks import Location
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.judging.wordings import recognition, thread_wordings

WORDS = st.sampled_from(["the", "cache", "leaks", "getUserId", "is", "None", "锁未释放", "naïve", "<br>", ".", "\n"])
TEXTS = st.lists(WORDS, max_size=90).map(" ".join) | st.text(max_size=20)


def matches(findings, entries):
    return asyncio.run(OfflineJudge().match(findings, [Offered(entry) for entry in entries], [], None)).matches


@given(st.lists(TEXTS, max_size=4), st.lists(TEXTS, max_size=4))
def test_a_similarity_is_symmetric_bounded_and_depends_on_its_pair_alone(left, right):
    cells = similarities(left, right)
    assert cells.shape == (len(left), len(right))
    assert ((cells >= 0) & (cells <= 1)).all()
    for i, one in enumerate(left):
        for j, other in enumerate(right):
            assert cells[i, j] == pytest.approx(similarities([other], [one])[0, 0], abs=2e-6)


@given(st.lists(TEXTS, min_size=1, max_size=5), st.randoms())
def test_equal_text_always_matches_and_neither_order_nor_other_entries_matter(texts, random):
    entries = [defect(number, text) for number, text in enumerate(texts)]
    findings = [finding(text, location=Location(file="elsewhere.py")) for text in texts]

    def pairs(findings, entries):
        return {(findings[match.finding].content_hash, match.defect) for match in matches(findings, entries)}

    whole = pairs(findings, entries)
    assert whole >= {(each.content_hash, entry.content_hash) for each, entry in zip(findings, entries, strict=True)}
    assert whole == set().union(*(pairs(random.sample(findings, len(findings)), [entry]) for entry in entries))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("get_user_id returns None for guests", "For a guest, getUserId is returning none"),
        ("函数返回之前没有释放互斥锁", "提前返回时没有释放互斥锁"),
    ],
)
def test_spellings_of_one_problem_are_alike(one, other):
    [[alike, unrelated]] = similarities([one], [other, "The changelog has no entry"])
    assert alike > SAME_PROBLEM > unrelated


def test_a_problem_deep_in_a_long_comment_is_found():
    preamble = " ".join(
        f"Remark{letter} concerns topic{letter} and layout{letter}." for letter in "ABCDEFGHIJKLMNOPQRST"
    )
    comment = f"{preamble}\n\nThe socket is never closed when the handshake times out. Please close it."
    assert matches([finding(comment)], [defect(1, "A handshake timeout leaves the socket unclosed, never closed")])


def test_a_place_tips_the_balance_but_does_not_decide_alone():
    entry = defect(1, "Retry counter never resets after success, so later calls give up early")

    def matched(text, file, lines):
        return bool(matches([finding(text, location=Location(file=file, lines=lines))], [entry]))

    vague = "Should the retry counter be cleared here? Looks stale otherwise"
    assert [matched(vague, "src/app.py", "1-3"), matched(vague, "app.py", "90"), matched(vague, "b.py", "2")] == [
        1,
        0,
        0,
    ]
    assert not matched("Misspelt docstring", "app.py", "2")


def test_case_15_the_answer_key_scores_exactly_one_and_says_offline(workspace, mcr, scored):
    texts = ["Cache is never cleared", "Cache is never cleared", "The cache is never cleared on logout", "", "?"]
    defects = [defect(number, text) for number, text in enumerate(texts)]
    dataset_of(workspace, [row(defects=defects, key={"known_false": [defect(9, texts[0])]})])
    mcr("review", "--reviewer", "baseline:answer-key")
    assert "offline judge" in mcr("judge", "--judge", "offline").stdout
    assert (scored()["precision"], scored()["recall"]) == (1, 1)


def test_a_task_without_a_review_is_counted_as_missing_work(workspace, mcr):
    store_reviews(workspace, dataset_of(workspace, [row(defects=[defect(1, "Leak")])]), "tool", {})
    assert "mcr status" in mcr("judge", "--judge", "offline", status=3).stdout


def test_second_wordings_match_and_other_defects_do_not(shared_data):
    figures = recognition(thread_wordings(shared_data, raw=False, located=True))
    assert figures["own_wording_matched"] >= 0.9
    assert figures["other_half_matched"] <= 0.1


def test_every_view_of_its_figures_says_that_it_is_for_trying_things_out(workspace, mcr):
    dataset_of(workspace, [row(defects=[defect(1, "Leak")])])
    mcr("review", "--reviewer", "baseline:answer-key", "--reviewer", "baseline:silent")
    commands = [("judge", "--judge", "offline"), ("score",), ("compare", "baseline:answer-key", "baseline:silent")]
    views = [mcr(*command, *form).stdout for command in commands for form in ((), ("--json",))]
    mcr("report", "--markdown")
    views += [(workspace.root / name).read_text() for name in ("report.html", "report.md")]
    assert ["for trying things out" in view for view in views] == [True] * 8
