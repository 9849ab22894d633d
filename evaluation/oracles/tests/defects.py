"""The defects that can become tests: each in the round that raised it, with the head that fixed it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcr.changes.diffs import parse_diff
from mcr.datasets.dataset import Dataset
from mcr.evaluation.oracles.reviews import StoredReviews
from mcr.evaluation.oracles.tests.records import DefectFate, DefectTest, Fate
from mcr.evaluation.runs.results import Case
from mcr.labels.threads import AUTHOR
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review
from mcr.records.tasks import DatasetRow, Defect
from mcr.settings.selection import Selection

CONTROLS = NO_FINDINGS, HUMAN_COMMENTS = "control:no-findings", "control:human-comments"


@dataclass(frozen=True)
class RaisedDefect:
    defect: Defect
    fixed_sha: str | None
    fixed_paths: tuple[str, ...] = ()  # The pull request had touched these files by the time of the fix.

    def ends(
        self, fate: Fate, detail: str | None = None, tries: int = 0, tests: Sequence[DefectTest] = ()
    ) -> DefectFate:
        return DefectFate(defect_id=self.defect.defect_id, fate=fate, detail=detail, tries=tries, tests=tuple(tests))


def raised_in(row: DatasetRow) -> list[Defect]:
    return [defect for defect in row.ground_truth.defects if defect.state == State.NEW]


def defects_by_task(dataset: Dataset, selection: Selection) -> Iterator[tuple[DatasetRow, list[RaisedDefect]]]:
    for rounds in dataset.pulls(selection):
        for place, row in enumerate(rounds):
            if defects := [_with_fix(defect, rounds[place + 1 :]) for defect in raised_in(row)]:
                yield row, defects


def _with_fix(defect: Defect, later_rounds: list[DatasetRow]) -> RaisedDefect:
    if defect.fix_sha:
        return RaisedDefect(defect, defect.fix_sha)
    states = [
        (row, seen.state)
        for row in later_rounds
        for seen in row.ground_truth.defects
        if seen.defect_id == defect.defect_id
    ]
    # A fix that was reopened was no fix, so the last one counts.
    if not states or states[-1][1] != State.RESOLVED:
        return RaisedDefect(defect, None)
    while len(states) > 1 and states[-2][1] == State.RESOLVED:
        states.pop()
    fixed = states[-1][0]
    return RaisedDefect(defect, fixed.head_sha, tuple(file.path for file in parse_diff(fixed.whole_diff)))


def human_comment(row: DatasetRow, defect: Defect) -> Finding:
    """What its reviewers wrote. The author's replies are left out, since they often tell the fix."""
    evidence = set(map(str, defect.comment_ids))
    comments = [
        event.body
        for event in row.ground_truth.discussion
        if event.comment_id in evidence and event.body and event.author_role != AUTHOR
    ]
    return Finding(description="\n\n".join(comments) or defect.description or defect.title, location=defect.location)


def reviews_with_controls(stored: StoredReviews, case: Case) -> Iterator[tuple[str, int, Review]]:
    yield NO_FINDINGS, 0, Review()
    yield HUMAN_COMMENTS, 0, Review(findings=tuple(human_comment(case.row, defect) for defect in raised_in(case.row)))
    yield from stored.of(case)
