import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from mcr.datasets.versions import open_dataset
from mcr.evaluation.runs.results import Results
from mcr.labels.corrections.corrections import apply_corrections
from mcr.labels.corrections.thread_labels import audited_threads
from tests.audit.conftest import PR, PageClient, annotated, key_of
from tests.builders import dataset_of, defect, finding, row, store_reviews

pytestmark = pytest.mark.usefixtures("built")
REJECTION = {"pr": PR, "name": "DEFECT-1", "verb": "reject"}


def test_the_disputed_and_doubtful_come_first_and_the_authors_threads_not_at_all(serve):
    queue = serve().ask("session")["queue"]
    assert [(item["name"], item["origin"], item["doubtful"]) for item in queue] == [
        ("DEFECT-2", "disputed", False),
        ("DEFECT-1", "defects", True),
        ("DEFECT-4", "defects", False),
        ("DEFECT-3", "thread", False),
    ]


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Audit-Token": ""},
        {"X-Audit-Token": "token-of-another-run"},
        {"X-Audit-Token": "caf\xe9"},
        {"Origin": "https://site.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "site.example"},
        {"Host": "localhost.site.example:80"},
    ],
)
def test_a_stranger_can_neither_read_nor_write(serve, headers):
    client = serve()
    assert client.send("/api/session", **headers)[0] == client.send("/api/decide", REJECTION, **headers)[0] == 403
    assert client.ask("status")["labellers"] == {}


def test_every_answer_carries_the_policy_and_the_page_holds_no_token(serve):
    client = serve()
    for path in ("/", "/api/session", "/missing", "/__init__.py"):
        status, headers, text = client.send(path)
        assert status == (200 if path in ("/", "/api/session") else 404)
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "Access-Control-Allow-Origin" not in headers and client.token not in text


@pytest.mark.parametrize(
    "body",
    [
        b"not json",
        REJECTION | {"verb": "burn"},
        REJECTION | {"pr": "acme/shop#99"},
        REJECTION | {"name": "DEFECT-99"},
        REJECTION | {"verb": "merge", "into": "DEFECT-1"},
        REJECTION | {"verb": "merge", "into": "DEFECT-3"},
        REJECTION | {"verb": "adopt"},
        REJECTION | {"verb": "add"},
        REJECTION | {"verb": "withdraw"},
        REJECTION | {"verb": "reopen"},
        REJECTION | {"name": "DEFECT-3", "verb": "accept"},
        REJECTION | {"verb": "accept", "edit": {"title": " "}},
        REJECTION | {"verb": "accept", "edit": {"taxonomy": "F.9"}},
        REJECTION | {"verb": "accept", "edit": {"severity": "Awful"}},
        REJECTION | {"verb": "accept", "edit": {"visibility": "hidden"}},
        REJECTION | {"verb": "accept", "edit": {"location": {"lines": "2"}}},
        *(
            REJECTION | {"verb": "accept", "edit": {"location": {"file": "app.py", "lines": lines}}}
            for lines in ("0", "-2", "2-", "2.5", "2,,3", "3-2", "2-99999")
        ),
        REJECTION | {"verb": "accept", "edit": {"present": [False] * 3}},
        REJECTION | {"verb": "accept", "edit": {"present": [True]}},
        REJECTION | {"verb": "accept", "edit": {"at": 3}},
    ],
)
def test_a_bad_request_is_explained_and_stores_nothing(serve, body):
    client = serve()
    assert client.ask("decide", body, 400)["error"]
    assert client.ask("status")["labellers"] == {}


