"""The public tables add up to the scores, and are the same as DataFrames, CSV and Parquet."""

import re
import shutil

import pandas as pd
import pytest

import mcr as api
from mcr.flows.demo import SAMPLE
from tests.conftest import ROOT

SHEETS = ("runs", "slices", "tasks", "findings", "defects", "outcomes")
DAY = "2026-03-06"


def rated(task):
    title = "Catching Exception swallows programming errors"
    findings = [api.Finding(title=title, rule="E722", severity="high", confidence=0.75)]
    return findings if "+        except Exception" in task.whole_diff else []


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    settings = api.Settings(dir=tmp_path_factory.mktemp("tables"), judge="offline")
    api.build(dir=settings.dir, from_=SAMPLE / "pulls", annotator="offline", undated_text="show")
    careful = f"file:{SAMPLE / 'responses' / 'careful.jsonl'}"
    api.evaluate(settings, [rated, "careful"], reviewers={"careful": {"model": careful}})
    return settings


@pytest.fixture(scope="module")
def tables(settings):
    return api.tables(settings)


def test_the_rows_add_up_to_the_scores(settings, tables):
    for run in api.score(settings).runs:
        tasks, findings, defects = (
            frame[frame.reviewer == run.reviewer] for frame in (tables.tasks, tables.findings, tables.defects)
        )
        assert (len(tasks), tasks.tp.sum(), len(findings)) == (run.tasks, run.tp, run.noise.findings)
        assert defects.outcome.value_counts().to_dict() == {"found": run.tp, "missed": run.fn}
        assert (defects.whole_pr_outcome == "missed").sum() == run.whole_pr.fn
        assert defects.whole_pr_outcome.count() == run.whole_pr.tp + run.whole_pr.fn
        assert set(findings.paired_title.dropna()) == set(defects.title[defects.outcome == "found"])
    mine = tables.findings.query("reviewer == 'rated'").iloc[0]
    assert (mine.finding_rule, mine.severity, mine.confidence) == ("E722", "high", 0.75)


def test_each_row_has_its_repository_date_and_split(settings, tables):
    held_out = {row.task_id for row in api.read_dataset(settings, split="held-out")}
    assert held_out and set(tables.tasks.query("split == 'held-out'").task_id) == held_out
    by_date = api.tables(settings, split_by="date", split_date=DAY).defects
    assert list(by_date.split == "held-out") == list(by_date.date >= DAY) and by_date.split.nunique() == 2
    assert by_date.repo.str.startswith("made-up/").all()


def test_csv_and_parquet_hold_the_same(settings, tables, mcr):
    mcr("report", "--dir", settings.dir, "--csv", "--parquet", "--output", "out/r.html")
    for name in SHEETS:
        frame, path = getattr(tables, name), f"out/r-{name}".replace("-runs", "")
        for stored in (pd.read_parquet(f"{path}.parquet"), pd.read_csv(f"{path}.csv", dtype=str)):
            assert len(stored) and list(stored) == list(frame)
            if "counted" in frame and frame.counted.dtype == bool:
                stored["counted"] = stored.counted.astype(str) == "True"
            pd.testing.assert_frame_equal(stored.astype(frame.dtypes).replace("", None), frame.replace("", None))


def test_every_column_is_documented(tables):
    page = (ROOT / "docs" / "tables.md").read_text()
    sections = {part.partition("\n")[0].strip("`"): part for part in page.split("\n## ")}
    for name in SHEETS:
        documented = set(re.findall(r"`(\w+)`", sections[name] + sections["Shared columns"]))
        assert set(getattr(tables, name)) - documented == set(), name


