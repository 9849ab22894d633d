import re

import pytest

from mcr.datasets.versions import open_dataset
from mcr.labels.corrections.corrections import apply_corrections
from mcr.labels.corrections.decisions import Decision, Decisions
from mcr.labels.corrections.pool import Pool
from mcr.records.tasks import CodeDiff, Location
from tests.builders import dataset_of, defect, finding, row, store_reviews
from tests.model_server import error, prompt_of

PR, FIRST, SECOND = "acme/shop#1", "acme__shop-1_round1", "acme__shop-1_round2"
HERE = {"location": Location(file="app.py", lines="2")}
MODELS = ("--annotator", "openai/validator", "--judge", "openai/judge")


def blocks(prompt, letter):
    """Each numbered block's topic, which these tests write as #topic."""
    found = re.findall(rf'<untrusted name="{letter}(\d+)">(.*?)</untrusted>', prompt, re.DOTALL)
    return {int(number): re.search(r"#(\w+)", text)[1] for number, text in found}


def model(body):
    prompt = prompt_of(body)
    findings = blocks(prompt, "F")
    if body["model"] == "judge":
        pairs = [(d, f) for d, topic in blocks(prompt, "D").items() for f in findings if findings[f] == topic]
        matches = [{"defect": d, "finding": f, "reason": "same", "confidence": "high"} for d, f in pairs]
        return {"matches": matches, "repeats": []}
    if findings:
        known = {topic: number for number, topic in blocks(prompt, "K").items()}
        return {
            "groups": [
                {
                    "findings": [number for number in findings if findings[number] == topic],
                    "known": known.get(topic),
                    "title": f"Restated #{topic}",
                    "description": "In neutral words.",
                }
                for topic in sorted(set(findings.values()))
            ]
        }
    return {"claims": [validity(number, topic) for number, topic in blocks(prompt, "C").items()]}


def validity(number, topic):
    return {
        "claim": number,
        "reason": "why",
        "verdict": {"taste": "taste", "wrong": "not_real", "unseen": "cannot_tell"}.get(topic, "real"),
        "fixed_in_round": 2 if topic == "empty" else None,
        "taxonomy": "F.4",
        "severity": "major",
    }


def annotated():
    key = {"disputed": (defect(8, "#disputed"),), "known_false": (defect(9, "#false"),)}
    return [
        row(1, 1, [defect(1, "#mutates")], key),
        row(1, 2, [defect(1, "#mutates", "Resolved"), defect(2, "#late")]),
        row(2, 1, key={"control": True}),
    ]


@pytest.fixture
def reviewed(workspace):
    dataset = dataset_of(workspace, annotated())
    alpha = ["#mutates", "ALPHA says #empty crashes", "#overflow", "#taste", "#disputed", "#false", "#late", "#unseen"]
    alpha = {FIRST: [finding(text, **HERE) for text in alpha], SECOND: [finding("#gone", "Resolved")]}
    beta = {
        FIRST: [finding("#empty list", **HERE), finding("#wrong")],
        SECOND: [],
        "acme__shop-2_round1": [finding("#control")],
    }
    store_reviews(workspace, dataset, "alpha", alpha | {"acme__shop-2_round1": []})
    store_reviews(workspace, dataset, "beta", beta)
    store_reviews(workspace, dataset, "baseline:parrot", {each.task_id: [finding("#parrot")] for each in annotated()})
    return dataset


@pytest.fixture
def server(reviewed, model_server, mcr):
    started = model_server(model)
    mcr("judge", "--judge", "openai/judge")
    started.requests.clear()
    return started


def pooled(workspace):
    """By topic: its entry in each task."""
    found = {}
    for each in open_dataset(workspace).rows():
        for entry in each.ground_truth.defects:
            if entry.source == "pool":
                found.setdefault(re.search(r"#(\w+)", entry.title)[1], []).append(entry)
    return found


def test_real_findings_join_a_new_version_with_their_provenance(workspace, server, mcr):
    grown = mcr("grow", *MODELS, "--json").json
    assert (grown["grown_from"], grown["dataset"], grown["awaiting_audit"]) == ("built@1", "built@2", 1)
    assert grown["findings"] == {"matched": 3, "new": 8, "claim no defect": 1}
    assert grown["problems"] == {"accepted": 3, "rejected": 1, "taste": 1, "known": 1, "queued": 1}
    found = pooled(workspace)
    assert {topic: [entry.state for entry in entries] for topic, entries in found.items()} == {
        "empty": ["New", "Resolved"],
        "overflow": ["New", "Open"],
        "control": ["New"],
    }
    empty = found["empty"][0]
    assert (empty.contributors, empty.validator, empty.severity) == (("alpha", "beta"), "openai/validator", "Major")
    assert not any(each.ground_truth.control for each in open_dataset(workspace).rows())
    assert mcr("check", "--json").json["errors"] == 0


def test_the_validator_is_blind_to_the_source(server, mcr):
    mcr("grow", *MODELS)
    validations = [prompt for prompt in server.prompts if 'name="C1"' in prompt]
    assert sorted(len(blocks(prompt, "C")) for prompt in validations) == [1, 5]
    assert not re.search("alpha|beta", " ".join(validations), re.IGNORECASE)
    assert not re.search("alpha|beta|#parrot", " ".join(server.prompts))


