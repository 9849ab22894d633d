"""What a task shows of earlier rounds, under each history."""

from collections.abc import Iterable, Iterator, Sequence

from mcr.records.reviews import Review
from mcr.records.tasks import CodeDiff, CommitSummary, DatasetRow, EarlierFinding, Event, History, Task


def shown_task(rounds: Sequence[DatasetRow], history: History) -> Task:
    """Returns the last of these rounds of one pull request, as yet without the reviewer's own findings.

    Any text written after round 1 may answer a person's review. So without people's history, the title, description and
    linked issues stay those of round 1, and later commits lose their messages.
    """
    first, task = rounds[0], _with_file_names(rounds[-1].task(), rounds[:-1])
    if history == "people":
        return task.replace(history=history, earlier_findings=())
    if first.round > 1:  # Round 1 is missing, so no text is known to be from before the review.
        first = first.replace(pr_title="", pr_description="", linked_issues=())
    commits = tuple(
        CommitSummary(sha=commit.sha, message=commit.message if task.round == 1 else None)
        for commit in task.code_diff.commits
    )
    change = CodeDiff(commits=commits, diff=task.code_diff.diff)
    pushes = tuple(_push(event) for event in task.events_up_to_round if event.event_type == "commit")
    if history == "none":
        pushes = ()
        if task.round > 1:  # An imported task may have no whole diff, but only each round's change.
            change = CodeDiff(diff=task.cumulative_diff or "\n".join(row.code_diff.diff or "" for row in rounds))
    return task.replace(
        history=history,
        earlier_findings=(),
        pr_title=first.pr_title,
        pr_description=first.pr_description,
        linked_issues=first.linked_issues,
        events_up_to_round=pushes,
        code_diff=change,
    )


def shown_tasks(rounds: Sequence[DatasetRow], history: History) -> Iterator[Task]:
    return (shown_task(rounds[:count], history) for count in range(1, len(rounds) + 1))


def _with_file_names(task: Task, earlier: Sequence[DatasetRow]) -> Task:
    """MCR-Bench's commit events hold hunks that name no file. The row of their round has the same hunks, with names."""
    events = list(task.events_up_to_round)
    for row in earlier:
        change = row.code_diff.diff or ""
        patches = {at: event.patch for at, event in enumerate(events) if event.round_id == row.round and event.patch}
        if all(patch.startswith("@@") and patch in change for patch in patches.values()):
            for at in patches:
                events[at] = events[at].replace(patch=change if at == max(patches) else "")
    return task.replace(events_up_to_round=tuple(events))


def _push(event: Event) -> Event:
    kept = {"event_id", "round_id", "event_type", "created_at", "commit_sha", "patch", "parent_sha", "sequence"}
    if event.round_id == 1:
        kept |= {"author", "author_role", "body", "commit_message"}
    return Event(**event.model_dump(include=kept))


def with_findings(task: Task, earlier: Iterable[tuple[int, Review]]) -> Task:
    """Adds the reviewer's own reviews of rounds before this one, each with its round."""
    fields = EarlierFinding.model_fields.keys() - {"round"}
    findings = (
        EarlierFinding(round=round, **{name: getattr(finding, name) for name in fields})
        for round, review in earlier
        for finding in review.findings
    )
    return task.replace(earlier_findings=(*task.earlier_findings, *findings))
