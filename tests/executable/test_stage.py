import json
from pathlib import Path

import pytest

from mcr.errors import McrError
from mcr.evaluation.oracles import load_oracle
from mcr.evaluation.oracles.tests.plan import Plan
from mcr.evaluation.oracles.tests.supplied import read_supplied
from mcr.evaluation.report.results import other_rankings
from mcr.evaluation.scoring.ranking import Ranking
from mcr.flows import api
from mcr.flows.demo.tests_oracle import run_example
from mcr.records.reviews import Review
from mcr.settings import Settings
from mcr.settings.loading import load_settings
from tests.builders import finding, store_reviews
from tests.conftest import write_approved
from tests.executable.shop import (
    GOOD_TEST,
    HUMAN,
    MEND,
    TASK,
    draft,
    fates,
    is_for_writer,
    mend_if_told,
    rates,
    when_told,
)
from tests.living.conftest import traces
from tests.model_server import prompt_of

MODELS = {"annotator": "openai/writer", "fixer": "openai/fixer"}
MENDS = when_told(dropped="sed -i /pop/d app.py")


def test_the_example_gives_every_measure_and_says_that_it_is_made_up(bubblewrap, workspace, mcr):
    summary = run_example(Settings(dir=workspace.root))
    shown = json.loads(summary.to_json())
    assert [(run["reviewer"], run["pass_rate"], run["comments_per_resolved"]) for run in shown["runs"]] == [
        ("example-thorough", 0.75, 2),
        ("example-terse", 0.5, 1),
    ]
    low, high = shown["runs"][0]["interval"]
    assert low < 0.3 and high > 0.95
    assert [run["by_kind"]["structural"]["rate"] for run in shown["runs"]] == [1, 0]
    assert [control["pass_rate"] for control in shown["controls"]] == [0, 1]
    assert (shown["union"]["count"], fates(summary)) == (4, {"kept": 4, "rejected": 1})
    assert "made up" in summary.markdown()
    assert list(other_rankings(Settings(), "human")) == ["addressed", "tests"]
    assert "Under each oracle" in Path(summary.report).read_text()
    assert run_example(Settings(dir=workspace.root)) == summary
    assert mcr("release", "example", "--json").json["oracles"] == ["addressed", "tests"]
    assert not traces(workspace.releases, [str(workspace.root)])


def test_the_whole_exchange_works_through_files(shop, tmp_path):
    def answer(body):
        if is_for_writer(body):
            return draft(GOOD_TEST if "was rejected" in prompt_of(body) else "assert False")
        return mend_if_told(body)

    shop.review("keen", "An item is dropped")
    requests, answers, asked = tmp_path / "requests", tmp_path / "answers", []
    answers.mkdir()
    while (summary := shop.evaluate(write_requests=requests, read_answers=answers, **MODELS)).exit_status:
        rows = [json.loads(line) for path in requests.iterdir() for line in path.read_text().splitlines()]
        lines = (json.dumps({"custom_id": row["custom_id"], "content": answer(row["body"])}) for row in rows)
        (answers / f"{len(asked)}.jsonl").write_text("\n".join(lines))
        asked.append(len(rows))
        assert len(asked) <= 3
    assert asked == [1, 1, 3]
    assert rates(summary) == {"keen": 1, "control:no-findings": 0, "control:human-comments": 1}


def test_a_dry_run_counts_the_calls_and_runs_nothing(shop, model_server):
    server = model_server(lambda body: draft(GOOD_TEST) if is_for_writer(body) else mend_if_told(body))
    shop.review("keen", "An item is dropped")
    before = shop.evaluate(dry_run=True, tokenizer="bytes", **MODELS)
    assert (before.exit_status, server.count) == (0, 0)
    assert not (shop.workspace.root / "environments").exists()
    shop.evaluate(**MODELS)
    assert before.remaining.calls == server.count == 4
    assert shop.evaluate(dry_run=True, tokenizer="bytes", **MODELS).remaining.calls == 0


def test_failed_unscored_and_resolved_findings(shop):
    for name, review in {
        "failed": Review(status="failed"),
        "unscored": Review(status="unscored"),
        "tracker": [finding("An item was dropped", "Resolved"), finding("None is dropped", "NotPresent")],
    }.items():
        store_reviews(shop.workspace, shop.dataset, name, {TASK: review})
    summary = shop.evaluate(fixer=MENDS)
    assert {run.reviewer: (run.pass_rate, run.failed, run.unscored, run.comments) for run in summary.runs} == {
        "failed": (0, 1, 0, 0),
        "unscored": (None, 0, 1, 0),
        "tracker": (0, 0, 0, 0),
    }
    assert summary.exit_status == 3


def test_standings_are_never_stale_or_moved_by_a_partial_run(shop):
    def standing():
        table = load_oracle("tests").outcomes(shop.settings())
        ranked = [sample for sample in Ranking(table).ranked if not sample.run.is_control] if table else []
        return {sample.name: (share.rate, share.of) for sample in ranked for share in [sample.share(table.headline)]}

    shop.publish([*shop.rounds(1), *shop.rounds(2)])
    tests = shop.supply(GOOD_TEST).rename("both.jsonl")
    tests.write_text(f"{tests.read_text()}\n{tests.read_text().replace('shop-1', 'shop-2')}")
    shop.review("partial", "An item is dropped")
    both = {TASK: [finding("An item is dropped")], "acme__shop-2_round1": []}
    store_reviews(shop.workspace, shop.dataset, "whole", both)
    assert standing() == {}
    assert rates(shop.evaluate(fixer=MENDS, tests=tests, reviewer="whole"))["whole"] == 0.5
    assert standing() == {"whole": (0.5, 2)}  # the partial run is listed apart
    shop.review("partial", "Something else")
    assert standing() == {"whole": (0.5, 2)}
    store_reviews(shop.workspace, shop.dataset, "baseline:silent", dict.fromkeys(both, ()))
    assert standing() == {"whole": (0.5, 2)}  # a floor is not ranked