def test_rescoring_pays_for_new_pairs_only_and_the_old_scores_stay(server, mcr):
    def counts(*flags):
        runs = mcr("score", "--rule", "micro", "--json", *flags).json["runs"]
        return {run["reviewer"]: (run["tp"], run["fn"]) for run in runs if run["reviewer"] in ("alpha", "beta")}

    before = counts()
    mcr("grow", *MODELS)
    server.requests.clear()
    mcr("judge", "--judge", "openai/judge")
    assert {topic for prompt in server.prompts for topic in blocks(prompt, "D").values()} == {
        "empty",
        "overflow",
        "control",
    }
    assert before == counts("--dataset", "built@1") == {"alpha": (1, 2), "beta": (0, 3)}
    assert counts() == {"alpha": (3, 5), "beta": (2, 6)}
    assert counts("--without-own") == {"alpha": (2, 4), "beta": (1, 6)}


def test_matters_of_taste_join_when_asked_for_with_no_further_call(workspace, server, mcr):
    assert "--count-taste" in mcr("grow", *MODELS).stdout
    server.requests.clear()
    assert mcr("grow", *MODELS, "--count-taste", "--json").json["dataset"] == "built@3"
    assert (set(pooled(workspace)), server.requests) == ({"empty", "overflow", "control", "taste"}, [])


def test_growing_again_costs_nothing_and_makes_no_version(server, mcr):
    mcr("grow", *MODELS)
    server.requests.clear()
    again = mcr("grow", *MODELS, "--json").json
    assert (again["dataset"], again["grown_from"], server.requests) == ("built@2", None, [])


def test_what_one_validator_could_not_tell_goes_to_another(server, mcr):
    mcr("grow", *MODELS)
    server.requests.clear()
    mcr("grow", "--annotator", "openai/other", "--judge", "openai/judge")
    assert [blocks(prompt, "C") for prompt in server.prompts] == [{1: "unseen"}]


def test_pooled_defects_survive_a_refresh_and_a_person_can_overrule_them(workspace, server, mcr):
    mcr("grow", *MODELS)
    refreshed = dataset_of(workspace, apply_corrections(workspace, "built", annotated()))
    assert refreshed.label == "built@2"
    subject = pooled(workspace)["overflow"][0].defect_id
    Decisions(workspace, "built").save(Decision(pr=PR, subject=subject, labeller="one", outcome="reject"))
    mcr("audit", "--publish")
    assert set(pooled(workspace)) == {"empty", "control"}


@pytest.mark.parametrize(
    "bad_reply",
    [
        error(400),
        "GRID: C",
        {"claims": [validity(number, "any") | {"fixed_in_round": 1} for number in range(1, 6)]},
        {"claims": [validity(1, "any")]},
        {"groups": [{"findings": [1], "known": 99, "title": "x", "description": ""}]},
    ],
)
@pytest.mark.parametrize("step", ['name="C1"', 'name="F1"'])
def test_a_failed_call_accepts_nothing_and_the_next_run_finishes(workspace, server, mcr, bad_reply, step):
    server.reply = lambda body: bad_reply if step in prompt_of(body) and "#empty" in prompt_of(body) else model(body)
    assert sum(mcr("grow", *MODELS, "--json", status=3).json["errors"].values()) == 1
    assert "empty" not in pooled(workspace)
    server.reply = model
    mcr("grow", *MODELS)
    assert set(pooled(workspace)) == {"empty", "overflow", "control"}


def test_a_dry_run_estimates_and_stores_nothing(workspace, server, mcr):
    assert mcr("grow", *MODELS, "--dry-run", "--json").json["spend"]["remaining"]["calls"] == 2 + 2
    assert (server.requests, Pool(workspace, "built").tally(), open_dataset(workspace).label) == ([], {}, "built@1")


def test_offline_merges_and_queues_but_accepts_nothing(workspace, mcr):
    dataset = dataset_of(workspace, [row(1, 1, [defect(1, "The docstring is missing")])])
    store_reviews(workspace, dataset, "alpha", {FIRST: [finding("pop raises IndexError on an empty list", **HERE)]})
    findings = [finding("On an empty list pop raises an IndexError", **HERE), finding("Floats lose precision", **HERE)]
    store_reviews(workspace, dataset, "beta", {FIRST: findings})
    assert "mcr judge" in mcr("grow", "--model", "offline", status=2).stderr
    mcr("judge", "--judge", "offline")
    assert "cannot tell whether a defect is real" in mcr("grow", "--model", "offline").stdout
    entries = Pool(workspace, "built").of(PR)
    assert sorted((entry.status, entry.track.first.contributors) for entry in entries) == [
        ("queued", ("alpha", "beta")),
        ("queued", ("beta",)),
    ]
    assert open_dataset(workspace).label == "built@1"


def test_findings_that_are_not_judged_are_not_pooled(workspace, reviewed, server, mcr):
    store_reviews(workspace, reviewed, "gamma", {FIRST: [finding("#mutates again")]})
    assert mcr("grow", *MODELS, "--json", status=3).json["findings"]["not judged"] == 1
    assert "again" not in " ".join(server.prompts).partition("<untrusted")[2].replace("against", "")


def test_without_a_diff_no_model_is_asked_to_guess(workspace, model_server, mcr):
    server = model_server(model)
    dataset = dataset_of(workspace, [row(1, 1, code_diff=CodeDiff())])
    store_reviews(workspace, dataset, "alpha", {FIRST: [finding("#overflow")]})
    mcr("judge", "--judge", "openai/judge")
    assert mcr("grow", *MODELS, "--json").json["problems"] == {"queued": 1}
    assert len(server.requests) == 1
