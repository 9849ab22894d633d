"""A saved pull request as GraphQL objects.

Saved files lack some of what GitHub knows. These further keys supply it:
  edits                   on any text: [{edited_at, body}] from the original on; a null body was deleted
  before_commit_id        on a force push of the head or the base
  old_base                on a change of base: the branch's name
  commits[].files         what that commit changed
  pull.merge_parent_sha   the merge commit's first parent
  compare["BASE...HEAD"]  the comparison with one particular base; it may list `commits`
  forbidden               on a linked issue that the token cannot see
"""

import hashlib
import re
from datetime import datetime
from typing import Any

from .schema import Capped, Json, QueryError

MOST_COMMITS = 250
MOST_FILES = 3000
MOST_VERSIONS = 100
_EVENT_TYPES = {
    "head_ref_force_pushed": "HeadRefForcePushedEvent",
    "base_ref_force_pushed": "BaseRefForcePushedEvent",
    "base_ref_changed": "BaseRefChangedEvent",
    "automatic_base_change_succeeded": "AutomaticBaseChangeSucceededEvent",
    "renamed": "RenamedTitleEvent",
    "review_dismissed": "ReviewDismissedEvent",
    "connected": "ConnectedEvent",
}


def merge_parent(pull: Json) -> str:
    made_up = hashlib.sha1(f"parent of {pull.get('merge_commit_sha')}".encode()).hexdigest()
    return pull.get("merge_parent_sha") or made_up


def _commit(sha: str | None) -> Json | None:
    return {"oid": sha} if sha else None


def _actor(user: Json | None) -> Json | None:
    return user and {"__typename": user.get("type", "User"), "login": user["login"].removesuffix("[bot]")}


