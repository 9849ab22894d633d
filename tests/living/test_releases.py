"""A release is one file that anyone can verify and add to, and that nobody has to trust."""

import hashlib
import json
import shutil
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from tests.conftest import NOWHERE
from tests.living.conftest import echoing, marked_pull, traces, word
from tests.model_server import KEY

FILE = Path("sent.zip")


@pytest.fixture
def released(mcr, build, workspace):
    build(marked_pull(1), marked_pull(2))
    mcr("evaluate", "--reviewer=baseline:answer-key", "--reviewer=baseline:silent", "--judge=offline")
    shutil.copy(mcr("release", "march", "--json").json["file"], FILE)


def repack(change, rehash=True):
    with ZipFile(FILE) as archive:
        files = {name: archive.read(name).decode() for name in archive.namelist()}
    files |= change(files)
    index = json.loads(files["release.json"])
    if rehash:
        index["files"] = {name: hashlib.sha256(files[name].encode()).hexdigest() for name in index["files"]}
    with ZipFile("changed.zip", "w", ZIP_DEFLATED) as archive:
        for name, text in (files | {"release.json": json.dumps(index)}).items():
            archive.writestr(name, text)
    return "changed.zip"


def replaced(name, old, new):
    return lambda files: {name: files[name].replace(old, new, 1)}


def test_a_colleague_verifies_it_with_no_key_and_adds_a_reviewer(mcr, build, model_server, monkeypatch, workspace):
    server = model_server(echoing)
    build(marked_pull(1), marked_pull(2), by="openai/a")
    mcr("evaluate", "--reviewer=openai/m", "--judge=openai/j", "--history=own")
    own = mcr("score", "--beta=2", "--json").json["runs"]
    made = mcr("release", "march", "--beta=2", "--json").json
    assert made["figures"]["openai/m@own"] > 0
    assert mcr("release", "march", "--beta=2", "--json").json == made
    assert "never changes" in mcr("release", "march", status=2).stderr
    shutil.copy(made["file"], FILE)
    assert not traces(workspace.releases, [KEY, "127.0.0.1", str(Path.cwd())])

    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", NOWHERE)
    [verified] = mcr("verify", FILE, "--dir=theirs", "--output=out", "--json").json["releases"]
    assert (verified["hash"], verified["report_reproduced"]) == (made["hash"], True)
    assert json.loads(Path("out/scores.json").read_text())["runs"] == own
    assert "workspace of its own" in mcr("import", "release", FILE, status=2).stderr
    assert "--judge openai/j --beta 2" in mcr("import", "release", FILE, "--dir=theirs").stdout

    paid, theirs = server.count, model_server(echoing)
    entry = ("evaluate", "--dir=theirs", "--reviewer=openai/new")
    assert "cannot choose a model" in mcr(*entry, status=2).stderr
    mcr(*entry, "--judge=openai/j")
    runs = {run["reviewer"]: run for run in mcr("score", "--dir=theirs", "--beta=2", "--json").json["runs"]}
    assert runs["openai/m@own"]["whole_pr"] == own[0]["whole_pr"] and runs["openai/new"]["rank"]
    assert server.count == paid and {body["model"] for body in theirs.requests} <= {"new", "j"}


def test_a_changed_figure_review_or_page_does_not_verify(mcr, released):
    for change, rehash, problem in [
        (replaced("scores.json", '"f1": 1.0', '"f1": 0.9'), False, "scores.json was changed"),
        (replaced("scores.json", '"f1": 1.0', '"f1": 0.9'), True, "f1 is 0.9, but its reviews and verdicts give 1.0"),
        (lambda files: {"reviews.jsonl": ""}, True, "but its reviews and verdicts give"),
        (replaced("report.html", "1.000", "0.900"), True, "report.html is not what"),
        (replaced("scores.json", "offline annotator", "best annotator"), True, "scores.json is not what"),
    ]:
        assert problem in mcr("verify", repack(change, rehash), status=1).stdout
    assert "does not verify" in mcr("import", "release", "changed.zip", "--dir=theirs", status=2).stderr
    assert not Path("theirs/dataset").exists()


