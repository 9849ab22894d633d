"""A commit as a task. One function builds bugs and controls alike, from the commit alone."""

from collections.abc import Iterator, Sequence

from mcr.changes.diffs import format_diff, parse_diff
from mcr.records.labels import State
from mcr.records.tasks import AnswerKey, CodeDiff, CommitSummary, DatasetRow, Defect, Event
from mcr.sources.mining.changes import FileChange, file_changes
from mcr.sources.mining.history import GitCommit, GitHistory
from mcr.sources.mining.outcomes import Judged, Opinion
from mcr.sources.mining.pairs import BugPair
from mcr.sources.mining.sources import language_of_commit

# The limit is on the average line, since a few lines of minified code can fill any prompt.
_MOST_CHARACTERS_A_LINE = 500
_MOST_FIX_CHARACTERS = 30_000


def fits(diff: str, max_lines: int) -> bool:
    """Is it a change that one would review?"""
    if len(diff) > _MOST_CHARACTERS_A_LINE * max(max_lines, 100):
        return False
    return sum(change.size for change in file_changes(diff)) <= max_lines


def fix_diffs(history: GitHistory, pairs: Sequence[BugPair]) -> Iterator[str]:
    """The blamed files come first, so that a cut takes tests and docs."""
    for pair, (_, diff) in zip(pairs, history.diffs(pair.fix.sha for pair in pairs), strict=True):
        blamed = {suspect.place.version.path for suspect in pair.suspects}
        text = format_diff(sorted(parse_diff(diff), key=lambda file: (file.previous_path or file.path) not in blamed))
        yield text if len(text) <= _MOST_FIX_CHARACTERS else f"{text[:_MOST_FIX_CHARACTERS]}\n[cut here]\n"


def commit_row(
    name: str, commit: GitCommit, diff: str, code: list[FileChange], bugs: Sequence[tuple[Judged, str]]
) -> DatasetRow:
    """Each bug comes with its fix's diff. With no bugs, the row is a control."""
    files = parse_diff(diff)
    return DatasetRow(
        task_id=f"{name}-{commit.sha}_round1",
        repo=name,
        pr_number=None,
        round=1,
        language=language_of_commit(code),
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
        ground_truth=AnswerKey(
            defects=tuple(_defect(bug.pair, bug.opinion) for bug, _ in bugs if bug.opinion),
            defects_count=len(bugs),
            discussion=tuple(_fix_event(bug.pair.fix, fix_diff) for bug, fix_diff in bugs),
            control=not bugs,
        ),
    )


def _defect(pair: BugPair, opinion: Opinion) -> Defect:
    return Defect(
        defect_id=f"DEFECT-{pair.fix.sha[:12]}",
        **opinion.model_dump(include={"title", "description", "taxonomy", "severity", "visibility"}),
        state=State.NEW,
        previous_state=State.NOT_PRESENT,
        location=pair.location,
        comment_ids=(),
        source="fix",
        fix_sha=pair.fix.sha,
    )


def _fix_event(fix: GitCommit, diff: str) -> Event:
    return Event(
        event_id=f"fix-{fix.sha}",
        round_id=1,
        event_type="commit",
        created_at=f"{fix.time:%Y-%m-%dT%H:%M:%SZ}",
        commit_sha=fix.sha,
        commit_message=fix.message,
        patch=diff,
        parent_sha=fix.parents[0],
    )
