"""Which heads of a pull request are rounds."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from mcr.building.rounds.bots import is_bot, summons_bot
from mcr.building.rounds.pushes import DAWN, Pushes
from mcr.changes.interdiff import edits_of, is_opaque, own_change
from mcr.records.pulls import Comment, Comparison, InlineComment, PullRequest, SubmittedReview

UNKNOWN_HEAD = "unknown"  # It was reviewed, then force-pushed away, and nothing records its sha.


@dataclass(frozen=True)
class Head:
    sha: str
    pushed_at: datetime
    opened_at: datetime | None  # This is the time of its first review. It is None for a merged head that had none.
    same_as: tuple[str, ...] = ()  # These later heads left its change as it was.


def human_comments(pull: PullRequest, bots: Collection[str]) -> list[Comment]:
    """All that people said before the merge, in the order of time."""
    everything = {(type(each), each.id): each for each in (*pull.inline_comments, *pull.reviews, *pull.conversation)}
    comments = [
        comment
        for comment in everything.values()
        if not is_bot(comment.author, bots) and not summons_bot(comment.body, bots)
        if pull.merged_at is None or comment.created_at < pull.merged_at
    ]
    return sorted(comments, key=lambda comment: (comment.created_at, isinstance(comment, SubmittedReview), comment.id))


def by_author(pull: PullRequest, comment: Comment) -> bool:
    author = pull.author.login if pull.author else None
    return author is not None and (comment.author.login or "").lower() == author.lower()


def opens_round(pull: PullRequest, comment: Comment) -> bool:
    starts_thread = isinstance(comment, InlineComment) and comment.reply_to is None
    asks_for_changes = isinstance(comment, SubmittedReview) and comment.state == "CHANGES_REQUESTED"
    return (starts_thread or asks_for_changes) and not by_author(pull, comment)


def round_heads(pull: PullRequest, bots: Collection[str] = (), published: Collection[str] = ()) -> list[Head]:
    """The reviewed heads in the order of their pushes, then the merged head if it is a later one.

    A head that revises nothing belongs to the round before it, unless it was `published` as a round of its own.
    """
    pushes = Pushes(pull)
    openings = [
        (comment.created_at, pushes.head_of(comment) or UNKNOWN_HEAD)
        for comment in human_comments(pull, bots)
        if opens_round(pull, comment)
    ]
    opened_at: dict[str, datetime | None] = {pull.head_sha: None} | {sha: at for at, sha in reversed(openings)}

    def pushed_at(sha: str, opened: datetime | None) -> datetime:
        if arrival := pushes.arrival(sha):
            return min(arrival, opened or arrival)
        # The commit is gone. It came after any force push, and any review of another head, that preceded its own.
        limit = opened or pull.merged_at or datetime.max.replace(tzinfo=DAWN.tzinfo)
        if gone_at := pushes.gone_at(sha):  # A review can come late, when its head has long been replaced.
            limit = min(limit, gone_at - timedelta(seconds=1))
        return max(pushes.last_force_push(limit), *(at for at, _ in openings if at < limit), pull.created_at or DAWN)

    place = {commit.sha: at for at, commit in enumerate(pull.commits)}
    heads = [Head(sha, pushed_at(sha, opened), opened) for sha, opened in opened_at.items()]

    def order(head: Head) -> tuple[bool, datetime, bool, int]:
        is_guess = pushes.arrival(head.sha) is None  # A guess is the earliest time possible, so it loses a tie.
        return head.sha == pull.head_sha, head.pushed_at, is_guess, place.get(head.sha, len(place))

    rounds: list[Head] = []
    for head in sorted(heads, key=order):
        last = rounds[-1] if rounds and head.sha not in published else None
        if last and _revises_nothing(
            pull.diffs.get(last.sha), pull.diffs.get(head.sha), pushes.only_merges(last.sha, head.sha)
        ):
            opened = min(filter(None, (last.opened_at, head.opened_at)), default=None)
            rounds[-1] = replace(last, opened_at=opened, same_as=(*last.same_as, head.sha))
        else:
            rounds.append(head)
    return rounds


def _revises_nothing(before: Comparison | None, after: Comparison | None, only_merges: bool) -> bool:
    """A merge of the base, a rebase, a squash or an empty commit revises nothing.

    Returns False where the diffs cannot tell.
    """
    if not (before and after) or before.cut_short or after.cut_short:
        return False
    same_base = before.base_sha == after.base_sha
    if same_base and any(is_opaque(file) and not file.blob for file in after.files):
        return False
    # The base may have renamed a file, or gained a part of the change, as it does under a stack of pull requests.
    if only_merges and not same_base and edits_of(after.files) <= edits_of(before.files):
        return True
    return not own_change(before.files, after.files, same_base=same_base)


def was_revised(pull: PullRequest, heads: list[Head]) -> bool:
    """Did another head arrive after a review?"""
    pushes = Pushes(pull)
    return any(
        (pushes.arrival(later.sha) or later.pushed_at) >= head.opened_at
        or any(push.at > head.opened_at for push in pull.force_pushes)
        for at, head in enumerate(heads)
        if head.opened_at
        for later in heads[at + 1 :]
    )