def test_kept_tests_can_be_supplied_again(shop, model_server):
    model_server(lambda body: draft(GOOD_TEST, "structural"))
    written = shop.evaluate(annotator="openai/writer", fixer=MENDS)
    supplied = shop.evaluate(tests=f"{written.folder}/tests.jsonl", fixer=MENDS)
    assert supplied.controls == written.controls
    assert supplied.controls[1].by_kind["structural"].count == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"fixer": None}, "give --fixer"),
        ({"fixer": "offline"}, "unknown fixer 'offline'"),
        ({"fixer": "command:no-such-agent"}, "cannot start no-such-agent"),
        ({"annotator": "offline"}, "`offline` cannot"),
        ({"local_repo": ()}, "--clone or --local-repo"),
    ],
)
def test_what_is_missing_is_named_before_any_work(shop, given, message):
    with pytest.raises(McrError, match=message):
        Plan.of(shop.settings(**given))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task_id": "acme__shop-1_round11"}, f"did you mean '{TASK}'"),
        ({"task_id": "acme__shop-1_round2"}, "in which its defect is New"),
        ({"path": "../outside.py"}, "not a path inside the repository"),
        ({"code": None}, "either `code` or `file`"),
        ({"code": None, "file": "gone.py"}, "there is no file"),
        ({"knid": "structural"}, "did you mean 'kind'"),
        ({"format_version": 99}, "newer mcr"),
    ],
)
def test_a_bad_supplied_test_names_its_line(shop, tmp_path, change, message):
    good = {"task_id": TASK, "defect_id": "DEFECT-1", "code": "pass"}
    (path := tmp_path / "mine.jsonl").write_text(f"{json.dumps(good)}\n{json.dumps(good | change)}\n")
    with pytest.raises(McrError, match=f"mine.jsonl:2: .*{message}"):
        read_supplied(path, shop.dataset)


def test_supplied_tests_as_windows_saves_them(shop, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "a.py").write_bytes(b"\xef\xbb\xbfpass\r\n")
    line = json.dumps({"task_id": TASK, "defect_id": "DEFECT-1", "kind": "Behavioral", "file": "mine\\a.py"})
    (path := tmp_path / "mine.jsonl").write_text(f"\r\n{line}\r\n\r\n{line}\r\n", encoding="utf-8-sig")
    [[test]] = read_supplied(path, shop.dataset).values()
    assert (test.kind, test.code) == ("behavioural", "pass\n")


def test_settings_take_any_case_and_name_a_bad_line(tmp_path):
    write_approved('oracle = "Tests"\n[environments."a/b"]\nTest = "make {test}"\n')
    settings = load_settings()
    assert (settings.oracle, settings.environments["a/b"].test) == ("tests", "make {test}")
    with pytest.raises(McrError, match="did you mean 'human'"):
        load_settings(oracle="humam")
    (tmp_path / "mcr.toml").write_text('[environments."a/b"]\ntest = "make"\nsetpu = "x"\n')
    with pytest.raises(McrError, match=r"mcr.toml:3: .*did you mean 'setup'"):
        load_settings()


def test_a_release_holds_the_outcomes_and_a_removal_takes_one_pull_requests_work(shop, model_server, mcr):
    def reply(body):
        mark = "zebra2x" * ("zebra2x" in prompt_of(body))
        if is_for_writer(body):
            return draft(f"{GOOD_TEST}# {mark}")
        return {"edits": [MEND | {"new": f"    # {mark}\n"}] if "dropped" in prompt_of(body) else []}

    server = model_server(reply)
    other = [
        type(each).model_validate_json(each.to_json().replace(HUMAN, f"{HUMAN} zebra2x")) for each in shop.rounds(2)
    ]
    shop.publish(shop.rounds() + other)
    said = {TASK: [finding("An item is dropped")], other[0].task_id: [finding("An item is dropped, zebra2x")]}
    store_reviews(shop.workspace, shop.dataset, "keen", said)
    before, paid = rates(shop.evaluate(**MODELS)), server.count
    assert mcr("release", "tested", "--json").json["oracles"] == ["tests"]
    defects = api.tables(oracle="tests").defects
    assert list(zip(defects.title, defects.outcome, strict=True)) == [("The total leaves out an item", "passed")] * 2
    assert traces(shop.workspace.root / "oracles", ["zebra2x"])
    for tests in (2, 1):
        mcr("verify", "--output=out")
        [run] = json.loads(Path("out/oracle_scores.json").read_text())["tests"]["runs"]
        assert (run["pass_rate"], run["tests"]) == (1, tests)
        mcr("remove", "acme/shop#2", "--yes")
    assert not traces(shop.workspace.root, ["zebra2x", "acme__shop-2_", "acme/shop#2"])
    assert (rates(shop.evaluate(**MODELS)), server.count) == (before, paid)
