"""The rules that every part keeps, under generated faults and orders.

Rule 1 is in building/test_rounds.py, and rule 3 for candidate defects in building/test_voting.py.
"""

import json
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mcr.storage.workspace import Workspace
from tests.any_answer import any_answer
from tests.builders import dataset_of, defect, row
from tests.model_server import completion, error, prompt_of
from tests.sample import rejected
from tests.stories import reviewed_once

few = settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
REPLIES = {"ok": None, "down": error(500), "cut off": completion("{", "length")}
FAULT = st.sampled_from(list(REPLIES))


def four_tasks():
    workspace = Workspace(Path(tempfile.mkdtemp(dir=".")))
    dataset_of(workspace, [row(pr, defects=[defect(1, f"Flaw of change {pr}")]) for pr in range(4)])
    return f"--dir={workspace.root}"


@few
@given(faults=st.lists(st.tuples(FAULT, FAULT), min_size=4, max_size=4))
def test_rule_2_no_failure_of_a_server_or_judge_becomes_a_score(mcr, model_server, monkeypatch, faults):
    monkeypatch.setattr("mcr.models.sending.sender.BACKOFF.max", 0.005)

    def reply(body):
        pr = next(pr for pr in range(4) if f"change {pr}" in prompt_of(body).lower())
        return REPLIES[faults[pr][body["model"] == "judge"]] or any_answer(body)

    model_server(reply)
    where = four_tasks()
    mcr("review", where, "--model=openai/reviewer", status=None)
    mcr("judge", where, "--model=openai/judge", status=None)
    hits, failed = faults.count(("ok", "ok")), sum(reviewer == "cut off" for reviewer, _ in faults)
    unscored = 4 - hits - failed
    [run] = mcr("score", where, "--json", status=3 if unscored else 0).json["runs"]
    assert (run["tasks"], run["unscored"], run["failed"]) == (4, unscored, failed)
    assert run["recall"] == (hits / (hits + failed) if hits + failed else None)


@few
@given(kinds=st.lists(st.sampled_from(["kept", "unmerged", "bot", "docs", "broken"]), max_size=6))
def test_rule_3_every_pull_request_is_kept_or_rejected(mcr, kinds):
    folder = Path(tempfile.mkdtemp(dir="."))
    options = {"unmerged": {"merged": False}, "bot": {"by": "x[bot]"}, "docs": {"path": "a.md"}}
    for number, kind in enumerate(["kept", *kinds], 1):
        path = rejected(number, "A change", **options.get(kind, {})).save(folder / "saved")
        if kind == "broken":
            path.write_text(path.read_text()[:200])
    mcr("crawl", "--from", folder / "saved", "--dir", folder)
    funnel = mcr("filter", "--dir", folder, "--json").json
    listed = [json.loads(line)["pr"] for path in (folder / "filtered").rglob("*.jsonl") for line in path.open()]
    assert sorted(listed) == [f"made-up/fetcher#{number}" for number in range(1, len(kinds) + 2)]
    assert (funnel["kept"], sum(funnel["rejected"].values())) == (
        kinds.count("kept") + 1,
        len(kinds) - kinds.count("kept"),
    )


@few
@given(runs=st.lists(st.tuples(st.integers(1, 4), st.integers(0, 3), st.integers(1, 8)), min_size=1, max_size=3))
def test_rule_4_no_order_of_samples_pays_for_a_call_twice(mcr, model_server, runs):
    server, where = model_server(any_answer), four_tasks()
    for limit, seed, concurrency in [*runs, (4, 0, 1)]:
        flags = (where, f"--limit={limit}", f"--seed={seed}", f"--concurrency={concurrency}", "--model=openai/m")
        mcr("review", *flags)
        mcr("judge", *flags)
    assert list(Counter(server.prompts).values()) == [1] * 8


@few
@given(order=st.permutations([1, 2, 10]), concurrency=st.integers(1, 8))
def test_rule_5_the_order_of_arrival_does_not_change_a_dataset(mcr, model_server, order, concurrency):
    model_server(any_answer)

    def built(batches, concurrency):
        folder = Path(tempfile.mkdtemp(dir="."))
        for batch in batches:
            for number in batch:
                reviewed_once(number).save(folder / "saved")
            mcr("crawl", "--dir", folder, "--from", folder / "saved")
            mcr("filter", "--dir", folder)
            mcr("annotate", "--dir", folder, "--model=openai/m", f"--concurrency={concurrency}")
        return (folder / "dataset" / "py.jsonl").read_bytes()

    assert built([[number] for number in order], concurrency) == built([[1, 2, 10]], 1)


@few
@given(
    variants=st.lists(
        st.tuples(st.sampled_from("ab"), st.integers(0, 1), st.sampled_from("xy")), min_size=2, max_size=2
    )
)
def test_rule_6_manifests_differ_exactly_where_the_runs_do(mcr, model_server, variants):
    model_server(any_answer)
    manifests = []
    for model, temperature, instructions in variants:
        where = four_tasks()
        table = f'model = "openai/{model}"\nparams = {{temperature = {temperature}}}\ninstructions = "{instructions}"'
        Path("mcr.toml").write_text(f"[reviewers.mine]\n{table}")
        mcr("review", where, "--reviewer=mine")
        mcr("judge", where, "--judge=offline")
        manifests.append(mcr("score", where, "--json").json["manifest"])
        assert "offline" in mcr("score", where).stdout
    assert (manifests[0] == manifests[1]) == (variants[0] == variants[1])
