"""A GraphQL answer as the record that a saved pull request also becomes."""

from collections.abc import Iterator
from typing import Any

from mcr.building.rounds.heads import UNKNOWN_HEAD
from mcr.changes.diffs import unquoted
from mcr.records import pulls
from mcr.records.base import Record, Time
from mcr.sources.github.replies import Json
from mcr.sources.github.scanning import CrawledRepository
from mcr.sources.saved.parsing import RestInlineComment

_MOST_VERSIONS_KEPT = 100  # GitHub keeps the original and the latest 99.
_STATUSES = {"DELETED": "removed"}  # REST's word differs from GraphQL's for these.
_BASE_CHANGES = ("BaseRefChangedEvent", "BaseRefForcePushedEvent", "AutomaticBaseChangeSucceededEvent")


class BaseChange(Record):
    """The base branch was force-pushed, which records its old tip, or was swapped, which records only its name."""

    at: Time
    old_branch: str | None = None
    old_tip: str | None = None
    merged_at: Time | None = None  # This is set where `old_tip` comes from the old branch's own pull request.


class Details(Record):
    """Until patches are fetched, the pull request's only diff is its final list of files, marked as cut short."""

    pull: pulls.PullRequest
    bases: tuple[str, ...]  # Its heads are compared with these commits, the likeliest first.
    base_changes: tuple[BaseChange, ...]  # The oldest comes first.


def parse_details(node: Json, repository: CrawledRepository) -> Details:
    events = _nodes(node["events"])
    commits = tuple(_commit(each["commit"]) for each in _nodes(node["commits"]))
    files = tuple(map(_file, _nodes(node["files"])))
    whole = {
        "commits": len(commits) >= node["commits"]["totalCount"],
        # GitHub gives null and 0 for a huge pull request.
        "files": bool(node["files"]) and len(files) >= node["changedFiles"],
    }
    file_list = pulls.Comparison(base_sha=node["baseRefOid"], files=files, cut_short=True)
    pull = pulls.PullRequest(
        **_text(node),
        repo=repository.name,
        repo_id=repository.id,
        number=node["number"],
        license=repository.license,
        title=node["title"],
        renames=tuple(map(_rename, _of_kind(events, "RenamedTitleEvent"))),
        author=_account(node),
        created_at=node["createdAt"],
        updated_at=node["updatedAt"],
        merged=bool(node["mergedAt"]),
        merged_at=node["mergedAt"],
        merge_commit_sha=_sha(node["mergeCommit"]),
        head_sha=node["headRefOid"],
        changed_lines=node["additions"] + node["deletions"],
        commits=commits,
        force_pushes=tuple(map(_force_push, _of_kind(events, "HeadRefForcePushedEvent"))),
        inline_comments=tuple(_inline_comments(node)),
        reviews=tuple(_reviews(node, events)),
        conversation=_comments(node),
        issues=tuple(_issue(issue, events, repository) for issue in _nodes(node["issues"])),
        diffs={node["headRefOid"]: file_list} if node["files"] else {},
        cut_short=tuple(name for name, is_whole in whole.items() if not is_whole),
    )
    changes = sorted(map(_base_change, _of_kind(events, *_BASE_CHANGES)), key=lambda change: change.at)
    return Details(pull=pull, bases=_bases(node, commits), base_changes=tuple(changes))


def _base_change(event: Json) -> BaseChange:
    return BaseChange(at=event["createdAt"], old_branch=event.get("oldBase"), old_tip=_sha(event.get("beforeCommit")))


def _bases(node: Json, commits: tuple[pulls.Commit, ...]) -> tuple[str, ...]:
    """The base branch just before the merge holds all that the author merged or rebased on, and none of the heads.

    A fast-forward leaves no such commit, and then the base that GitHub recorded has to do.
    """
    merge = node["mergeCommit"]
    fast_forward = _sha(merge) in {commit.sha for commit in commits}
    parents = [parent["oid"] for parent in _nodes(merge["parents"])] if merge and not fast_forward else []
    return tuple(dict.fromkeys([*parents, node["baseRefOid"]]))


def _nodes(connection: Json | None) -> list[Json]:
    return [node for node in (connection or {}).get("nodes") or () if node]


def _of_kind(events: list[Json], *kinds: str) -> list[Json]:
    return [event for event in events if event["__typename"] in kinds]


def _sha(commit: Json | None) -> str | None:
    return commit["oid"] if commit else None


def _id(node: Json | None) -> int | None:
    return int(node["fullDatabaseId"]) if node and node["fullDatabaseId"] else None


def _account(node: Json) -> pulls.Account:
    if not (author := node["author"]):
        return pulls.Account()
    is_bot = author["__typename"] == "Bot"
    # The login is spelt as REST spells it.
    return pulls.Account(login=author["login"] + "[bot]" * is_bot, is_bot=is_bot)