class PullObjects:
    """`nodes` gains every object that has an id."""

    def __init__(self, saved: Json, repository: Json, nodes: dict[str, Any]) -> None:
        self._saved, self._repository, self._nodes = saved, repository, nodes
        self._prefix = f"{repository['databaseId']}_{saved['pull']['number']}"
        self._reviews = {review["id"]: self._review(review) for review in saved.get("reviews", ())}

    def pull_request(self) -> Json:
        saved, pull = self._saved, self._saved["pull"]
        commits = [{"commit": self._listed_commit(commit)} for commit in saved["commits"]]
        # Some saved files have no dates of their own.
        created_at = pull.get("created_at") or min(each["commit"]["committedDate"] for each in commits)
        updated_at = pull.get("updated_at") or pull.get("merged_at") or created_at
        files = saved["compare"].get(pull["head"]["sha"], {}).get("files", [])
        merge = {"oid": pull.get("merge_commit_sha"), "parents": [_commit(merge_parent(pull))]}
        reviews = list(self._reviews.values())
        return self._text(
            "PullRequest",
            pull | {"id": pull["number"], "created_at": created_at},
            place=[-datetime.fromisoformat(updated_at).timestamp(), -pull["number"]],
            number=pull["number"],
            title=pull["title"],
            updatedAt=updated_at,
            mergedAt=pull.get("merged_at"),
            additions=pull["additions"],
            deletions=pull["deletions"],
            changedFiles=pull["changed_files"],
            baseRefOid=pull["base"]["sha"],
            headRefOid=pull["head"]["sha"],
            headRefName=pull["head"].get("ref"),
            isCrossRepository=bool((pull["head"].get("repo") or {}).get("fork")),
            mergeCommit=merge if pull.get("merged_at") and merge["oid"] else None,
            files=Capped([self._file(file) for file in files], MOST_FILES, 0),
            commits=Capped(commits, MOST_COMMITS, pull.get("commits", 0)),
            reviews=lambda states=None: [each for each in reviews if not states or each["state"] in states],
            reviewThreads=self._threads(),
            comments=self._comments(saved),
            closingIssuesReferences=[self._issue(issue) for issue in saved.get("linked_issues", ())],
            timelineItems=self._timeline(saved),
        )

    def _id(self, kind: str, number: int) -> str:
        return f"{kind}_{self._prefix}_{number}"

    def _node(self, kind: str, database_id: int, /, **fields: Any) -> Json:
        node = {"__typename": kind, "id": self._id(kind, database_id), "fullDatabaseId": str(database_id), **fields}
        self._nodes[node["id"]] = node
        return node

    def _text(self, kind: str, saved: Json, **fields: Any) -> Json:
        created_at = saved.get("created_at")
        edits = saved.get("edits", [])
        kept = edits if len(edits) <= MOST_VERSIONS else [edits[0], *edits[1 - MOST_VERSIONS :]]
        return self._node(
            kind,
            saved["id"],
            body=saved.get("body") or "",
            author=_actor(saved.get("user")),
            createdAt=created_at,
            lastEditedAt=edits[-1]["edited_at"] if edits else None,
            includesCreatedEdit=bool(edits) and edits[0]["edited_at"] == created_at,
            userContentEdits=[
                {"editedAt": it["edited_at"], "diff": it["body"], "deletedAt": None if it["body"] else it["edited_at"]}
                for it in reversed(kept)
            ],
            **fields,
        )

    def _comments(self, parent: Json) -> list[Json]:
        return [self._text("IssueComment", comment) for comment in parent.get("issue_comments", ())]

    def _review(self, saved: Json) -> Json:
        return self._text(
            "PullRequestReview",
            {"created_at": saved.get("submitted_at") or self._saved["pull"].get("created_at")} | saved,
            state=saved["state"].upper(),
            submittedAt=saved.get("submitted_at"),
            commit=_commit(saved.get("commit_id")),
        )

    def _threads(self) -> list[Json]:
        threads: dict[int, Json] = {}
        for saved in sorted(self._saved["review_comments"], key=lambda comment: comment["id"]):
            if not (thread := threads.get(saved.get("in_reply_to_id"))):
                on_removed_line = saved["diff_hunk"].rstrip("\n").rpartition("\n")[2].startswith("-")
                side = saved.get("side") or ("LEFT" if on_removed_line else "RIGHT")
                place = {
                    "startDiffSide": saved.get("start_side"),
                    "subjectType": saved.get("subject_type", "line").upper(),
                }
                thread = self._node("PullRequestReviewThread", saved["id"], diffSide=side, comments=[], **place)
            thread["comments"].append(self._inline(saved))
            threads[saved["id"]] = thread
        return list({thread["id"]: thread for thread in threads.values()}.values())

    def _inline(self, saved: Json) -> Json:
        review_id, reply_to = saved.get("pull_request_review_id"), saved.get("in_reply_to_id")
        unrecorded = {"fullDatabaseId": str(review_id), "submittedAt": saved["created_at"]} if review_id else None
        review = self._reviews.get(review_id, unrecorded)
        return self._text(
            "PullRequestReviewComment",
            saved,
            state="PENDING" if review and not review["submittedAt"] else "SUBMITTED",
            path=saved["path"],
            subjectType=saved.get("subject_type", "line").upper(),
            diffHunk=saved["diff_hunk"],
            originalLine=saved.get("original_line"),
            originalStartLine=saved.get("original_start_line"),
            originalCommit=_commit(saved.get("original_commit_id")),
            replyTo=reply_to and {"fullDatabaseId": str(reply_to)},
            pullRequestReview=review,
        )

    def _issue(self, saved: Json) -> Json | QueryError:
        if saved.get("forbidden"):
            return QueryError("FORBIDDEN", "Resource not accessible by personal access token")
        elsewhere = saved.get("repository") and {"databaseId": 0, "nameWithOwner": saved["repository"]["full_name"]}
        return self._text(
            "Issue",
            saved | {"id": saved["number"]},
            number=saved["number"],
            title=saved["title"],
            repository=elsewhere or self._repository,
            comments=self._comments(saved),
            timelineItems=self._timeline(saved),
        )

    def _timeline(self, parent: Json) -> Any:
        events = [self._event(event) for event in parent.get("timeline", ()) if event["event"] in _EVENT_TYPES]

        def of_types(itemTypes: list[str]) -> list[Json]:
            return [each for each in events if re.sub("(?<=.)(?=[A-Z])", "_", each["__typename"]).upper() in itemTypes]

        return of_types

    def _event(self, saved: Json) -> Json:
        dismissed = saved.get("dismissed_review", {})
        return {
            "__typename": _EVENT_TYPES[saved["event"]],
            "createdAt": saved["created_at"],
            "beforeCommit": _commit(saved.get("before_commit_id")),
            "afterCommit": _commit(saved.get("commit_id")),
            "previousRefName": saved.get("old_base", "main"),
            "oldBase": saved.get("old_base", "main"),
            "previousTitle": saved.get("rename", {}).get("from"),
            "previousReviewState": dismissed.get("state", "").upper(),
            "review": self._reviews.get(dismissed.get("review_id")),
            "source": {"__typename": "PullRequest"},
            "subject": {"__typename": "Issue", "id": self._id("Issue", saved.get("issue_number", 0))},
        }

    @staticmethod
    def _listed_commit(saved: Json) -> Json:
        return {
            "oid": saved["sha"],
            "message": saved["commit"]["message"],
            "committedDate": saved["commit"]["committer"]["date"],
            "author": saved["commit"].get("author"),
            "parents": [_commit(parent["sha"]) for parent in saved.get("parents", ())],
        }

    @staticmethod
    def _file(saved: Json) -> Json:
        change = saved["status"].upper().replace("REMOVED", "DELETED")
        return saved | {"path": saved["filename"], "changeType": change}
