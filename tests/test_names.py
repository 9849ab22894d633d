"""A name or flag that is not understood, or has no effect, is an error that names the right one."""

import re
import shlex
from pathlib import Path

import pytest

import mcr as api
from tests.stories import reviewed_once


@pytest.mark.parametrize(
    ("make", "advice"),
    [
        (lambda: api.Finding(title="t", file="a.py"), r"location=Location\(file=\.\.\.\)"),
        (lambda: api.Finding(line=3), r"location=Location\(lines=\.\.\.\)"),
        (lambda: api.Finding(location={"path": "a.py"}), "Location has no field 'path'; choose from: file, lines"),
        (lambda: api.Finding().replace(titel="t"), "did you mean title"),
        (lambda: api.Location(file="a.py", line=3), "did you mean lines"),
        (lambda: api.Defect(defect_id="d", state="New", severty="high"), "did you mean severity"),
        (lambda: api.Task(task_id="t", title="t"), "did you mean pr_title"),
        (lambda: api.load_settings().replace(limt=2), "did you mean 'limit'"),
        (lambda: api.load_settings().replace(limit=-2), "limit: .*greater than 0"),
        (lambda: api.load_settings(limt=2), "did you mean 'limit'"),
        (lambda: api.load_settings(split="dev", split_date="2026-01-01"), "without --split-by date"),
    ],
)
def test_a_program_is_told_the_right_name(make, advice):
    with pytest.raises(api.McrError, match=advice):
        make()


def test_a_stored_record_may_have_further_keys():
    task = api.Task.model_validate_json('{"task_id": "t", "theirs": 1, "code_diff": {"theirs": 2}}')
    assert task.replace(round=2).to_json() == '{"task_id":"t","round":2,"code_diff":{"theirs":2},"theirs":1}'
    assert api.Finding.model_validate({"title": "t", "confidence": 1}).title == "t"


def test_replaced_settings_are_read_as_flags_are():
    settings = api.load_settings(limit=2).replace(reviewer="baseline:parrot", language="Python", dir="work")
    assert (settings.reviewer, settings.language, settings.dir) == (("baseline:parrot",), ("py",), Path("work"))
    assert settings.limit == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score --split dev --split-date 2026-01-01", "--split-date has no effect without --split-by date"),
        ("score --split dev --split-by pr --split-date 2026-01-01", "without --split-by date"),
        ("score --split-by repo", "--split-by has no effect without --split"),
        ("export mcr-bench out --seed 3", "--seed has no effect without --limit"),
        ("score --seed 3", "--seed has no effect without --limit"),
        ("crawl --repo a/b --top-n 3", "--top-n has no effect"),
        ("crawl --from saved --no-require-merged", "give it to `mcr filter`"),
        ("crawl --from one --from two", "--from takes one value"),
        ("filter --local-repo .", "without --drop-blamed"),
        ("annotate --annotator offline --write-requests out", "unless a model has a role"),
        ("annotate --annotator offline --model-name m", "give one of the two"),
        ("review --reviewer baseline:parrot --context", "unless a reviewer is a model"),
        ("review --reviewer openai/m --pass-env HOME", "without a command:CMD reviewer"),
        ("review --reviewer baseline:parrot --dask nonsense", "--dask: .*`local`"),
        ("evaluate --reviewer baseline:parrot --fixer openai/m", "--fixer has no effect without --oracle tests"),
        ("evaluate --repeats 2", "without --reviewer"),
        ("audit --status --limit 2", "--limit has no effect with --status"),
        ("check rows.jsonl --dataset built", "give one of the two"),
        ("score --dataset ''", "--dataset is empty"),
    ],
)
def test_a_flag_with_no_effect_is_refused_before_any_work(mcr, line, message):
    assert re.search(message, mcr(*shlex.split(line), status=2).stderr)
    assert not Path("mcr-work").exists()


def test_a_settings_file_may_hold_what_only_other_commands_use(mcr):
    reviewed_once().save(Path("saved"))
    Path("mcr.toml").write_text("top_n = 3\nmax_lines = 50\nrepeats = 2\n")
    assert mcr("crawl", "--from", "saved", "--json").json["pull_requests"] == 1


def test_a_built_in_name_may_be_typed_in_any_case(mcr):
    reviewed_once().save(Path("saved"))
    mcr("build", "--from", "saved", "--annotator", "Offline")
    scored = mcr("evaluate", "--reviewer", "Baseline:Answer-Key", "--judge", "OFFLINE", "--json").json
    assert [(run["reviewer"], run["f1"]) for run in scored["runs"]] == [("baseline:answer-key", 1)]
    mcr("score", "--judge", "Offline")
    assert api.load_settings(annotator=" Offline").annotator == "offline"
    assert api.load_settings(judge="Anthropic/Name").judge == ("anthropic/Name",)
