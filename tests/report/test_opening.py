"""The sentences that open the scores, and the text that commands print."""

import re

import pytest

from mcr.display.summary import plain, table
from mcr.display.terminal import as_text
from mcr.evaluation.runs.results import Identity, Results, Run
from mcr.evaluation.scoring.opening import opening
from mcr.evaluation.scoring.ranking import Ranking
from tests.builders import dataset_of, defect, row
from tests.report.conftest import one_story
from tests.scoring.judged import judged, task
from tests.scoring.tables import judged_on, table_of

HIGH, MIDDLE, LOW = [9, 8] * 15, [8, 9] * 14 + [8, 8], [1, 2] * 15


@pytest.mark.parametrize(
    ("caught", "said"),
    [
        ({"a": HIGH, "b": LOW}, "a is best, with caught 0.850, and its lead over b (0.150) is beyond noise."),
        ({"a": HIGH, "b": MIDDLE, "c": LOW}, "a is best, with caught 0.850, but its lead over b is within noise."),
        ({"a": HIGH, "b": HIGH}, "a shares first place with b, at caught 0.850."),
        ({"a": LOW, "floor": HIGH}, "a is the only reviewer ranked, with caught 0.150."),
        ({"a": LOW, "baseline:parrot": HIGH}, "; the parrot, which reads no code, does at least as well."),
        ({"a": HIGH[:3], "baseline:parrot": LOW}, "No reviewer is ranked; the notes say why. On its own tasks, a has"),
        ({"baseline:parrot": HIGH}, "Only baselines have run"),
        ({"a": [], "floor": LOW}, "No reviewer has a score yet"),
    ],
)
def test_it_says_who_is_best_and_claims_no_more_than_the_figures_allow(caught, said):
    assert said in opening(Ranking(table_of(caught, of=10)))


def test_every_account_opens_with_the_same_sentences(workspace, mcr):
    one_story(workspace)
    said = mcr("score", "--json").json["opening"]
    assert said == (
        "early is best, with whole-PR F1 0.667, but its lead over nagging is within noise. "
        "It caught 1 of 2 defects, for 1 comment on 2 pull requests. It costs $0.0400 a pull request."
    )
    assert mcr("score").stdout.startswith(plain(said))
    mcr("report", "--markdown")
    assert plain(said) in (workspace.root / "report.md").read_text()
    evaluated = mcr("evaluate", "--reviewer", "baseline:silent", "--judge", "offline").stdout
    assert evaluated.startswith("Only baselines have run")


def test_with_no_whole_pr_figures_the_pooled_one_that_ranks_is_shown(evaluated, mcr):
    text = mcr("score", status=3).stdout
    assert text.startswith("model is best, with pooled F1 0.727")
    assert re.search(r"Rank \| +Pooled F1 \|.*\n.*\n\| model +\| 1 \(1-2\) \| +0\.727 \|", text)


def test_the_leaderboard_has_the_parrot_and_marks_unlike_runs(workspace, mcr):
    dataset = dataset_of(workspace, [row(pr, defects=[defect(1, "a")]) for pr in range(4)])
    judged(workspace, dataset, "x", {task(pr): ["a"] for pr in range(4)})
    judged_on(workspace, dataset, "few", {}, limit=1)
    Results(workspace, dataset).save_run(Run(reviewer=Identity(name="loose", unsandboxed=True), history="own"))
    leaderboard = mcr("score", status=3).stdout.split("## ")[1]
    assert re.search(r"Reviewer +\| +Rank \| +Caught \| +Comments / PR \|", leaderboard)
    assert re.search(r"\| parrot \(estimated\) +\| +- \| +0\.000 \|", leaderboard)
    assert re.search(r"- Not ranked: few, loose.*\n(.*\n)*- Ran with no sandbox: loose", leaderboard)
    assert "- Saw its own reviews: loose" in leaderboard


@pytest.mark.parametrize("width", [80, 120])
def test_a_terminal_gets_every_figure_within_its_width(evaluated, mcr, monkeypatch, width):
    figures = re.findall(r"\d\.\d+", mcr("score", status=3).stdout)
    monkeypatch.setenv("COLUMNS", str(width))
    text = mcr("score", status=3).stdout
    assert max(map(len, text.splitlines())) <= width
    assert sorted(re.findall(r"\d\.\d+", text)) == sorted(figures)


def test_a_wide_table_goes_on_below_and_text_loses_its_escapes():
    markdown = table(["Name", *(f"Column{n}" for n in range(12))], [["a|<b>", *range(100, 112)]])
    lines = as_text(markdown, 80).splitlines()
    rows = [line.split() for line in lines if line.startswith("a|<b>")]
    assert max(map(len, lines)) <= 80 and len(rows) == 2
    assert [int(cell) for row in rows for cell in row[1:]] == list(range(100, 112))
