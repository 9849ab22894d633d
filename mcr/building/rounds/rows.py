"""Each round as a dataset row that shows nothing later than its push."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from mcr.building.rounds.bots import is_bot
from mcr.building.rounds.events import TEXT_GONE, PlacedComment, comment_event, commit_events, place_comments, timestamp
from mcr.building.rounds.heads import Head
from mcr.building.rounds.pushes import Pushes
from mcr.changes.diffs import format_diff
from mcr.changes.interdiff import own_change
from mcr.records.pulls import Commit, Editable, FileDiff, Issue, PullRequest
from mcr.records.tasks import AnswerKey, CodeDiff, CommitSummary, DatasetRow, Event

_SHA = re.compile(r"\b[0-9a-f]{7,40}\b")


class _TextsAt:
    """Texts as they read at one time."""

    def __init__(self, time: datetime, later_shas: set[str]) -> None:
        self.time, self._later_shas = time, later_shas
        self.caveats: set[str] = set()

    def text(self, source: Editable) -> str:
        text = source.body_at(self.time)
        if text is None:
            self.caveats.add("edited_text_left_out")
            return TEXT_GONE
        if text and source.edits is None:
            self.caveats.add("edit_history_not_recorded")
        # Where history is not recorded, a sha from the future betrays a later edit.
        return _SHA.sub(lambda sha: "[commit]" if self._is_later(sha[0]) else sha[0], text)

    def _is_later(self, prefix: str) -> bool:
        return any(sha.startswith(prefix) for sha in self._later_shas)


def round_rows(pull: PullRequest, heads: list[Head], language: str, bots: Collection[str]) -> Iterator[DatasetRow]:
    """Every head needs its diff in `pull.diffs`."""
    pushes = Pushes(pull)
    comments = place_comments(pull, heads, bots)
    later_shas = {*pushes.commits, *(head.sha for head in heads), pull.merge_commit_sha or ""}
    earlier_commits: list[Event] = []
    earlier_files: tuple[FileDiff, ...] = ()
    for number, head in enumerate(heads, 1):
        comparison = pull.diffs[head.sha]
        change = format_diff(own_change(earlier_files, comparison.files), official=True)
        lineage = pushes.ancestry(head.sha) or [Commit(sha=head.sha, committed_at=head.pushed_at)]
        commits = [commit for commit in lineage if commit.sha in later_shas or commit.sha == head.sha]
        later_shas = later_shas - {commit.sha for commit in commits}
        view = _TextsAt(head.pushed_at, later_shas)
        shown = [
            comment_event(placed, view.text(placed.comment))
            for placed in comments
            if placed.round < number and placed.comment.created_at < head.pushed_at
        ]
        description = view.text(pull)
        issues = [_issue(issue, view, bots) for issue in pull.issues if _was_linked(issue, pull, description, view)]
        yield DatasetRow(
            task_id=f"{pull.repo.replace('/', '__')}-{pull.number}_round{number}",
            repo=pull.repo,
            pr_number=pull.number,
            round=number,
            language=language,
            head_sha=head.sha,
            base_sha=comparison.base_sha,
            pr_title=pull.title_at(head.pushed_at),
            pr_description=description,
            linked_issues=issues,
            events_up_to_round=tuple(sorted(earlier_commits + shown, key=lambda event: event.round_id)),
            code_diff=CodeDiff(
                commits=tuple(CommitSummary(sha=commit.sha, message=commit.message) for commit in commits), diff=change
            ),
            cumulative_diff=format_diff(comparison.files),
            reviewed=head.opened_at is not None,
            pushed_at=head.pushed_at,
            caveats=(*sorted(view.caveats), *_gaps(pull, comparison.files, pushes.arrival(head.sha))),
            ground_truth=AnswerKey(defects=(), discussion=_discussion(comments, number)),
        )
        earlier_commits += commit_events(commits, number, head, change)
        earlier_files = comparison.files


def _discussion(comments: list[PlacedComment], number: int) -> tuple[Event, ...]:
    return tuple(comment_event(placed, placed.comment.body) for placed in comments if placed.round == number)


def _was_linked(issue: Issue, pull: PullRequest, description: str, view: _TextsAt) -> bool:
    """GitHub dates only links made in its sidebar. One that the description makes is no older than that wording."""
    if issue.linked_at and issue.linked_at > view.time:
        return False
    mention = re.compile(rf"(#|issues/|GH-){issue.number}\b", re.IGNORECASE)
    if mention.search(pull.body) and not mention.search(description):
        return False
    return issue.created_at is None or issue.created_at <= max(view.time, pull.created_at or view.time)


def _issue(issue: Issue, view: _TextsAt, bots: Collection[str]) -> dict[str, Any]:
    comments = [
        {"author": each.author.login or "ghost", "created_at": timestamp(each.created_at), "body": view.text(each)}
        for each in sorted(issue.comments, key=lambda comment: (comment.created_at, comment.id))
        if each.created_at < view.time and not is_bot(each.author, bots)
    ]
    shown = {"number": issue.number, "title": issue.title_at(view.time), "description": view.text(issue)}
    return shown | {"comments": comments} | ({"repo": issue.repo} if issue.repo else {})


def _gaps(pull: PullRequest, files: tuple[FileDiff, ...], arrival: datetime | None) -> Iterator[str]:
    if arrival is None:
        yield "push_time_not_recorded"
    if pull.renames is None:
        yield "title_history_not_recorded"
    if pull.author is None:
        yield "author_not_recorded"
    for file in files:
        if file.patch is None and (file.status != "renamed" or file.additions + file.deletions):
            yield f"no_patch: {file.path}"