def test_the_papers_tables_hold_the_scores(settings, tables):
    run = next(run for run in api.score(settings).runs if run.reviewer == "careful")
    assert tables.by_language.loc["careful", ("overall", "F1")] == run.f1
    assert tables.by_language.loc["careful", ("py", "Recall")] == run.slices.language["py"].recall
    assert list(tables.by_round) == [*run.slices.round, "overall"]
    assert tables.by_round.loc["careful", "2"] == run.slices.round["2"].f1
    assert list(tables.by_category.loc["careful"]) == [part.rate for part in run.slices.category.values()]
    assert list(tables.by_severity.loc["careful"]) == [part.rate for part in run.slices.severity.values()]
    assert tables.state_accuracy.loc["careful", "overall"] == run.state_accuracy
    for name in ("by_language", "by_round", "by_category", "by_severity", "state_accuracy"):
        assert "both splits, 2026-03-03 to 2026-03-08, offline" in getattr(tables, name).to_latex(escape=True)


def test_the_tables_of_one_task_hold_only_its_rows(settings, tables):
    task_id = tables.defects.query("round == 2").task_id.iloc[0]
    one = api.tables(settings, task=task_id)
    assert set(one.tasks.task_id) == set(one.findings.task_id) == set(one.defects.task_id) == {task_id}


def test_a_selection_with_nothing_in_it_keeps_the_columns(settings, tables):
    empty = api.tables(settings, split="held-out", split_by="date", split_date="2030-01-01")
    assert empty.defects.empty and empty.defects.dtypes.equals(tables.defects.dtypes)
    assert empty.by_round.isna().all().all() and empty.by_severity.empty


@pytest.mark.parametrize("rule", ["whole-pr", "mcr-bench"])
def test_a_cut_off_gives_the_scores_of_the_two_sides(settings, rule):
    cut_off = api.score(settings, rule=rule, cut_off=DAY).cut_off
    before, after = (
        api.score(settings, "careful", rule=rule, split=split, split_by="date", split_date=DAY)
        for split in ("dev", "held-out")
    )
    sides = cut_off.runs["careful"]
    assert (sides.before.rate, sides.after.rate) == (before.runs[0].ranked_on, after.runs[0].ranked_on)
    assert sides.difference == pytest.approx(sides.after.rate - sides.before.rate)
    assert (cut_off.prs_before, cut_off.prs_after) == (3, 3) and str(after.covers.first_date) == DAY


def test_every_output_names_its_split_and_dates(settings, mcr, tmp_path):
    flags = ["--dir", settings.dir, "--split=held-out", "--split-by=date", f"--split-date={DAY}"]
    commands = [
        ["prompts"],
        ["review", "--reviewer=baseline:silent"],
        ["judge"],
        ["score"],
        ["compare", "rated", "careful"],
    ]
    texts = [mcr(*command, *flags).stdout for command in commands]
    mcr("report", "--markdown", "--csv", f"--cut-off={DAY}", "--output=out/r.html", *flags)
    texts += [path.read_text() for path in (tmp_path / "out").iterdir()]
    assert len(texts) == 13 and all("held-out" in text and f"{DAY} to 2026-03-08" in text for text in texts)
    assert f"before and after {DAY}" in (tmp_path / "out" / "r.html").read_text()


def test_another_oracle_has_its_own_tasks_and_findings(settings, tmp_path):
    def fixed_first(task):
        place = api.Location(file=re.findall(r"\+\+\+ b/(\S+)", task.whole_diff)[0], lines="1-500")
        return [api.Finding(title="Gone", state=api.State.RESOLVED), api.Finding(title="Here", location=place)]

    own = settings.replace(dir=shutil.copytree(settings.dir, tmp_path / "copy"))
    [run] = (run for run in api.evaluate(own, fixed_first, oracle="addressed").runs if run.reviewer == "fixed_first")
    tables = api.tables(own, "fixed_first", oracle="addressed")
    tasks = tables.tasks.query("reviewer == 'fixed_first'")
    assert (len(tasks), tasks.addressed.sum()) == (run.tasks, run.addressed)
    assert (set(tables.findings.title), len(tables.findings)) == ({"Here"}, run.findings)
    assert (tables.findings.outcome == "addressed").sum() == run.addressed > 0
    assert tables.defects.empty
