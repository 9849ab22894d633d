"""Reading a pull request that was saved with GitHub's REST field names. A missing or null field was not recorded."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasPath, BeforeValidator, Field

from mcr.changes.diffs import patch_lines, unquoted
from mcr.errors import McrError
from mcr.records import pulls
from mcr.records.base import Record, Time
from mcr.storage.files import read_json

MOST_FILES_COMPARED = 300  # GitHub stops there without saying so.

_SIDES: dict[str, Literal["LEFT", "RIGHT"]] = {"LEFT": "LEFT", "RIGHT": "RIGHT"}
_Text = Annotated[str, BeforeValidator(lambda value: value or "")]
_Path = Annotated[str, AfterValidator(unquoted)]


def _at(*path: str, default: Any = None) -> Any:
    return Field(default, validation_alias=AliasPath(*path))


class _User(Record):
    login: str | None = None
    type: _Text = ""


def _account(user: _User | None) -> pulls.Account:
    return pulls.Account(login=user.login, is_bot=user.type.lower() == "bot") if user else pulls.Account()


class _Written(Record):
    id: int
    user: _User | None = None
    body: _Text = ""

    def common(self) -> dict[str, Any]:
        return {"id": self.id, "author": _account(self.user), "body": self.body}


class _SavedComment(_Written):
    created_at: Time
    updated_at: Time | None = None

    def common(self) -> dict[str, Any]:
        dates = {"edits": ()} if self.updated_at == self.created_at else {"updated_at": self.updated_at}
        return super().common() | dates | {"created_at": self.created_at}


class RestInlineComment(_SavedComment):
    path: _Path
    diff_hunk: _Text = ""
    original_commit_id: str | None = None
    original_line: int | None = None
    original_start_line: int | None = None
    line: int | None = None  # This and the next field are at the latest head, so they tell only how long the range is.
    start_line: int | None = None
    side: _Text = ""
    start_side: _Text = ""
    subject_type: _Text = ""
    in_reply_to_id: int | None = None
    pull_request_review_id: int | None = None

    def record(self, submitted: dict[int | None, Time]) -> pulls.InlineComment:
        # The hunk ends at the line that was commented on, which older records do not give.
        on_file = self.subject_type.lower() == "file"  # GitHub puts such a comment on line 1.
        needs_hunk = not on_file and not (self.original_line and self.side)
        last = next(reversed(patch_lines(self.diff_hunk)), None) if needs_hunk else None
        left = self.side.upper() == "LEFT" or (not self.side and last is not None and last.kind == "-")
        line = self.original_line or ((last.old if left else last.new) if last else None)
        start, start_side = self.original_start_line, _SIDES.get(self.start_side.upper())
        if line and self.line and self.start_line and not (start or self.original_line):
            start = max(1, line - (self.line - self.start_line))
        # Nobody saw a comment before its review was submitted.
        seen_at = max(self.created_at, submitted.get(self.pull_request_review_id, self.created_at))
        return pulls.InlineComment(
            **self.common() | {"created_at": seen_at},
            path=self.path,
            line=None if on_file else line,
            start_line=None if on_file else start,
            start_side=start_side if start and start_side != ("LEFT" if left else "RIGHT") else None,
            side="LEFT" if left else "RIGHT",
            diff_hunk=self.diff_hunk,
            commit_sha=self.original_commit_id,
            reply_to=self.in_reply_to_id,
            review_id=self.pull_request_review_id,
        )


class _SavedReview(_Written):
    state: str
    submitted_at: Time | None = None  # This is absent while the review is pending.
    commit_id: str | None = None


class _Sha(Record):
    sha: str


class RestCommit(_Sha):
    message: _Text = _at("commit", "message", default="")
    author_name: str | None = _at("commit", "author", "name")
    committed_at: Time = Field(validation_alias=AliasPath("commit", "committer", "date"))
    parents: tuple[_Sha, ...] = ()

    def record(self) -> pulls.Commit:
        return pulls.Commit(**dict(self) | {"parents": tuple(parent.sha for parent in self.parents)})


class _SavedFile(Record):
    path: _Path = Field(validation_alias="filename")
    previous_path: _Path | None = _at("previous_filename")
    status: Annotated[str, BeforeValidator(lambda status: str(status).lower())] = "modified"
    additions: int = 0
    deletions: int = 0
    patch: str | None = None
    sha: str | None = None

    def record(self) -> pulls.FileDiff:
        is_unshown = not self.patch and (self.status != "renamed" or self.additions + self.deletions)
        return pulls.FileDiff(**self.model_dump(exclude={"sha"}), blob=self.sha if is_unshown else None)


class RestComparison(Record):
    merge_base_commit: _Sha
    files: tuple[_SavedFile, ...]

    def record(self) -> pulls.Comparison:
        return pulls.Comparison(
            base_sha=self.merge_base_commit.sha,
            files=tuple(file.record() for file in self.files),
            cut_short=len(self.files) >= MOST_FILES_COMPARED,
        )


class _TimelineEvent(Record):
    event: _Text = ""
    created_at: Time | None = None
    commit_id: str | None = None
    previous_title: _Text = _at("rename", "from", default="")
    dismissed_id: int | None = _at("dismissed_review", "review_id")
    dismissed_state: str | None = _at("dismissed_review", "state")


class _SavedIssue(Record):
    number: int
    title: _Text = ""
    body: _Text = ""
    created_at: Time | None = None
    updated_at: Time | None = None
    issue_comments: tuple[_SavedComment, ...] | None = None


class _SavedPull(Record):
    number: int = Field(ge=0, lt=2**63)
    title: _Text
    body: _Text = ""
    user: _User | None = None
    html_url: _Text = ""
    repo: str | None = _at("base", "repo", "full_name")
    repo_id: int | None = _at("base", "repo", "id")
    license: str | None = _at("base", "repo", "license", "spdx_id")
    head: _Sha
    created_at: Time | None = None
    updated_at: Time | None = None
    merged: bool | None = None
    merged_at: Time | None = None
    merge_commit_sha: str | None = None
    additions: int | None = None
    deletions: int | None = None
    commits: int = 0


class _Saved(Record):
    pull: _SavedPull
    commits: tuple[RestCommit, ...] | None = None
    review_comments: tuple[RestInlineComment, ...] | None = None
    compare: dict[str, RestComparison | None] | None = None
    reviews: tuple[_SavedReview, ...] | None = None
    issue_comments: tuple[_SavedComment, ...] | None = None
    timeline: tuple[_TimelineEvent, ...] | None = None
    linked_issues: tuple[_SavedIssue, ...] | None = None

    def events(self, kind: str) -> list[tuple[Time, _TimelineEvent]]:
        return [(each.created_at, each) for each in self.timeline or () if each.created_at and each.event == kind]


def repo_of_file(path: Path) -> str:
    return path.resolve().parent.name.replace("__", "/", 1)


def read_saved(path: Path) -> pulls.PullRequest:
    saved = read_json(path, _Saved)
    pull = saved.pull
    in_url = re.search(r"/([^/]+/[^/]+)/pull/\d+$", pull.html_url)
    repo = pull.repo or (in_url[1] if in_url else repo_of_file(path))
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo):
        raise McrError(f"{path}:1: pull.base.repo.full_name: {repo!r} is not OWNER/NAME")
    diffs = {sha: comparison.record() for sha, comparison in (saved.compare or {}).items() if comparison}
    final_files = diffs[pull.head.sha].files if pull.head.sha in diffs else ()
    reviews = _reviews(saved)
    submitted: dict[int | None, Time] = {review.id: review.created_at for review in reviews}
    pending = {review.id for review in saved.reviews or ()} - set(submitted)
    renames = tuple(pulls.Rename(at=at, previous=event.previous_title) for at, event in saved.events("renamed"))
    return pulls.PullRequest(
        repo=repo,
        repo_id=pull.repo_id,
        number=pull.number,
        license=pull.license,
        title=pull.title,
        renames=None if saved.timeline is None else renames,
        body=pull.body,
        author=_account(pull.user) if "user" in pull.model_fields_set else None,
        created_at=pull.created_at,
        updated_at=pull.updated_at,
        merged=bool(pull.merged or pull.merged_at),
        merged_at=pull.merged_at,
        merge_commit_sha=pull.merge_commit_sha,
        head_sha=pull.head.sha,
        changed_lines=(pull.additions or 0) + (pull.deletions or 0)
        or sum(file.additions + file.deletions for file in final_files),
        commits=tuple(commit.record() for commit in saved.commits or ()),
        force_pushes=tuple(
            pulls.ForcePush(at=at, after=event.commit_id) for at, event in saved.events("head_ref_force_pushed")
        ),
        inline_comments=tuple(
            comment.record(submitted)
            for comment in saved.review_comments or ()
            if comment.pull_request_review_id not in pending
        ),
        reviews=reviews,
        conversation=_comments(saved.issue_comments),
        issues=tuple(
            pulls.Issue(**issue.model_dump(exclude={"issue_comments"}), comments=_comments(issue.issue_comments))
            for issue in saved.linked_issues or ()
        ),
        diffs=diffs,
        cut_short=("commits",) if pull.commits > len(saved.commits or ()) else (),
    )


def _comments(saved: tuple[_SavedComment, ...] | None) -> tuple[pulls.Comment, ...]:
    return tuple(pulls.Comment(**comment.common()) for comment in saved or ())


def _reviews(saved: _Saved) -> tuple[pulls.SubmittedReview, ...]:
    before_dismissal = {event.dismissed_id: event.dismissed_state for _, event in saved.events("review_dismissed")}
    return tuple(
        pulls.SubmittedReview(
            **review.common(),
            created_at=review.submitted_at,
            state=(before_dismissal.get(review.id) or review.state).upper(),
            commit_sha=review.commit_id,
        )
        for review in saved.reviews or ()
        if review.submitted_at
    )
