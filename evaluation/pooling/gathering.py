"""Gathers the findings that matched no entry of the answer key."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mcr.evaluation.runs.findings import reviews_of
from mcr.evaluation.runs.results import Identity, Results, Run, corrected, unjudged
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review
from mcr.records.tasks import DatasetRow

MATCHED, NO_CLAIM, UNJUDGED = "matched", "claim no defect", "not judged"
POOLED_BEFORE, NEW = "pooled before", "new"


class Report(NamedTuple):
    """One distinct finding on one pull request."""

    finding: Finding
    at: int  # This is the index of the first round in which it was reported.
    reviewers: set[str]


@dataclass(frozen=True)
class Gatherer:
    results: Results
    runs: Sequence[Run]
    judges: Sequence[Identity]

    def reports(self, rows: Sequence[DatasetRow], pooled: set[str]) -> tuple[dict[str, Report], Counter[str]]:
        """Returns the unmatched findings by content hash, and what became of every finding.

        An earlier run merged those in `pooled`.
        """
        reports: dict[str, Report] = {}
        outcomes = Counter[str]()
        for at, row in enumerate(rows):
            for reviewer, review in reviews_of(self.results, self.runs, row):
                for finding, outcome in self._outcomes(row, review, pooled):
                    outcomes[outcome] += 1
                    if outcome in (NEW, POOLED_BEFORE):
                        reports.setdefault(finding.content_hash, Report(finding, at, set())).reviewers.add(reviewer)
        return dict(sorted(reports.items(), key=lambda item: (item[1].at, item[0]))), outcomes

    def _outcomes(self, row: DatasetRow, review: Review, pooled: set[str]) -> Iterator[tuple[Finding, str]]:
        """One judge's match, to a defect, a disputed one or a known false alarm, keeps a finding out."""
        entries = {entry.content_hash for entry in row.ground_truth.entries()}
        labels = list(self.results.pair_labels(row.task_id))
        verdicts = [corrected(self.results.verdict(each, row.task_id, review), review, labels) for each in self.judges]
        matched = {match.finding for verdict in verdicts for match in verdict.matches if match.defect in entries}
        waits = any(unjudged(row, review, verdict) for verdict in verdicts)
        for place, finding in enumerate(review.findings if review.status == "ok" else ()):
            is_blank = not (finding.title + finding.description).strip()
            if is_blank or finding.state in (State.RESOLVED, State.NOT_PRESENT):
                yield finding, NO_CLAIM
            elif finding.content_hash in pooled:
                yield finding, POOLED_BEFORE
            else:
                yield finding, MATCHED if place in matched else UNJUDGED if waits else NEW
