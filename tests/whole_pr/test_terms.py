"""The terms of the whole-PR score, one small pull request at a time."""

import pytest

from mcr.datasets.versions import open_dataset
from mcr.evaluation.runs.results import PairLabel, Results
from mcr.records.reviews import Review
from mcr.records.tasks import Location
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.judging.conftest import by_last_word
from tests.scoring.judged import by_name, judged, task
from tests.whole_pr.scripted import store_scripted
from tests.whole_pr.test_lives import on, pull

HEADS = ["abcdefghij", "abcdefghijk", "abcdefghijkl"]
# The leak is there from round 1, raised in round 2 and fixed in round 3.
KEYS = {1: [on(1, text="leak")], 2: [on(1, "Resolved", text="leak")]}


@pytest.fixture
def whole(workspace, mcr, model_server):
    """The figures of a reviewer that gives these findings, round by round. Texts that end alike are one problem."""
    model_server(by_last_word)

    def score(*rounds, rows=None, history="people", flags=()):
        rows = rows or pull(HEADS, KEYS)
        reviews = [each if isinstance(each, Review) else Review(findings=each) for each in rounds]
        store_scripted(workspace, dataset_of(workspace, rows), {"tool": lambda key, at: reviews[at]}, history=history)
        mcr("judge", "--judge", "openai/j")
        return mcr("score", "--json", *flags).json["runs"][0]["whole_pr"]

    return score


def of(figures, *keys):
    return tuple(figures[key] for key in keys)


def test_a_problem_is_counted_once_however_it_is_reworded_and_only_new_is_a_comment(whole):
    figures = whole([finding("a leak"), finding("so slow")], [finding("is slow", "Open")], [finding("be slow", None)])
    assert of(figures, "caught", "precision", "early", "comments_per_pr", "repeats", "late") == (1, 0.5, 1, 3, 1, 0)


@pytest.mark.parametrize(("history", "expected"), [("people", (0, None)), ("own", (1, 1)), ("none", (1, 1))])
def test_an_echo_is_neither_a_catch_nor_a_fault(whole, history, expected):
    rows = pull(HEADS[:2], {0: [on(1, text="leak")], 1: [on(1, "Open", text="leak")]})
    figures = whole([], [finding("a leak")], rows=rows, history=history)
    assert of(figures, "caught", "precision") == expected
    assert figures["late"] == (history != "people")


def test_a_list_of_guesses_catches_one_defect_and_copies_of_a_hit_are_no_further_hits(workspace, mcr):
    dataset = dataset_of(workspace, [row(defects=[defect(number, name) for number, name in enumerate("abcd")])])
    judged(workspace, dataset, "guesses", {task(): ["a b c d"]})
    judged(workspace, dataset, "copies", {task(): ["a"] * 10})
    runs = by_name(mcr("score", "--json").json)
    assert of(runs["guesses"]["whole_pr"], "caught", "precision") == (0.25, 1)
    assert of(runs["copies"]["whole_pr"], "caught", "precision", "comments_per_pr") == (0.25, 0.1, 10)


def test_precision_leaves_out_the_disputed_and_what_no_person_could_confirm(whole):
    key = {"disputed": [defect(2, "doubt")], "known_false": [defect(3, "myth")]}
    rows = [row(1, 1, [defect(1, "leak")], key), row(1, 2, [defect(1, "leak", "Resolved")], reviewed=False)]
    figures = whole([finding("leak"), finding("doubt")], [finding("typo"), finding("myth")], rows=rows)
    assert of(figures, "precision", "comments_per_pr") == (0.5, 4)


def test_a_finding_on_a_control_is_a_false_alarm_that_lowers_whole_pr_precision_alone(workspace, mcr):
    dataset = dataset_of(workspace, [row(1, defects=[defect(1, "a")]), row(2, key={"control": True})])
    judged(workspace, dataset, "tool", {task(1): ["a"], task(2): ["b"]})
    [run] = mcr("score", "--json", "--rule", "micro").json["runs"]
    assert (run["precision"], *of(run["whole_pr"], "precision", "false_alarms")) == (1, 0.5, 1)


def test_a_problem_is_late_unless_it_points_at_its_rounds_own_change(whole):
    places = {"new": ("app.py", 11), "near": ("src/app.py", 9), "old": ("app.py", 2), "elsewhere": ("b.py", 11)}
    second = [finding(text, location=Location.at(*place)) for text, place in places.items()]
    assert whole([finding("first")], [*second, finding("nowhere")], [])["late"] == 3


@pytest.mark.parametrize(
    ("states", "expected"),
    [(("Open", "Resolved"), (1, 0, 0)), (("Resolved", "Open"), (0, 1, 1)), (("Resolved", "Resolved"), (1, 1, 0))],
)
def test_a_fix_is_noticed_in_its_own_round_alone(whole, states, expected):
    figures = whole([finding("a leak")], *([finding("the leak", state)] for state in states))
    assert of(figures, "fixes_noticed", "false_fixes", "stale") == expected


def test_a_defect_of_which_a_part_is_left_open_is_not_called_fixed(whole):
    partly = [finding("first leak", "Resolved"), finding("second leak", "Open")]
    assert of(whole([finding("a leak")], partly, partly), "fixes_noticed", "false_fixes") == (0, 0)


def test_a_failed_round_keeps_the_catches_and_takes_the_pull_request_out_of_the_counts(whole):
    figures = whole([finding("a leak")], Review(status="failed"), [])
    assert of(figures, "caught", "comments_per_pr", "fixes_noticed") == (1, None, 0)


def test_beta_weighs_the_f_score(whole):
    assert whole([finding("a leak"), finding("slow")], [], [], flags=("--beta", 2))["f1"] == pytest.approx(5 / 6)


def test_a_pull_request_with_an_unscored_round_is_left_out_whole(workspace, mcr):
    rows = [row(pr, round, [defect(round, f"flaw{round}")]) for pr in (1, 2) for round in (1, 2)]
    reviews = {task(1, 1): [finding("flaw1")], task(1, 2): [], task(2, 1): [finding("flaw1"), finding("noise")]}
    store_reviews(workspace, dataset_of(workspace, rows), "tool", reviews)
    mcr("judge", "--judge", "offline", status=3)
    [run] = mcr("score", "--json", status=3).json["runs"]
    assert of(run["whole_pr"], "caught", "precision", "comments_per_pr") == (0.5, 1, 1)


def test_an_audits_correction_holds_for_the_defect_in_every_round(workspace, whole, mcr):
    said, rows = finding("it drips"), pull(["ab", "xab"], {1: [on(2, text="leak")]})
    assert whole([said], [said], rows=rows)["caught"] == 0
    label = PairLabel(task_id=task(1, 2), finding=said, defect=rows[1].ground_truth.defects[0], same=True)
    Results(workspace, open_dataset(workspace, None)).save_pair_label(label)
    assert of(mcr("score", "--json").json["runs"][0]["whole_pr"], "caught", "early") == (1, 1)
