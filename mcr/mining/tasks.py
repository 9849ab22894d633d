"""A commit as a task. One function builds bugs and controls alike, from the commit alone."""

from collections.abc import Sequence

from mcr.diffs import format_diff, parse_diff
from mcr.mining.annotators import Bug
from mcr.mining.changes import FileChange, file_changes
from mcr.mining.history import Commit
from mcr.mining.sources import main_language
from mcr.records.labels import State
from mcr.records.tasks import AnswerKey, CodeDiff, CommitSummary, DatasetRow, Defect, Event

_MOST_CHARACTERS_A_LINE = 500  # on average; a few lines of minified code can fill any prompt


def fits(diff: str, max_lines: int) -> bool:
    """Is it a change that one would review?"""
    if len(diff) > _MOST_CHARACTERS_A_LINE * max(max_lines, 100):
        return False
    return sum(change.size for change in file_changes(diff)) <= max_lines


def commit_row(name: str, commit: Commit, diff: str, code: list[FileChange], key: AnswerKey) -> DatasetRow:
    files = parse_diff(diff)
    return DatasetRow(
        task_id=f"{name}-{commit.sha}_round1",
        repo=name,
        pr_number=None,
        round=1,
        language=main_language(code),
        head_sha=commit.sha,
        base_sha=commit.parents[0] if commit.parents else None,
        pr_title=commit.subject,
        pr_description=commit.body,
        linked_issues=(),
        events_up_to_round=(),
        code_diff=CodeDiff(
            commits=(CommitSummary(sha=commit.sha, message=commit.message),), diff=format_diff(files, official=True)
        ),
        cumulative_diff=format_diff(files),
        pushed_at=commit.time,
        ground_truth=key,
    )


def answer_key(bugs: Sequence[Bug]) -> AnswerKey:
    """With no bugs, a control's."""
    return AnswerKey(
        defects=tuple(map(_defect, bugs)),
        defects_count=len(bugs),
        discussion=tuple(map(_evidence, bugs)),
        control=not bugs,
    )


def _defect(bug: Bug) -> Defect:
    return Defect(
        defect_id=f"DEFECT-{bug.pair.fix.sha[:12]}",
        title=bug.opinion.title,
        description=bug.opinion.description,
        taxonomy=bug.opinion.taxonomy,
        severity=bug.opinion.severity,
        state=State.NEW,
        previous_state=State.NOT_PRESENT,
        location=bug.pair.location,
        comment_ids=(),
        source="fix",
        fix_sha=bug.pair.fix.sha,
    )


def _evidence(bug: Bug) -> Event:
    fix = bug.pair.fix
    return Event(
        event_id=f"fix-{fix.sha}",
        round_id=1,
        event_type="commit",
        created_at=f"{fix.time:%Y-%m-%dT%H:%M:%SZ}",
        commit_sha=fix.sha,
        commit_message=fix.message,
        patch=bug.fix_diff,
        parent_sha=fix.parents[0],
    )
