"""A package that adds the reviewer `grep:TEXT` and the oracle `same-file`. See docs/plug-ins.md."""

from collections.abc import Iterator
from dataclasses import dataclass

from mcr import DatasetRow, Finding, Location, McrError, State, Task
from mcr.datasets.dataset import Dataset
from mcr.evaluation.oracles import Oracle
from mcr.evaluation.oracles.reviews import outcome_table
from mcr.evaluation.reviewers.protocol import ReviewerSettings
from mcr.evaluation.runs.results import Identity
from mcr.evaluation.scoring.measures import Ratio, rows
from mcr.evaluation.scoring.outcome_table import OutcomeRow, OutcomeTable
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.models.caller import Caller
from mcr.records.reviews import Review


@dataclass(frozen=True)
class Grep:
    """Objects to each added line that holds the text."""

    identity: Identity
    text: str

    async def review(self, task: Task, repeat: int, caller: Caller) -> Review:
        findings, file = [], None
        for line in task.whole_diff.splitlines():
            if line.startswith("+++ "):
                file = line.removeprefix("+++ b/")
            elif line.startswith("+") and self.text in line:
                findings.append(Finding(title=f"Avoid {line[1:].strip()}", location=Location(file=file)))
        return Review(findings=tuple(findings))


def grep(name: str, argument: str, settings: ReviewerSettings, dataset: Dataset) -> Grep:
    if not argument:
        raise McrError("say what to look for, as in grep:TODO")
    return Grep(Identity(name=name, settings={"text": argument, "version": 1}), argument)


def decide(row: DatasetRow, review: Review) -> Iterator[OutcomeRow]:
    """A new defect is found if any finding names its file."""
    files = {finding.location.file for finding in review.findings if finding.location}
    for defect in row.ground_truth.defects:
        if defect.state == State.NEW and defect.location:
            yield OutcomeRow("defect", "found" if defect.location.file in files else "missed", defect.defect_id)


def outcomes(settings: ScoringSettings) -> OutcomeTable:
    return outcome_table(
        settings,
        decide,
        oracle="same-file",
        meaning="The share of new defects that have a finding in their file.",
        measures={"found": Ratio("Found", rows("defect", "found"), rows("defect"))},
    )


SAME_FILE = Oracle(outcomes)