def test_decisions_make_a_version_that_passes_the_checks_and_outlives_a_refresh(serve, workspace, mcr):
    client = serve()
    client.decide("DEFECT-2", "accept")
    client.decide("DEFECT-4", "merge", into="DEFECT-1")
    client.decide("DEFECT-3", "accept", edit={"taxonomy": "F.4", "present": [True, True, True]})
    assert client.ask("status")["unpublished"] == 1
    assert open_dataset(workspace).label == "built@1"
    published = mcr("audit", "--publish", "--json").json
    assert (published["dataset"], published["published"], published["unpublished"]) == ("built@2", True, 0)
    assert key_of(workspace) == {
        "DEFECT-1": ["New", "Open", "Resolved"],
        "DEFECT-2": ["New", "Open", "Resolved"],
        "DEFECT-3": ["New", "Open", "Open"],
    }
    rows = list(open_dataset(workspace).rows())
    entries = [{entry.defect_id: entry for entry in each.ground_truth.entries()} for each in rows]
    assert [each["DEFECT-1"].comment_ids for each in entries] == [(1,), (1, 4), (1, 4)]
    assert [each["DEFECT-3"].location.lines for each in entries] == ["2", "3", "2"]
    assert not any(each.ground_truth.disputed for each in rows)
    assert mcr("check", "--json").json["problems"] == []
    assert re.search(r"merged +\| +1", (workspace.datasets / "README.md").read_text())
    assert dataset_of(workspace, apply_corrections(workspace, "built", annotated())).label == "built@2"
    assert "DEFECT-4" in key_of(workspace, "built@1")


def test_a_second_labeller_sees_the_annotators_work_and_a_third_settles(serve, workspace, mcr):
    one = serve("one")
    one.decide("DEFECT-1", "accept", edit={"title": "In the first one's words"})
    for name, verb in {"DEFECT-2": "reject", "DEFECT-3": "reject", "DEFECT-4": "accept"}.items():
        one.decide(name, verb)
    one.ask("publish", {})
    two = serve("two")
    assert "first one" not in json.dumps([two.labels(), two.ask("session")])
    for name, verb in {"DEFECT-1": "accept", "DEFECT-2": "accept", "DEFECT-3": "reject", "DEFECT-4": "accept"}.items():
        two.decide(name, verb)
    status = mcr("audit", "--status", "--json").json
    [on_defects] = [each for each in status["agreement"] if each["question"] == "defect"]
    assert (on_defects["subjects"], on_defects["agreed"], on_defects["kappa"]) == (4, 3, pytest.approx(0.5))
    assert status["outcomes"] == {"edited": 1, "labellers differ": 1, "rejected": 1, "accepted": 1}
    third = serve("third", settle=True)
    assert [item["name"] for item in third.ask("session")["queue"]] == ["DEFECT-2"]
    assert [other["labeller"] for other in third.labels()["subjects"]["DEFECT-2"]["others"]] == ["one", "two"]
    third.decide("DEFECT-2", "adopt", adopt=1)
    assert third.ask("publish", {})["agreement"] == status["agreement"]
    first, promoted = next(open_dataset(workspace).rows()).ground_truth.defects
    assert (first.title, promoted.defect_id) == ("In the first one's words", "DEFECT-2")


def test_an_audit_gives_thread_labels_for_what_was_decided(serve, workspace):
    def labels():
        found = audited_threads(workspace, open_dataset(workspace))
        return {label.thread: label.model_dump(exclude_unset=True, exclude={"pr", "thread"}) for label in found}

    client = serve()
    client.decide("DEFECT-1", "accept", edit={"severity": "Major"})
    client.decide("DEFECT-4", "merge", into="DEFECT-1")
    client.decide("DEFECT-3", "reject")
    same = {
        "defect": True,
        "summary": "Mutates its argument",
        "taxonomy": "F.2",
        "severity": "Major",
        "fixed_in": "c" * 40,
        "back_in": None,
    }
    assert labels() == {1: same | {"same_as": None}, 3: {"defect": False}, 4: same | {"same_as": 1}}
    before = labels()
    client.ask("publish", {})
    assert labels() == before


