import asyncio
import json
import threading
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.parse import quote

import pytest
from aiohttp import web

from mcr.datasets.versions import open_dataset
from mcr.evaluation.audit.server import TOKEN_HEADER, audit_app
from mcr.evaluation.audit.session import AuditPageSettings, AuditSession
from mcr.records.tasks import CodeDiff, Event, Location
from tests.builders import DIFF, dataset_of, defect, row, store_reviews

PR = "acme/shop#1"
TOKEN = "token-of-this-run"
LOWER = DIFF.replace("+1,3 @@\n", "+1,4 @@\n+import math\n")
HOSTILE = "<img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>"


def comment(number, round, body, reply_to=None, role="reviewer"):
    return Event(
        event_id=f"comment_{number}",
        round_id=round,
        event_type="review_comment",
        author=role,
        author_role=role,
        body=body,
        comment_id=str(number),
        in_reply_to=reply_to and str(reply_to),
        file_path="app.py",
        line_start=2,
        line_end=2,
    )


def annotated():
    """Thread 1 is a defect, 2 a disputed one, 3 was passed over, 4 repeats 1, and 5 is the author's own."""
    first = (
        comment(1, 1, "pop changes the caller's list"),
        comment(11, 1, "Will do", 1, "PR author"),
        comment(2, 1, "Why total?"),
        comment(3, 1, f"An empty list raises {HOSTILE}"),
        comment(5, 1, "A note on my own code", role="PR author"),
    )
    one, two, four = {"comment_ids": (1,)}, {"comment_ids": (2,)}, {"comment_ids": (4,)}
    moved = {"location": Location(file="app.py", lines="3")}
    elsewhere = CodeDiff(diff=DIFF.replace("app.py", "other.py"))
    return [
        row(
            1,
            1,
            [defect(1, "Mutates its argument", **one)],
            {"discussion": first, "disputed": (defect(2, "Poor name", **two),)},
            head_sha="a" * 40,
            cumulative_diff=DIFF,
        ),
        row(
            1,
            2,
            [defect(1, "Mutates its argument", "Resolved", **one | moved), defect(4, "Still pops", **four | moved)],
            {"discussion": (comment(4, 2, "It still pops"),), "disputed": (defect(2, "Poor name", "Open", **two),)},
            head_sha="b" * 40,
            cumulative_diff=LOWER,
            code_diff=elsewhere,
        ),
        row(
            1,
            3,
            [defect(4, "Still pops", "Resolved", **four)],
            {"disputed": (defect(2, "Poor name", "Resolved", previous_state="Open", **two),)},
            head_sha="c" * 40,
            cumulative_diff=DIFF,
        ),
    ]


class PageClient:
    def __init__(self, url, token=TOKEN):
        self.url, self.token = url, token

    def send(self, path, body=None, **headers):
        """(status, headers, text)"""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {TOKEN_HEADER: self.token} | headers)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.headers, response.read().decode()

    def ask(self, path, body=None, status=200):
        got, _, text = self.send(f"/api/{path}", body)
        assert got == status, text
        return json.loads(text)

    def labels(self, pr=PR):
        return self.ask(f"labels?pr={quote(pr)}")

    def decide(self, name, verb, status=200, **fields):
        return self.ask("decide", {"pr": PR, "name": name, "verb": verb} | fields, status)


@contextmanager
def _serving(app):
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, shutdown_timeout=0.1)
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
    asyncio.run_coroutine_threadsafe(web.TCPSite(runner, "127.0.0.1", 0).start(), loop).result()
    yield PageClient(f"http://127.0.0.1:{runner.addresses[0][1]}")
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def built(workspace):
    return dataset_of(workspace, annotated())


@pytest.fixture
def serve(workspace, tmp_path):
    """`serve(labeller)` serves an audit of the workspace's dataset."""
    with ExitStack() as stack:

        def start(labeller="one", **settings):
            scratch = Path(stack.enter_context(TemporaryDirectory(dir=tmp_path)))
            session = AuditSession(
                AuditPageSettings(dir=workspace.root, **settings), open_dataset(workspace), labeller, scratch
            )
            return stack.enter_context(_serving(audit_app(session, TOKEN)))

        yield start


def key_of(workspace, wanted=None):
    """Each defect's state in each round."""
    rows = list(open_dataset(workspace, wanted).rows())
    listed = [{entry.defect_id: entry.state for entry in each.ground_truth.defects} for each in rows]
    return {name: [states.get(name) for states in listed] for states in listed for name in states}


def entries_of(workspace):
    """Each defect as the latest version first lists it."""
    rows = list(open_dataset(workspace).rows())
    return {entry.defect_id: entry for each in reversed(rows) for entry in each.ground_truth.defects}


def review(workspace, *findings, reviewer="secret-reviewer"):
    """Store a run that has these findings in the first task, and none in the others."""
    dataset = open_dataset(workspace)
    first, *others = (each.task_id for each in dataset.rows())
    return store_reviews(workspace, dataset, reviewer, {first: findings} | dict.fromkeys(others, ()))


def edit_by_hand(workspace, defect_id, **changes):
    path = workspace.datasets / "py.jsonl"
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for entry in (entry for each in rows for entry in each["ground_truth"]["defects"]):
        entry |= changes if entry["defect_id"] == defect_id else {}
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
