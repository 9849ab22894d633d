"""Twelve monthly refreshes against the GitHub stand-in, with all that a year brings."""

import json
from collections import Counter
from datetime import date
from pathlib import Path

from mcr.datasets.versions import open_dataset
from mcr.settings.selection import Selection
from tests.living.conftest import Snapshots, marked_pull, traces, word
from tests.model_server import Raw, completion, prompt_of

RENAME, RETIREMENT, NEWCOMER, MOVE, REMOVAL = 3, 5, 6, 8, 10
RELEASES = (1, 4, 12)


class Models(Snapshots):
    """Only the reviewer `alias` moves. `fading` finds nothing in the later pull requests."""

    def __call__(self, body):
        if body["model"] == "fading" and any(word(number) in prompt_of(body) for number in range(8, 14)):
            return Raw(completion('{"defects": []}').body | {"model": "fading-january"})
        return (super().__call__ if body["model"] == "alias" else Snapshots())(body)


def ranked(scores):
    return {run["reviewer"]: (run["rank"], run["whole_pr"]) for run in scores["runs"] if run["rank"]}


def test_a_year_of_refreshes(mcr, github, model_server, monkeypatch, workspace):
    server = model_server(models := Models())
    reviewers, figures, held_out = ["alias", "fading", "retired"], {}, set()
    github.add(marked_pull(1))
    for month in range(1, 13):
        monkeypatch.setattr("mcr.datasets.versions.today", lambda month=month: date(2025, month, 1))
        github.add(marked_pull(month + 1))
        if month == RENAME:
            github.rename("acme/shop", "moved/store")
        if month == RETIREMENT:
            reviewers.remove("retired")
        if month == MOVE:
            models.snapshot = "august"
        if month == REMOVAL:
            removal = mcr("remove", "moved/store#3", "--yes", "--json").json
            assert removal["releases"] == ["month-4"]

        source = "acme/shop" if month < RENAME else "moved/store"
        built = mcr("build", f"--repo={source}", "--annotator=openai/labeller", "--json").json
        if month > 1:
            changes = built["changes"]
            assert (changes["added"], changes["changed"], changes["removed"]) == ([f"acme/shop#{month + 1}"], [], [])
            assert (changes["after_date"], len(changes["labels"])) == (f"2025-{month:02}-01", 1)
        now = open_dataset(workspace).chosen(Selection(split="held-out"))
        assert held_out - {"acme/shop#3"} <= now
        held_out = now

        named = [f"--reviewer=openai/{name}" for name in reviewers]
        mcr("review", *named)
        mcr("judge", *named, "--judge=openai/judge")
        if month in (*RELEASES, NEWCOMER):
            scores = mcr("score", "--json", status=None).json
            figures[month] = {run["reviewer"]: run["whole_pr"]["f1"] for run in scores["runs"]}
        if month == NEWCOMER:
            mcr("evaluate", "--reviewer=openai/newcomer", "--limit=2")
            assert ranked(mcr("score", "--json", status=None).json) == ranked(scores)
            assert ranked(scores).keys() == {"openai/alias", "openai/fading"}
        if month in RELEASES:
            assert mcr("release", f"month-{month}", "--json").json["figures"] == figures[month]

    assert max(Counter(json.dumps(body) for body in server.requests if body["model"] != "labeller").values()) == 1
    assert Counter(body["model"] for body in server.requests)["labeller"] == 13 * (1 + 3)  # extract once, link thrice
    assert not traces(workspace.root, [word(3), "acme/shop#3"])
    mcr("check")

    releases = {each["release"]: each for each in mcr("verify", "--json").json["releases"]}
    assert [each["removal"] for each in releases["month-4"]["removals"]] == [removal["removal"]]
    assert all(releases[f"month-{month}"]["figures"] == figures[month] for month in (1, 12))

    trend = [{run["reviewer"]: run for run in point["runs"]} for point in scores["trend"]]
    assert [point["openai/fading"]["on_added"] and point["openai/fading"]["on_added"]["value"] for point in trend] == [
        *(1, None, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0)
    ]
    assert ("openai/alias" in trend[MOVE - 2], "openai/alias@alias-january" in trend[MOVE - 2]) == (False, True)
    for month in (2, 9):
        then = mcr("score", f"--dataset=built@{month}", "--reviewer=openai/fading", "--json").json["runs"][0]
        assert trend[month - 1]["openai/fading"]["overall"]["value"] == then["whole_pr"]["f1"]
    fall = mcr("compare", "openai/fading@1", "openai/fading@12", "--json").json
    assert abs(fall["difference"] - (figures[12]["openai/fading"] - 1)) < 1e-9
    assert fall["difference"] < 0 == fall["on_shared"]

    # Three plain versions, the copy in dataset/, and each pull request once for all the older versions.
    rows = sum(path.stat().st_size for path in workspace.datasets.rglob("*.jsonl"))
    assert rows < 5 * Path(workspace.datasets, "py.jsonl").stat().st_size
