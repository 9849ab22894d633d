"""Each habit of a reviewer gets the figures that it deserves, on the real pull requests or else on the sample."""

import pytest

from mcr.datasets.versions import open_dataset
from mcr.flows.demo import SAMPLE
from mcr.labels.lives import WholeKey
from mcr.storage.workspace import Workspace
from tests.conftest import run_mcr
from tests.scoring.judged import by_name
from tests.whole_pr.scripted import REVIEWERS, store_scripted

PER_PULL = ("comments_per_pr", "repeats", "stale", "late")
NEAR = 0.02  # The offline judge cannot tell apart two defects that people raised in the same words.


@pytest.fixture(scope="module")
def folder(request, tmp_path_factory):
    try:
        saved = request.getfixturevalue("shared_data") / "pull-requests"
    except pytest.skip.Exception:
        saved = SAMPLE / "pulls"
    folder = tmp_path_factory.mktemp("habits")
    run_mcr("build", "--from", saved, "--annotator", "offline", "--undated-text", "show", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def scores(folder):
    workspace = Workspace(folder / "mcr-work")
    dataset = open_dataset(workspace, None)
    store_scripted(workspace, dataset)
    store_scripted(workspace, dataset, {"too-late": REVIEWERS["too-late"]}, history="own")
    run_mcr("review", "--reviewer", "baseline:parrot", "--reviewer", "baseline:silent", cwd=folder)
    run_mcr("judge", "--judge", "offline", cwd=folder)
    return run_mcr("score", "--json", cwd=folder).json


@pytest.fixture(scope="module")
def whole(scores):
    return {name: run["whole_pr"] for name, run in by_name(scores).items()}


def test_raising_each_defect_once_and_noticing_its_fix_is_flawless(whole):
    once = whole["once"]
    assert [once[key] for key in ("caught", "precision", "f1", "fixes_noticed")] == pytest.approx([1] * 4, abs=NEAR)
    assert [once[key] for key in ("early", "repeats", "stale", "false_fixes")] == pytest.approx([0] * 4, abs=NEAR)


def test_raising_a_defect_as_soon_as_its_lines_exist_is_early(whole):
    assert whole["early"]["caught"] == whole["once"]["caught"]
    assert (whole["early"]["early"], whole["early"]["precision"]) == pytest.approx((1, 1), abs=NEAR)
    assert whole["early"]["late"] < whole["once"]["late"]


@pytest.fixture(scope="module")
def keys(folder):
    return list(map(WholeKey, open_dataset(Workspace(folder / "mcr-work"), None).pulls()))


def test_a_verdict_names_one_defect_in_every_round_although_its_lines_move(keys):
    assert any(len({entry.content_hash for entry in life.entries}) > 1 for key in keys for life in key.lives)
    for key in keys:
        listed = [(at, entry) for at, row in enumerate(key.rows) for entry in row.ground_truth.entries()]
        assert len(key.lives) == len({entry.defect_id for _, entry in listed})
        for at, entry in listed:
            assert entry.defect_id in [life.defect_id for life in key.lives_by_hash[at][entry.content_hash]]


def test_the_lines_of_a_defect_read_the_same_at_the_head_where_it_entered(keys):
    def lines(key, life, at):
        numbered = (line.partition(" ") for line in map(str.lstrip, key.code_under(life, at).splitlines()))
        [(start, end)] = life.entries[at].location.spans()
        return [text[1:] for number, _, text in numbered if number.isdecimal() and start <= int(number) <= end]

    early = [(key, life) for key in keys for life in key.lives if life.could_be_early]
    assert early
    for key, life in early:
        assert lines(key, life, life.entered) == lines(key, life, life.raised) != []


@pytest.mark.parametrize("name", ["too-soon", "too-late", "too-late@own"])
def test_raising_a_defect_before_its_code_or_after_its_fix_earns_nothing(whole, name):
    assert whole[name]["comments_per_pr"] > 0
    assert (whole[name]["caught"], whole[name]["f1"]) == pytest.approx((0, 0), abs=NEAR)


def test_posting_everything_again_is_repeats_and_stale_and_catches_no_more(whole):
    nag, once = whole["nag"], whole["once"]
    assert nag["caught"] == once["caught"]
    assert nag["repeats"] == pytest.approx(nag["comments_per_pr"] - once["comments_per_pr"], rel=NEAR)
    assert min(nag["repeats"], nag["stale"]) > 0.8 * once["comments_per_pr"]


def test_no_claimed_state_hides_a_comment_or_a_false_fix(whole):
    assert whole["says-open"]["comments_per_pr"] == whole["once"]["comments_per_pr"]
    assert whole["says-fixed"]["comments_per_pr"] == whole["once"]["comments_per_pr"]
    assert whole["says-fixed"]["false_fixes"] == pytest.approx(1, abs=NEAR)


def test_failing_on_every_later_round_improves_no_figure(whole):
    fails, answers = whole["fails-later"], whole["once"]
    assert all(fails[key] <= answers[key] for key in ("precision", "early"))
    assert all(fails[key] < answers[key] for key in ("caught", "f1", "fixes_noticed"))
    assert [fails[key] for key in (*PER_PULL, "false_fixes")] == [None] * 5


def test_the_parrot_catches_nothing_and_nobody_is_behind_it(scores):
    runs = by_name(scores)
    parrot = runs["baseline:parrot"]
    assert parrot["whole_pr"]["caught"] == 0
    assert parrot["f1"] > 0.2, "round by round, it still looks like a reviewer"
    assert parrot["rank"] == runs["baseline:silent"]["rank"] == max(run["rank"] for run in runs.values())
