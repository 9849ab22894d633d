"""Small pull requests in the saved format, for the stand-in to serve. Times are minutes after a fixed morning."""

import hashlib
from datetime import UTC, datetime, timedelta

REPO = "acme/shop"
AUTHOR, REVIEWER = {"login": "author", "type": "User"}, {"login": "reviewer", "type": "User"}
BOT = {"login": "linter[bot]", "type": "Bot"}
DAY = 24 * 60


def at(minutes):
    return f"{datetime(2024, 3, 1, 9, tzinfo=UTC) + timedelta(minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"


def sha(*parts):
    return hashlib.sha1(repr(parts).encode()).hexdigest()


def added_file(*lines, name="app.py"):
    patch = f"@@ -0,0 +1,{len(lines)} @@\n" + "\n".join(f"+{line}" for line in lines)
    return {"filename": name, "status": "added", "additions": len(lines), "deletions": 0, "patch": patch}


def commit(commit_sha, minute, parent):
    person = {"name": "Author", "date": at(minute)}
    made = {"message": f"Work of minute {minute}", "author": person, "committer": person}
    return {"sha": commit_sha, "commit": made, "parents": [{"sha": parent}]}


def comparison(*files):
    return {"merge_base_commit": {"sha": sha("base")}, "files": list(files)}


def comment(number, minute, body="Thanks.", user=REVIEWER, **fields):
    return {"id": number, "user": user, "body": body, "created_at": at(minute), "updated_at": at(minute)} | fields


def inline(number, minute, head, body="This pops an item from the caller's list, which is a bug.", **fields):
    place = {"path": "app.py", "original_line": 2, "side": "RIGHT", "original_commit_id": head}
    hunk = "@@ -0,0 +1,2 @@\n+def total(items):\n+    items.pop()"
    return comment(number, minute, body, **place | {"diff_hunk": hunk} | fields)


def review(number, minute, head, state, body=""):
    submitted = {} if state == "PENDING" else {"submitted_at": at(minute)}
    return {"id": number, "user": REVIEWER, "body": body, "state": state, "commit_id": head} | submitted


def edits(*versions):
    return [{"edited_at": at(minute), "body": body} for minute, body in versions]


def made_up_pull(number=1, repo=REPO, start=None, **pull):
    """Pushed at `start`, reviewed 10 minutes later, revised at 20 and merged at 30. It passes the filters.

    Higher numbers start later, an hour apart; number 1 starts at 0.
    """
    start = (number - 1) * 60 if start is None else start
    first, second = sha(repo, number, 1), sha(repo, number, 2)
    return {
        "pull": {
            "number": number,
            "title": "Add a total",
            "body": "Adds up the basket.",
            "user": AUTHOR,
            "base": {"sha": sha("base"), "repo": {"full_name": repo, "license": {"spdx_id": "MIT"}}},
            "head": {"sha": second},
            "created_at": at(start + 1),
            "updated_at": at(start + 30),
            "merged_at": at(start + 30),
            "merge_commit_sha": sha(repo, number, "merge"),
            "additions": 2,
            "deletions": 0,
            "changed_files": 1,
        }
        | pull,
        "commits": [commit(first, start, sha("base")), commit(second, start + 20, first)],
        "compare": {
            first: comparison(added_file("def total(items):", "    items.pop()", "    return sum(items)")),
            second: comparison(added_file("def total(items):", "    return sum(items)")),
        },
        "review_comments": [inline(2**33 + number, start + 10, first)],
        "reviews": [],
        "issue_comments": [],
        "timeline": [],
        "linked_issues": [],
    }


def heads(saved):
    return [each["sha"] for each in saved["commits"]]
