"""Comments and commits as MCR-Bench events, each in its round."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from mcr.building.rounds.heads import Head, by_author, human_comments, opens_round
from mcr.building.rounds.pushes import Pushes
from mcr.changes.diffs import patch_lines
from mcr.changes.interdiff import follow_line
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
    lines: tuple[int, int] | None = None  # These are the first and the last line, at `head_sha`.


def timestamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def place_comments(pull: PullRequest, heads: list[Head], bots: Collection[str]) -> list[PlacedComment]:
    """A thread belongs to the head that it was started on. All else belongs to the round in which it was written."""
    pushes = Pushes(pull)
    round_of = {head.sha: number for number, head in enumerate(heads, 1)}
    first_of = {sha: head.sha for head in heads for sha in head.same_as}
    threads: dict[int | None, PlacedComment] = {}
    placed = []
    for comment in human_comments(pull, bots):
        if isinstance(comment, SubmittedReview) and comment.state == "COMMENTED" and not comment.body:
            continue  # Such a review only holds its inline comments.
        number = max((at for at, head in enumerate(heads, 1) if head.pushed_at <= comment.created_at), default=1)
        written_on = pushes.head_of(comment)
        sha = first_of.get(written_on or "", written_on)
        if isinstance(comment, InlineComment) and (thread := threads.get(comment.reply_to)):
            number, sha = max(number, thread.round), thread.head_sha
        elif sha in round_of and (opens_round(pull, comment) or isinstance(comment, SubmittedReview)):
            number = round_of[sha]
        elif sha in round_of:
            number = max(number, round_of[sha])
        lines = None
        if isinstance(comment, InlineComment):
            origin = comment.commit_sha if comment.commit_sha in first_of else written_on
            there = patch_at(pull, origin, comment.path)
            if (lines := commented_lines(comment, there)) and origin in first_of:
                here = patch_at(pull, sha, comment.path)
                lines = follow_line(there, here, lines[0]), follow_line(there, here, lines[1])
        placed.append(PlacedComment(comment, number, sha, AUTHOR if by_author(pull, comment) else REVIEWER, lines))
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
        state = "COMMENTED" if comment.state == "DISMISSED" else comment.state  # Its dismissal came at an unknown time.
        return event.replace(
            event_type="review_action", state=state, commit_sha=placed.head_sha, review_id=str(comment.id)
        )
    if not isinstance(comment, InlineComment):
        return event.replace(comment_id=str(comment.id))
    start, end = placed.lines or (None, None)
    return event.replace(
        event_type="review_comment",
        file_path=comment.path,
        line_start=start,
        line_end=end,
        diff_hunk=comment.diff_hunk,
        commit_sha=placed.head_sha,
        in_reply_to=str(comment.reply_to) if comment.reply_to else None,
        comment_id=str(comment.id),
    )


def patch_at(pull: PullRequest, sha: str | None, path: str) -> str | None:
    files = pull.diffs[sha].files if sha and sha in pull.diffs else ()
    return next((file.patch for file in files if file.path == path), None)


def commented_lines(comment: InlineComment, patch: str | None) -> tuple[int, int] | None:
    """Returns the lines as the new file numbers them. A comment on removed lines alone is placed where they stood."""
    if not comment.line:
        return None

    def at_head(number: int, side: str) -> int | None:
        if side == "RIGHT":
            return number
        shown = (line for text in (comment.diff_hunk, patch) for line in patch_lines(text))
        return next((line.new for line in shown if line.kind != "+" and line.old == number), None)

    end = at_head(comment.line, comment.side) or comment.line
    if not comment.start_line:
        return end, end
    start_side = comment.start_side or ("LEFT" if comment.start_line > comment.line else comment.side)
    start = at_head(comment.start_line, start_side) or (comment.start_line if start_side == comment.side else end)
    ends_on_removed = any(line.kind == "-" and line.old == comment.line for line in patch_lines(comment.diff_hunk))
    if (start_side, comment.side) == ("RIGHT", "LEFT") and ends_on_removed:
        end = max(start, end - 1)  # The line that follows a removed one is not in the range.
    return min(start, end), end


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
