"""Who is tried on a task: each reviewer, between two controls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcr.evaluation.oracles.executable.subjects import human_comment, raised_in
from mcr.evaluation.results import Case, Results, Run
from mcr.records.labels import State
from mcr.records.reviews import Finding

NO_FINDINGS = "control:no-findings"
HUMAN_COMMENTS = "control:human-comments"
CONTROLS = (NO_FINDINGS, HUMAN_COMMENTS)


@dataclass(frozen=True)
class Trial:
    reviewer: str
    findings: tuple[Finding, ...] | None  # None while there is no review
    repeat: int = 0
    failed: bool = False


class Field:
    def __init__(self, results: Results, runs: Sequence[Run]) -> None:
        self.runs, self._results = runs, results
        self._covered = {run.name: results.covered(run) for run in runs}

    def trials(self, case: Case) -> Iterator[Trial]:
        yield Trial(NO_FINDINGS, ())
        yield Trial(HUMAN_COMMENTS, tuple(human_comment(case.row, defect) for defect in raised_in(case.row)))
        for run in self.runs:
            for repeat in range(run.repeats if case.row.pr in self._covered[run.name] else 0):
                review = self._results.review(run, case, repeat)
                if review is None or review.status == "unscored":
                    yield Trial(run.name, None, repeat)
                else:
                    # A finding that calls something Resolved asks for no change.
                    findings = tuple(finding for finding in review.findings if finding.state != State.RESOLVED)
                    yield Trial(run.name, findings, repeat, failed=review.status == "failed")
