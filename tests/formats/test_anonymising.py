"""No export that was anonymised holds a name, and its runs still score as they did."""

import re
import zipfile
from pathlib import Path

import pytest

import mcr as api
from mcr.datasets.anonymiser import Anonymiser
from mcr.records.tasks import CodeDiff, Event
from tests.builders import DIFF, dataset_of, defect, row

NAMES = re.compile(r"ada-l|quillon|grace|hopper|corp\.io|bystander", re.IGNORECASE)
LEAK = "The file handle is never closed, as @Quillon said to ada-l"
CODE = DIFF + "+@property\n+def most(a, w): return max(a@w.weights)  # TODO(quillon): ask g.h@corp.io\n"


def said(author, body, kind="review_comment"):
    return Event(event_id=f"e-{len(body)}", round_id=1, event_type=kind, author=author, body=body)


@pytest.fixture
def dataset(workspace):
    events = (
        said("Grace Hopper", "Add totals\n\nSigned-off-by: Grace Hopper <g.h@corp.io>", "commit"),
        said("quillon", "Close it, @ada-l. cc @bystander"),
        said("ada-l", "Done, thanks Quillon"),
        said("max", "Fine by me"),
    )
    issues = [{"number": 1, "title": "t", "description": "d", "comments": [{"author": "ada-l", "body": "@quillon"}]}]
    rows = [
        row(1, 1, [defect(1, LEAK)], linked_issues=issues),
        row(1, 2, [defect(1, LEAK, "Open")], events_up_to_round=events),
        row(2, 1, [defect(1, "Ask bystander@corp.io for a limit")], code_diff=CodeDiff(diff=CODE)),
    ]
    return dataset_of(workspace, rows)


@pytest.fixture
def scores(dataset):
    def bot(task):
        return [api.Finding(title=LEAK, description=LEAK, location=api.Location(file="app.py", lines="2"))]

    [run] = api.evaluate(reviewer=bot, judge="offline").runs
    assert (run.tp, run.whole_pr.tp, run.whole_pr.repeats) == (2, 1, 0.5)
    return run


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@ADA-L, ask ada-l or (@quillon).", "@user-1, ask user-1 or (@user-3)."),
        ("Grace Hopper <G.H@corp.io>", "user-2 <user-2@example.invalid>"),
        ("12+quillon@users.noreply.github.com", "user-3@example.invalid"),
        ("https://github.com/quillon/shop from quillon/patch-1", "https://github.com/user-3/shop from user-3/patch-1"),
        ("_@bystander_ `/home/quillon/x`", "_@user-5_ `/home/user-3/x`"),
        ("@max: see `max(a)`", "@user-4: see `max(a)`"),
        ("Use @property, `@cache`, @app.route, @types/node and the max", None),
        ("git@github.com:acme/shop.git, logo@2x.png, react@18.2.0, `a@w.weights`", None),
    ],
)
def test_a_person_has_one_pseudonym_and_code_keeps_its_words(dataset, text, expected):
    assert Anonymiser(dataset).json(text, "acme/shop#2") == (expected or text)


@pytest.mark.parametrize("format", ["huggingface", "mcr-bench"])
def test_an_export_holds_no_name_and_its_runs_follow(scores, mcr, format):
    before = [each.to_json() for each in api.read_dataset()]
    for _ in range(2):
        responses = mcr("export", format, "out", "--anonymise", "--json").json["runs"]["bot"]
    mcr("import", format, "out", "--dir=back")
    rows = list(api.read_dataset(dir="back"))
    files = [path.read_text() for path in Path("out").rglob("*.*") if path.suffix != ".parquet"]
    assert not NAMES.findall(" ".join([*files, *(each.to_json() for each in rows)]))
    assert "+@property\n+def most(a, w): return max(a@w.weights)  # TODO(user-3)" in rows[2].whole_diff
    [run] = api.evaluate(dir="back", reviewer=f"file:{responses}", judge="offline").runs
    assert (run.f1, run.whole_pr) == (scores.f1, scores.whole_pr)
    assert [each.to_json() for each in api.read_dataset()] == before


def test_a_release_holds_no_name_and_keeps_its_verdicts(scores, mcr):
    file = mcr("release", "public", "--anonymise", "--json").json["file"]
    with zipfile.ZipFile(file) as archive:
        assert not [name for name in archive.namelist() if NAMES.search(archive.read(name).decode())]
    mcr("import", "release", file, "--dir=back")
    [run] = api.score(dir="back").runs
    assert (run.f1, run.unscored, run.whole_pr) == (scores.f1, 0, scores.whole_pr)


def test_files_with_names_are_not_left_beside_an_anonymised_export(scores, mcr):
    assert not mcr("export", "mcr-bench", "plain", "--json").json["runs"]
    mcr("export", "mcr-bench", "out", "--runs")
    assert "may hold people's names" in mcr("export", "mcr-bench", "out", "--anonymise", "--no-runs", status=2).stderr