def test_a_file_that_is_no_release_is_refused_by_name(mcr, released, monkeypatch):
    monkeypatch.setattr("mcr.evaluation.releases.archive.MOST_RATIO", 2)
    for change, cause in [
        (lambda files: {"../escaped.jsonl": ""}, "'../escaped.jsonl' has no place"),
        (lambda files: {"mcr.toml": ""}, "has no place"),
        (lambda files: {"report.html": "0" * 2**22}, "the limit for this file is 2"),
        (replaced("release.json", '"march"', '"../march"'), "changed.zip/release.json:1: name"),
        (replaced("release.json", '"repeats": 1', '"repeats": 1000000000'), "from 1 to 100 repeats"),
        (replaced("dataset/manifest.json", '"name": "built"', '"name": "../built"'), "cannot name a version"),
        (replaced("dataset/py.jsonl", "Add total", "Add"), "does not describe the rows"),
        (replaced("reviews.jsonl", '"run":0', '"run":9'), "changed.zip/reviews.jsonl:1: it fits no task"),
    ]:
        assert cause in mcr("verify", repack(change), status=2).stderr
    FILE.write_bytes(FILE.read_bytes()[:-200])
    assert "sent.zip: not a release" in mcr("verify", FILE, status=2).stderr
    assert "march" in mcr("verify", "marhc", status=2).stderr
    assert "cannot name a release" in mcr("release", "../x", status=2).stderr


def test_a_later_mcr_verifies_the_figures_whatever_it_words_draws_or_calls_a_leak(mcr, released, monkeypatch):
    def leaks_everywhere(pull):
        raise AssertionError("a later check must not choose the tasks of a release")

    monkeypatch.setattr("mcr.evaluation.releases.stage.installation_hash", lambda: "later")
    monkeypatch.setattr("mcr.evaluation.report.page.SCRIPTS", ())
    monkeypatch.setattr("mcr.evaluation.oracles.human.provenance.MADE_UP_OWNER", "acme")
    monkeypatch.setattr("mcr.labels.checks.leaks.check_leaks", leaks_everywhere)
    [verified] = mcr("verify", FILE, "--output=out", "--json").json["releases"]
    assert not verified["report_reproduced"]
    assert Path("out/report.html").read_bytes() == ZipFile(FILE).read("report.html")
    assert mcr("release", "march", "--json").json["hash"] == verified["hash"]
    assert "f1 is 0.9" in mcr("verify", repack(replaced("scores.json", '"f1": 1.0', '"f1": 0.9')), status=1).stdout
    assert (
        "reviewer is"
        in mcr("verify", repack(replaced("scores.json", '"reviewer": "b', '"reviewer": "a b')), status=1).stdout
    )


def test_the_addressed_oracle_is_released_and_follows_a_removal(mcr, build, model_server, workspace):
    model_server(echoing)
    build(*map(marked_pull, (1, 2, 3)))
    mcr("evaluate", "--reviewer=baseline:answer-key", "--judge=offline")
    mcr("evaluate", "--oracle=addressed", "--judge=openai/j")
    made = mcr("release", "march", "--anonymise", "--json").json
    shutil.copy(made["file"], FILE)
    forged = repack(replaced("outcomes.json", '"outcome": "addressed"', '"outcome": "not addressed"'))
    assert "oracle_scores.json: addressed" in mcr("verify", forged, status=1).stdout
    assert "fit no tasks" in mcr("verify", repack(replaced("outcomes.json", "shop-1", "shop-9")), status=2).stderr

    for tasks in (3, 2):
        mcr("verify", "--output=out")
        [run] = json.loads(Path("out/oracle_scores.json").read_text())["addressed"]["runs"]
        assert [run] == mcr("score", "--oracle=addressed", "--json").json["runs"] and run["scored"] == tasks
        assert "Under each oracle" in Path("out/report.html").read_text()
        mcr("remove", "acme/shop#1", "--yes")
    assert not traces(workspace.root, [word(1), "acme/shop#1", "acme__shop-1_"])
