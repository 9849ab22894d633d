"""The defects that can become tests: each in the round that raised it, with the head that fixed it."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcr.datasets.dataset import Dataset
from mcr.diffs import parse_diff
from mcr.records.labels import State
from mcr.records.reviews import Finding
from mcr.records.tasks import DatasetRow, Defect, Task
from mcr.rounds.events import AUTHOR
from mcr.settings.selection import Selection


@dataclass(frozen=True)
class Subject:
    defect: Defect
    fixed_sha: str | None
    fixed_paths: tuple[str, ...] = ()  # the files that the pull request had touched by then


def change_of(task: Task) -> str:
    return task.cumulative_diff or task.code_diff.diff or ""


def raised_in(row: DatasetRow) -> list[Defect]:
    return [defect for defect in row.ground_truth.defects if defect.state == State.NEW]


def subjects_by_task(dataset: Dataset, selection: Selection) -> Iterator[tuple[DatasetRow, list[Subject]]]:
    for rounds in dataset.pulls(selection):
        for place, row in enumerate(rounds):
            if subjects := [_subject(defect, rounds[place + 1 :]) for defect in raised_in(row)]:
                yield row, subjects


def _subject(defect: Defect, later_rounds: list[DatasetRow]) -> Subject:
    if defect.fix_sha:
        return Subject(defect, defect.fix_sha)
    states = [
        (row, seen.state)
        for row in later_rounds
        for seen in row.ground_truth.defects
        if seen.defect_id == defect.defect_id
    ]
    # A fix that was reopened was no fix, so the last one counts.
    if not states or states[-1][1] != State.RESOLVED:
        return Subject(defect, None)
    while len(states) > 1 and states[-2][1] == State.RESOLVED:
        states.pop()
    fixed = states[-1][0]
    return Subject(defect, fixed.head_sha, tuple(file.path for file in parse_diff(change_of(fixed))))


def human_comment(row: DatasetRow, defect: Defect) -> Finding:
    """What its reviewers wrote. The author's replies are left out, since they often tell the fix."""
    evidence = set(map(str, defect.comment_ids))
    comments = [
        event.body
        for event in row.ground_truth.discussion
        if event.comment_id in evidence and event.body and event.author_role != AUTHOR
    ]
    return Finding(description="\n\n".join(comments) or defect.description or defect.title, location=defect.location)