def test_a_verdict_is_corrected_blind_and_holds_only_while_labellers_agree(serve, workspace, built, mcr):
    def hits():
        return mcr("score", "--rule", "micro", "--json").json["runs"][0]["tp"]

    reviews = {each.task_id: [] for each in built.rows()} | {"acme__shop-1_round1": [finding("The caller loses data")]}
    store_reviews(workspace, built, "secret-reviewer", reviews)
    mcr("judge", "--judge", "offline")
    one = serve("one")
    [name] = one.labels()["findings"]
    assert "secret" not in json.dumps([one.labels(), one.ask("session"), one.ask("status")])
    assert hits() == 0
    one.decide(name, "accept", matches=["DEFECT-1"])
    assert hits() == 1
    serve("two").decide(name, "reject")
    assert hits() == 0
    labels = {label.defect.defect_id: label.same for label in Results(workspace, built).pair_labels()}
    assert labels == {"DEFECT-2": False, "DEFECT-4": False}
    serve("third", settle=True).decide(name, "accept", matches=["DEFECT-1"])
    assert hits() == 1


def test_a_defect_raised_in_a_dropped_round_is_not_made_new_by_an_edit(serve, workspace):
    open_defect = defect(1, "Raised in round 1", "Open")
    dataset_of(
        workspace,
        [row(1, 2, [open_defect]), row(1, 3, [defect(1, "Raised in round 1", "Open", previous_state="Open")])],
    )
    client = serve()
    client.decide("DEFECT-1", "accept", edit={"present": [True, False]})
    client.ask("publish", {})
    assert key_of(workspace) == {"DEFECT-1": ["Open", "Resolved"]}


def test_a_defect_without_text_can_be_rejected_and_an_illegal_lifecycle_mended(serve, workspace):
    dataset_of(workspace, [row(1, 1, [defect(1, ""), defect(2, "Starts as Open", "Open")])])
    client = serve()
    client.decide("DEFECT-1", "reject")
    client.decide("DEFECT-2", "accept", edit={"present": [True]})
    client.ask("publish", {})
    assert key_of(workspace) == {"DEFECT-2": ["New"]}


def test_a_port_that_is_taken_is_explained(mcr):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "leave --port out" in mcr("audit", "--port", taken.getsockname()[1], status=2).stderr


def test_the_command_serves_on_a_free_loopback_port_and_sums_up_when_it_is_stopped():
    Path("mcr.toml").write_text("port = 4200")  # that of `mcr serve`
    command = [sys.executable, "-m", "mcr", "audit", "--labeller", " One", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(line.strip() for line in process.stderr if "http://" in line)
            assert re.fullmatch(r"http://127\.0\.0\.1:\d+/#[\w-]{32}", address) and ":4200/" not in address
            PageClient(*address.split("/#")).ask("decide", REJECTION)
        finally:
            process.send_signal(signal.SIGTERM)
        summary = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, summary["labellers"], summary["unpublished"]) == (0, {"one": 1}, 1)


def test_an_edit_moves_a_location_through_the_rounds_and_changes_the_evidence(serve, workspace):
    client = serve()
    edit = {"location": {"file": "app.py", "lines": "3"}, "threads": ["3", "4"], "present": [True, True, False]}
    client.decide("DEFECT-1", "accept", edit=edit)
    client.ask("publish", {})
    entries = [
        each
        for row in open_dataset(workspace).rows()
        for each in row.ground_truth.defects
        if each.defect_id == "DEFECT-1"
    ]
    assert [(each.location.lines, each.comment_ids) for each in entries] == [("3", (3,)), ("4", (3, 4)), ("3", (3, 4))]


def test_a_corrected_visibility_keeps_every_verdict_and_can_be_withdrawn(serve, workspace, built, mcr):
    reviews = {each.task_id: [] for each in built.rows()} | {"acme__shop-1_round1": [finding("Mutates its argument")]}
    store_reviews(workspace, built, "bot", reviews)
    mcr("judge", "--judge", "offline")
    client = serve()
    client.decide("DEFECT-1", "accept", edit={"visibility": "Repository"})
    client.ask("publish", {})
    assert next(open_dataset(workspace).rows()).ground_truth.defects[0].visibility == "repository"
    [run] = mcr("score", "--json").json["runs"]
    assert (run["unscored"], run["whole_pr"]["tp"]) == (0, 1)
    client.decide("DEFECT-1", "withdraw")
    client.ask("publish", {})
    assert open_dataset(workspace).manifest.hash == built.manifest.hash
