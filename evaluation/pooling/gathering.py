"""The findings that matched no entry of the key."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mcr.evaluation.results import Case, Identity, Results, Run, corrected, unjudged
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review
from mcr.records.tasks import DatasetRow

MATCHED, NO_CLAIM, UNJUDGED = "matched", "claim no defect", "not judged"
POOLED_BEFORE, NEW = "pooled before", "new"


@dataclass
class Report:
    """One distinct finding on one pull request."""

    finding: Finding
    at: int  # the place of the first round in which it was reported
    reviewers: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Gatherer:
    results: Results
    runs: Sequence[Run]
    judges: Sequence[Identity]

    def reports(self, rows: Sequence[DatasetRow], pooled: set[str]) -> tuple[dict[str, Report], Counter[str]]:
        """The unmatched by content key, and the fate of every finding. `pooled` are those merged on an earlier day."""
        reports: dict[str, Report] = {}
        fates = Counter[str]()
        for at, case in enumerate(map(Case, rows)):
            for run in self.runs:
                reviews = filter(None, (self.results.review(run, case, repeat) for repeat in range(run.repeats)))
                for finding, fate in (each for review in reviews for each in self._fates(case.row, review, pooled)):
                    fates[fate] += 1
                    if fate in (NEW, POOLED_BEFORE):
                        reports.setdefault(finding.content_key, Report(finding, at)).reviewers.add(run.name)
        return dict(sorted(reports.items(), key=lambda item: (item[1].at, item[0]))), fates

    def _fates(self, row: DatasetRow, review: Review, pooled: set[str]) -> Iterator[tuple[Finding, str]]:
        """One judge's match, to a defect, a disputed one or a known false alarm, keeps a finding out."""
        entries = {entry.content_key for entry in row.ground_truth.entries()}
        labels = list(self.results.pair_labels(row.task_id))
        verdicts = [
            corrected(self.results.verdict(judge, row.task_id, review), review, labels) for judge in self.judges
        ]
        matched = {match.finding for verdict in verdicts for match in verdict.matches if match.defect in entries}
        waits = any(unjudged(row, review, verdict) for verdict in verdicts)
        for place, finding in enumerate(review.findings if review.status == "ok" else ()):
            if (
                finding.state in (State.RESOLVED, State.NOT_PRESENT)
                or not (finding.title + finding.description).strip()
            ):
                yield finding, NO_CLAIM
            elif finding.content_key in pooled:
                yield finding, POOLED_BEFORE
            else:
                yield finding, MATCHED if place in matched else UNJUDGED if waits else NEW
