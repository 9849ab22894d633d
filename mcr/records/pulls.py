"""A pull request as GitHub holds it. A crawled one and a saved one both become this record."""

from datetime import datetime
from typing import Literal

from mcr.records.base import FORMAT_VERSION, FormatVersion, Record, Time


class Account(Record):
    login: str | None = None  # This is None for a deleted account, which counts as a person.
    # This is what GitHub says. `mcr.building.rounds.bots` also knows the bots that are ordinary users.
    is_bot: bool = False


class Revision(Record):
    at: Time
    text: str | None  # This is None where the version is gone.


class Editable(Record):
    body: str = ""
    # This holds every version, oldest first, the original included. It is empty if the text was never edited, and None
    # if history was not recorded.
    edits: tuple[Revision, ...] | None = None
    updated_at: Time | None = None  # No edit came later, although other changes move this time too.

    def is_unchanged_since(self, time: datetime) -> bool:
        return self.updated_at is not None and self.updated_at <= time

    def body_at(self, time: datetime) -> str | None:
        """What the text said at that time, or None where that version is gone."""
        if not self.edits:
            return self.body
        return next((edit for edit in reversed(self.edits) if edit.at <= time), self.edits[0]).text


class Rename(Record):
    at: Time
    previous: str


class Titled(Editable):
    title: str = ""
    renames: tuple[Rename, ...] | None = None  # This is None if it was not recorded.

    def title_at(self, time: datetime) -> str:
        later = [rename for rename in self.renames or () if rename.at > time]
        return min(later, key=lambda rename: rename.at).previous if later else self.title


class Comment(Editable):
    id: int
    author: Account = Account()
    created_at: Time


class InlineComment(Comment):
    path: str
    # The line is in `commit_sha`, not in today's head. It is None for a comment on the whole file.
    line: int | None = None
    start_line: int | None = None
    side: Literal["LEFT", "RIGHT"] = "RIGHT"
    start_side: Literal["LEFT", "RIGHT"] | None = None  # This is set only where it is known to differ from `side`.
    diff_hunk: str = ""
    commit_sha: str | None = None  # The comment was written on this commit.
    reply_to: int | None = None
    review_id: int | None = None


class SubmittedReview(Comment):
    """`created_at` is when it was submitted. A dismissed review carries the state that it had before."""

    state: str
    commit_sha: str | None = None


class FileDiff(Record):
    path: str
    previous_path: str | None = None
    status: str = "modified"
    additions: int = 0
    deletions: int = 0
    patch: str | None = None  # This is None for binary, oversized or unreadable files.
    blob: str | None = None  # This is set only for a file with no patch, as nothing else shows that a push changed it.


class Comparison(Record):
    """The three-dot diff of one head."""

    base_sha: str  # This is the merge base.
    files: tuple[FileDiff, ...]
    cut_short: bool = False


class Commit(Record):
    sha: str
    message: str = ""
    author_name: str | None = None
    committed_at: Time
    parents: tuple[str, ...] = ()


class ForcePush(Record):
    at: Time
    before: str | None = None
    after: str | None = None


class Issue(Titled):
    number: int
    repo: str | None = None  # This is set only for an issue of another repository.
    created_at: Time | None = None
    linked_at: Time | None = None  # This is set only for a link made by hand, in the sidebar.
    comments: tuple[Comment, ...] = ()


class PullRequest(Titled):
    format_version: FormatVersion = FORMAT_VERSION
    repo: str
    repo_id: int | None = None  # This is GitHub's id, which outlives a rename.
    number: int
    license: str | None = None  # This is the repository's licence, as an SPDX id.
    author: Account | None = None  # This is None if it was not recorded.
    created_at: Time | None = None
    merged: bool
    merged_at: Time | None = None
    merge_commit_sha: str | None = None
    head_sha: str
    changed_lines: int
    commits: tuple[Commit, ...] = ()  # These are the final head's commits, oldest first.
    displaced_commits: tuple[Commit, ...] = ()  # These were force-pushed away, but are still known.
    force_pushes: tuple[ForcePush, ...] = ()
    inline_comments: tuple[InlineComment, ...] = ()
    reviews: tuple[SubmittedReview, ...] = ()
    conversation: tuple[Comment, ...] = ()
    issues: tuple[Issue, ...] = ()
    diffs: dict[str, Comparison] = {}  # Each diff is under its head's sha.
    cut_short: tuple[str, ...] = ()  # GitHub gave these lists, such as "commits", only in part.

    @property
    def pr_id(self) -> str:
        return f"{self.repo}#{self.number}"


class Rejection(Record):
    format_version: FormatVersion = FORMAT_VERSION
    pr: str
    reasons: tuple[str, ...]  # These are codes from `mcr.building.filters.rules.REASONS`.
    detail: str | None = None
