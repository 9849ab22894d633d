"""Pull requests given as the text of one file at the base and at each head."""

from datetime import UTC, datetime, timedelta
from difflib import unified_diff

from mcr.changes.diffs import file_diff, format_diff
from mcr.records.pulls import Account, Commit, Comparison, InlineComment, PullRequest
from mcr.records.tasks import CodeDiff, Location
from mcr.storage.files import write_json
from tests.builders import finding, row

BASE = [f"line {number}" for number in range(1, 61)]


def edited(lines, *numbers, text="edited"):
    return [f"{text} {line}" if number in numbers else line for number, line in enumerate(lines, 1)]


FIRST = edited(BASE, 10, 30, 50, 51, text="new")
SECOND = [*(f"import {number}" for number in range(5)), *edited(FIRST, 10)]
THIRD = edited(SECOND, 35)  # line 30 of the first head


def files(before, after, path="app.py"):
    patch = "\n".join(list(unified_diff(before, after, lineterm=""))[2:])
    return (file_diff(path, patch),) if patch else ()


def rounds(heads=(FIRST, SECOND, THIRD), pr=1, cumulative=True):
    return [
        row(
            pr,
            number,
            cumulative_diff=format_diff(files(BASE, head)) if cumulative else None,
            code_diff=CodeDiff(diff=format_diff(files(before, head), official=True)),
        )
        for number, (before, head) in enumerate(zip([BASE, *heads], heads, strict=False), 1)
    ]


def on(line, text=None, state="New"):
    return finding(text or f"Problem at {line}", state, location=Location.at("app.py", line))


def hour(number):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=number)


def comment(number, line, body="This can overflow.", by="lint[bot]", sha="a" * 40, at=2, **fields):
    where = {"path": "app.py", "line": line, "commit_sha": sha}
    return InlineComment(id=number, author=Account(login=by), created_at=hour(at), body=body, **where | fields)


def crawl(workspace, comments, number=1, **fields):
    heads = {"a" * 40: FIRST, "b" * 40: SECOND, "c" * 40: THIRD}
    defaults = {
        "author": Account(login="author"),
        "merged": True,
        "merged_at": hour(9),
        "head_sha": "c" * 40,
        "changed_lines": 9,
        "commits": [Commit(sha=sha, committed_at=hour(1 + 2 * at)) for at, sha in enumerate(heads)],
        "diffs": {sha: Comparison(base_sha="0" * 40, files=files(BASE, head)) for sha, head in heads.items()},
    }
    pull = PullRequest(repo="acme/shop", number=number, inline_comments=comments, **defaults | fields)
    write_json(workspace.pull_file(pull.repo, number), pull)
    return pull
