"""Made-up pull requests, told step by step and saved with GitHub's REST field names."""

import difflib
import hashlib
import json
from datetime import UTC, datetime, timedelta


def compare(base, head):
    files = []
    for path in sorted(base.keys() | head.keys()):
        if base.get(path) != head.get(path):
            lines = list(difflib.unified_diff(*(side.get(path, "").splitlines() for side in (base, head)), lineterm=""))
            files.append(
                {
                    "filename": path,
                    "status": "added" if path not in base else "removed" if path not in head else "modified",
                    "additions": sum(line.startswith("+") for line in lines[2:]),
                    "deletions": sum(line.startswith("-") for line in lines[2:]),
                    "patch": "\n".join(lines[2:]),
                }
            )
    return files


def user(login):
    return login and {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


class Story:
    """Each step happens ten minutes after the one before."""

    def __init__(self, repo="acme/shop", number=1, title="Add totals", body="Adds totals.", base=None):
        self.now = datetime(2026, 3, 2, 9, tzinfo=UTC) + timedelta(days=number)
        self.repo, self.number, self._ids = repo, number, iter(range(number * 1000 + 1, 10**9))
        self.base, self.files = dict(base or {}), dict(base or {})
        self._base_sha = self.head = self._sha("base")
        self.pull = {"number": number, "title": title, "body": body, "user": user("author"), "merged": False}
        self.saved = {"pull": self.pull, "compare": {}}
        self.saved |= {key: [] for key in ("commits", "review_comments", "reviews", "issue_comments", "timeline")}
        self.pull["base"] = {"sha": self._base_sha, "repo": {"full_name": repo}}

    def _sha(self, text):
        return hashlib.sha1(f"{self.repo} {self.number} {self.now} {text}".encode()).hexdigest()

    def tick(self):
        self.now += timedelta(minutes=10)
        return self.now.strftime("%Y-%m-%dT%H:%M:%SZ")

    def push(self, message, files=None, *, edit=None, force=False, upstream=None):
        """`edit` is (path, old, new). `upstream` are files that came to the base, and are merged or rebased in."""
        if edit:
            path, old, new = edit
            assert old in self.files[path]
            self.files[path] = self.files[path].replace(old, new)
        if upstream:
            self.base, self._base_sha = self.base | upstream, self._sha("base")
        self.files = self.files | (upstream or {}) | (files or {})
        at, parent = self.tick(), self._base_sha if force else self.head
        self.head = self._sha(message)
        if force:
            self.saved["commits"].clear()
            self.saved["timeline"].append({"event": "head_ref_force_pushed", "created_at": at, "commit_id": self.head})
        signature = {"name": "author", "date": at}
        details = {"message": message, "author": signature, "committer": signature}
        self.saved["commits"].append({"sha": self.head, "commit": details, "parents": [{"sha": parent}]})
        changed = compare(self.base, self.files)
        self.saved["compare"][self.head] = {"merge_base_commit": {"sha": self._base_sha}, "files": changed}
        self.pull |= {key: sum(file[key] for file in changed) for key in ("additions", "deletions")}
        self.pull |= {"head": {"sha": self.head}, "created_at": self.pull.get("created_at", at)}
        return self.head

    def _written(self, body, by):
        at = self.tick()
        return {"id": next(self._ids), "user": user(by), "body": body, "created_at": at, "updated_at": at}

    def comment(self, body, path, on, by="reviewer", **fields):
        """Start a thread on the first line of `path` that holds `on`."""
        line = next(number for number, text in enumerate(self.files[path].splitlines(), 1) if on in text)
        patch = next(file["patch"] for file in compare(self.base, self.files) if file["filename"] == path)
        hunk = patch[: patch.index(on)] + patch[patch.index(on) :].split("\n")[0]
        place = {"path": path, "original_line": line, "line": None, "diff_hunk": hunk[hunk.rindex("@@ -") :]}
        comment = self._written(body, by) | place | {"original_commit_id": self.head} | fields
        self.saved["review_comments"].append(comment)
        return comment

    def reply(self, thread, body, by="author"):
        reply = thread | self._written(body, by) | {"in_reply_to_id": thread["id"]}
        self.saved["review_comments"].append(reply)
        return reply

    def review(self, state, body="", by="reviewer"):
        review = {"id": next(self._ids), "user": user(by), "body": body, "state": state, "commit_id": self.head}
        self.saved["reviews"].append(review := review | {"submitted_at": self.tick()})
        return review

    def say(self, body, by="reviewer"):
        self.saved["issue_comments"].append(self._written(body, by))

    def rename(self, title):
        change = {"from": self.pull["title"], "to": title}
        self.saved["timeline"].append({"event": "renamed", "created_at": self.tick(), "rename": change})
        self.pull["title"] = title

    def link_issue(self, number, title, body):
        issue = {"number": number, "title": title, "body": body, "created_at": self.tick(), "issue_comments": []}
        self.saved.setdefault("linked_issues", []).append(issue)
        return lambda text: issue["issue_comments"].append(self._written(text, "reporter"))

    def merge(self):
        at = self.tick()
        self.pull |= {"merged": True, "merged_at": at, "updated_at": at, "merge_commit_sha": self._sha("merge")}
        return self

    def save(self, folder):
        path = folder / self.repo.replace("/", "__") / f"{self.number}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(self.saved, indent=1) + "\n")
        return path


def reviewed_once(number=1, repo="acme/shop", path="cart.py"):
    """One defect, raised in round 1 and fixed in round 2."""
    story = Story(repo, number)
    story.push("Add total", {path: "def total(items):\n    items.pop()\n    return sum(items)\n"})
    story.comment(f"This pop drops the last item of cart {number} from the total.", path, "items.pop()")
    story.push("Keep the last item", edit=(path, "    items.pop()\n", ""))
    return story.merge()
