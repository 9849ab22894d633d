"""Each round as a dataset row that shows nothing later than its push."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from mcr.building.rounds.bots import is_bot
from mcr.building.rounds.events import (
    TEXT_GONE,
    TEXT_UNDATED,
    PlacedComment,
    comment_event,
    commit_events,
    place_comments,
    timestamp,
)
from mcr.building.rounds.heads import Head
from mcr.building.rounds.pushes import Pushes
from mcr.changes.diffs import format_diff
from mcr.changes.interdiff import own_change
from mcr.records.pulls import Commit, Comparison, Editable, FileDiff, Issue, PullRequest, Titled
from mcr.records.tasks import AnswerKey, CodeDiff, CommitSummary, DatasetRow, Event

_SHA = re.compile(r"\b[0-9a-f]{7,40}\b")
WITHHELD = "undated_text_withheld"
SHOWN_UNDATED = _BODY_UNDATED, _TITLE_UNDATED = "edit_history_not_recorded", "title_history_not_recorded"


class _TextsAt:
    """Texts as they read at one time. One whose wording of that time is not known is withheld, unless vouched for."""

    def __init__(self, time: datetime, later_shas: set[str], vouched: bool) -> None:
        self.time, self._later_shas, self._vouched = time, later_shas, vouched
        self.caveats: set[str] = set()

    def text(self, source: Editable) -> str:
        text = source.body_at(self.time)
        if text is None:
            self.caveats.add("edited_text_left_out")
            return TEXT_GONE
        if text and source.edits is None:
            if self._vouched:
                self.caveats.add(_BODY_UNDATED)
            elif self._withholds(source):
                return TEXT_UNDATED
        # Where history is not recorded, a sha from the future betrays a later edit.
        return _SHA.sub(lambda sha: "[commit]" if self._is_later(sha[0]) else sha[0], text)

    def title(self, source: Titled) -> str:
        return "" if source.renames is None and self._withholds(source) else source.title_at(self.time)

    def _withholds(self, source: Editable) -> bool:
        if self._vouched or source.is_unchanged_since(self.time):
            return False
        self.caveats.add(WITHHELD)
        return True

    def _is_later(self, prefix: str) -> bool:
        return any(sha.startswith(prefix) for sha in self._later_shas)


def round_rows(
    pull: PullRequest, heads: list[Head], language: str, bots: Collection[str], vouched: bool
) -> Iterator[DatasetRow]:
    """Every head needs its diff in `pull.diffs`."""
    pushes = Pushes(pull)
    comments = place_comments(pull, heads, bots)
    later_shas = {
        *pushes.commits,
        *(sha for head in heads for sha in (head.sha, *head.same_as)),
        pull.merge_commit_sha or "",
    }
    earlier_commits: list[Event] = []
    earlier = Comparison(base_sha="", files=())
    for number, head in enumerate(heads, 1):
        comparison = pull.diffs[head.sha]
        same_base = earlier.base_sha == comparison.base_sha
        change = format_diff(own_change(earlier.files, comparison.files, same_base=same_base), official=True)
        lineage = pushes.ancestry(head.sha) or [Commit(sha=head.sha, committed_at=head.pushed_at)]
        commits = [commit for commit in lineage if commit.sha in later_shas or commit.sha == head.sha]
        later_shas = later_shas - {commit.sha for commit in commits}
        view = _TextsAt(head.pushed_at, later_shas, vouched)
        shown = [
            comment_event(placed, view.text(placed.comment))
            for placed in comments
            if placed.round < number and placed.comment.created_at < head.pushed_at
        ]
        title, description = view.title(pull), view.text(pull)
        issues = [_issue(issue, view, bots) for issue in pull.issues if _was_linked(issue, pull, description, view)]
        yield DatasetRow(
            task_id=f"{pull.repo.replace('/', '__')}-{pull.number}_round{number}",
            repo=pull.repo,
            pr_number=pull.number,
            round=number,
            language=language,
            head_sha=head.sha,
            base_sha=comparison.base_sha,
            pr_title=title,
            pr_description=description,
            linked_issues=issues,
            events_up_to_round=tuple(sorted(earlier_commits + shown, key=lambda event: event.round_id)),
            code_diff=CodeDiff(
                commits=tuple(CommitSummary(sha=commit.sha, message=commit.message) for commit in commits), diff=change
            ),
            cumulative_diff=format_diff(comparison.files),
            reviewed=head.opened_at is not None,
            pushed_at=head.pushed_at,
            caveats=(*sorted(view.caveats), *_gaps(pull, comparison.files, pushes.arrival(head.sha), vouched)),
            ground_truth=AnswerKey(defects=(), discussion=_discussion(comments, number)),
        )
        earlier_commits += commit_events(commits, number, head, change)
        earlier = comparison


def _discussion(comments: list[PlacedComment], number: int) -> tuple[Event, ...]:
    return tuple(comment_event(placed, placed.comment.body) for placed in comments if placed.round == number)


def _was_linked(issue: Issue, pull: PullRequest, description: str, view: _TextsAt) -> bool:
    """GitHub dates only links made in its sidebar. A link made by the description is as old as that wording at most."""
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
    shown = {"number": issue.number, "title": view.title(issue), "description": view.text(issue)}
    return shown | {"comments": comments} | ({"repo": issue.repo} if issue.repo else {})


def _gaps(pull: PullRequest, files: tuple[FileDiff, ...], arrival: datetime | None, vouched: bool) -> Iterator[str]:
    if arrival is None:
        yield "push_time_not_recorded"
    if pull.renames is None and vouched:
        yield _TITLE_UNDATED
    if pull.author is None:
        yield "author_not_recorded"
    for file in files:
        if file.patch is None and (file.status != "renamed" or file.additions + file.deletions):
            yield f"no_patch: {file.path}"