def _text(node: Json) -> dict[str, Any]:
    return {"body": node["body"], "edits": _revisions(node) if node["lastEditedAt"] else ()}


def _revisions(node: Json) -> tuple[pulls.Revision, ...]:
    """An edit's `diff` is the whole text after it. GitHub does not promise that, so the newest must bear it out."""
    edits = _nodes(node.get("edits"))[::-1]  # They come newest first, which settles ties.
    edits.sort(key=lambda edit: edit["editedAt"])
    versions = [(edit["editedAt"], None if edit["deletedAt"] else edit["diff"]) for edit in edits]
    edited_at, newest = versions.pop() if versions else (node["lastEditedAt"], None)
    if (newest or "").split() != node["body"].split():
        versions = []
    original = None
    if versions and (node["includesCreatedEdit"] or versions[0][0] <= node["createdAt"]):
        original = versions.pop(0)[1]
    if len(edits) >= _MOST_VERSIONS_KEPT:
        original = None  # Nothing tells when it gave way to the versions that were dropped.
    versions = [(node["createdAt"], original), *versions, (max(edited_at, node["lastEditedAt"]), node["body"])]
    return tuple(pulls.Revision(at=at, text=text) for at, text in versions)


def _written(node: Json) -> dict[str, Any]:
    return _text(node) | {"id": _id(node), "author": _account(node)}


def _comments(parent: Json) -> tuple[pulls.Comment, ...]:
    return tuple(pulls.Comment(**_written(node), created_at=node["createdAt"]) for node in _nodes(parent["comments"]))


def _inline_comments(pull: Json) -> Iterator[pulls.InlineComment]:
    for thread in _nodes(pull["threads"]):
        yield from (_inline(node, thread) for node in _nodes(thread["inline"]) if node["state"] != "PENDING")


def _inline(node: Json, thread: Json) -> pulls.InlineComment:
    """A thread that an earlier release stored has no start side and no subject type."""
    review = node["pullRequestReview"]
    saved = RestInlineComment(
        id=node["fullDatabaseId"],
        created_at=max(node["createdAt"], (review and review["submittedAt"]) or ""),
        path=node["path"],
        diff_hunk=node["diffHunk"],
        # Placing it by its time could put it on a head that it was not written on.
        original_commit_id=_sha(node["originalCommit"]) or UNKNOWN_HEAD,
        original_line=node["originalLine"],
        original_start_line=node["originalStartLine"],
        side=thread["diffSide"],
        start_side=thread.get("startDiffSide") or "",
        subject_type=thread.get("subjectType") or node["subjectType"],
        in_reply_to_id=_id(node["replyTo"]),
        pull_request_review_id=_id(review),
    )
    return saved.record({}).replace(**_written(node))


def _reviews(pull: Json, events: list[Json]) -> Iterator[pulls.SubmittedReview]:
    dismissals = [event for event in _of_kind(events, "ReviewDismissedEvent") if event["review"]]
    before_dismissal = {event["review"]["id"]: event["previousReviewState"] for event in dismissals}
    for node in _nodes(pull["reviews"]):
        if node["submittedAt"]:
            yield pulls.SubmittedReview(
                **_written(node),
                created_at=node["submittedAt"],
                state=before_dismissal.get(node["id"], node["state"]),
                commit_sha=_sha(node["commit"]),
            )


def _commit(node: Json) -> pulls.Commit:
    return pulls.Commit(
        sha=node["oid"],
        message=node["message"],
        author_name=(node["author"] or {}).get("name"),
        committed_at=node["committedDate"],
        parents=tuple(parent["oid"] for parent in _nodes(node["parents"])),
    )


def _file(node: Json) -> pulls.FileDiff:
    status = _STATUSES.get(node["changeType"], node["changeType"].lower())
    return pulls.FileDiff(
        path=unquoted(node["path"]), status=status, additions=node["additions"], deletions=node["deletions"]
    )


def _force_push(event: Json) -> pulls.ForcePush:
    return pulls.ForcePush(at=event["createdAt"], before=_sha(event["beforeCommit"]), after=_sha(event["afterCommit"]))


def _rename(event: Json) -> pulls.Rename:
    return pulls.Rename(at=event["createdAt"], previous=event["previousTitle"])


def _issue(node: Json, events: list[Json], repository: CrawledRepository) -> pulls.Issue:
    this = {"id": node["id"]}
    links = [event for event in _of_kind(events, "ConnectedEvent") if this in (event["source"], event["subject"])]
    return pulls.Issue(
        **_text(node),
        number=node["number"],
        repo=None if node["repository"]["databaseId"] == repository.id else node["repository"]["nameWithOwner"],
        title=node["title"],
        renames=tuple(map(_rename, _nodes(node["renames"]))),
        created_at=node["createdAt"],
        linked_at=min((event["createdAt"] for event in links), default=None),
        comments=_comments(node),
    )
