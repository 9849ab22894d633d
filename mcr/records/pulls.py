"""A pull request as GitHub holds it. A crawled one and a saved one both become this record."""

from datetime import datetime
from typing import Literal

from mcr.records.base import FORMAT_VERSION, FormatVersion, Record, Time


class Account(Record):
    login: str | None = None  # None for a deleted account, which counts as a person
    is_bot: bool = False  # as GitHub says; `mcr.building.rounds.bots` also knows the bots that are ordinary users


class Revision(Record):
    at: Time
    text: str | None  # None where this version is gone


class Editable(Record):
    body: str = ""
    # Every version, oldest first, the original included. Empty if never edited; None if history was not recorded.
    edits: tuple[Revision, ...] | None = None
    updated_at: Time | None = None  # no edit came later, although other changes move this time too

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
    renames: tuple[Rename, ...] | None = None  # None if not recorded

    def title_at(self, time: datetime) -> str:
        later = [rename for rename in self.renames or () if rename.at > time]
        return min(later, key=lambda rename: rename.at).previous if later else self.title


class Comment(Editable):
    id: int
    author: Account = Account()
    created_at: Time


class InlineComment(Comment):
    path: str
    line: int | None = None  # in `commit_sha`, not in today's head; None for a comment on the whole file
    start_line: int | None = None
    side: Literal["LEFT", "RIGHT"] = "RIGHT"
    start_side: Literal["LEFT", "RIGHT"] | None = None  # only where it is known to differ from `side`
    diff_hunk: str = ""
    commit_sha: str | None = None  # the commit that it was written on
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
    patch: str | None = None  # None for binary, oversized or unreadable files
    blob: str | None = None  # only of a file with no patch, as nothing else shows that a push changed it


class Comparison(Record):
    """The three-dot diff of one head."""

    base_sha: str  # the merge base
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
    repo: str | None = None  # only for an issue of another repository
    created_at: Time | None = None
    linked_at: Time | None = None  # only for a link made by hand, in the sidebar
    comments: tuple[Comment, ...] = ()


class PullRequest(Titled):
    format_version: FormatVersion = FORMAT_VERSION
    repo: str
    repo_id: int | None = None  # GitHub's, which outlives a rename
    number: int
    license: str | None = None  # the repository's, as an SPDX id
    author: Account | None = None  # None if not recorded
    created_at: Time | None = None
    merged: bool
    merged_at: Time | None = None
    merge_commit_sha: str | None = None
    head_sha: str
    changed_lines: int
    commits: tuple[Commit, ...] = ()  # of the final head, oldest first
    displaced_commits: tuple[Commit, ...] = ()  # force-pushed away, where still known
    force_pushes: tuple[ForcePush, ...] = ()
    inline_comments: tuple[InlineComment, ...] = ()
    reviews: tuple[SubmittedReview, ...] = ()
    conversation: tuple[Comment, ...] = ()
    issues: tuple[Issue, ...] = ()
    diffs: dict[str, Comparison] = {}  # by head sha
    cut_short: tuple[str, ...] = ()  # the lists that GitHub gave only in part, such as "commits"

    @property
    def pr_id(self) -> str:
        return f"{self.repo}#{self.number}"


class Rejection(Record):
    format_version: FormatVersion = FORMAT_VERSION
    pr: str
    reasons: tuple[str, ...]  # codes from `mcr.building.filters.rules.REASONS`
    detail: str | None = None
