"""Comments and commits as MCR-Bench events, each in its round."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from mcr.building.rounds.heads import Head, by_author, human_comments, opens_round
from mcr.building.rounds.pushes import Pushes
from mcr.changes.diffs import patch_lines
from mcr.labels.threads import AUTHOR, REVIEWER
from mcr.records.pulls import Comment, Commit, InlineComment, PullRequest, SubmittedReview
from mcr.records.tasks import Event

TEXT_GONE = "[This text was edited later, and its earlier version is gone.]"
TEXT_UNDATED = "[This text is withheld, because it may have been edited later.]"


@dataclass(frozen=True)
class PlacedComment:
    comment: Comment
    round: int
    head_sha: str | None
    role: str


def timestamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def place_comments(pull: PullRequest, heads: list[Head], bots: Collection[str]) -> list[PlacedComment]:
    """A thread belongs to the head that it was started on. All else belongs to the round in which it was written."""
    pushes = Pushes(pull)
    round_of = {head.sha: number for number, head in enumerate(heads, 1)}
    threads: dict[int | None, PlacedComment] = {}
    placed = []
    for comment in human_comments(pull, bots):
        if isinstance(comment, SubmittedReview) and comment.state == "COMMENTED" and not comment.body:
            continue  # only the envelope of inline comments
        number = max((at for at, head in enumerate(heads, 1) if head.pushed_at <= comment.created_at), default=1)
        sha = pushes.head_of(comment)
        if isinstance(comment, InlineComment) and (thread := threads.get(comment.reply_to)):
            number, sha = max(number, thread.round), thread.head_sha
        elif sha in round_of and (opens_round(pull, comment) or isinstance(comment, SubmittedReview)):
            number = round_of[sha]
        elif sha in round_of:
            number = max(number, round_of[sha])
        placed.append(PlacedComment(comment, number, sha, AUTHOR if by_author(pull, comment) else REVIEWER))
        if isinstance(comment, InlineComment):
            threads[comment.id] = placed[-1]
    return placed


def comment_event(placed: PlacedComment, body: str | None) -> Event:
    comment = placed.comment
    event = Event(
        event_id=f"comment_{comment.id}_{placed.round}",
        round_id=placed.round,
        event_type="issue_comment",
        author=comment.author.login or "ghost",
        author_role=placed.role,
        created_at=timestamp(comment.created_at),
        body=TEXT_GONE if body is None else body,
    )
    if isinstance(comment, SubmittedReview):
        state = "COMMENTED" if comment.state == "DISMISSED" else comment.state  # its dismissal came at an unknown time
        return event.replace(
            event_type="review_action", state=state, commit_sha=placed.head_sha, review_id=str(comment.id)
        )
    if not isinstance(comment, InlineComment):
        return event.replace(comment_id=str(comment.id))
    end = _line_at_head(comment, comment.line)
    return event.replace(
        event_type="review_comment",
        file_path=comment.path,
        line_start=_line_at_head(comment, comment.start_line) or end,
        line_end=end,
        diff_hunk=comment.diff_hunk,
        commit_sha=placed.head_sha,
        in_reply_to=str(comment.reply_to) if comment.reply_to else None,
        comment_id=str(comment.id),
    )


def _line_at_head(comment: InlineComment, number: int | None) -> int | None:
    """A comment on a removed line is placed where that line stood."""
    if comment.side == "RIGHT":
        return number
    lines = patch_lines(comment.diff_hunk)
    return next((line.new for line in lines if line.kind != "+" and line.old == number), number)


def commit_events(commits: list[Commit], number: int, head: Head, change: str) -> list[Event]:
    """The round's change goes with its head, as the patches of single commits are not fetched."""
    return [
        Event(
            event_id=f"commit_{commit.sha[:8]}_{number}",
            round_id=number,
            event_type="commit",
            author=commit.author_name or "unknown",
            author_role=AUTHOR,
            created_at=timestamp(min(commit.committed_at, head.pushed_at)),
            body=commit.message,
            commit_sha=commit.sha,
            commit_message=commit.message,
            patch=change if commit.sha == head.sha else "",
            parent_sha=commit.parents[0] if commit.parents else None,
            sequence=sequence,
        )
        for sequence, commit in enumerate(commits, 1)
    ]
