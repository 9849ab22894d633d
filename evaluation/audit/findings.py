"""Stored findings with what the judges made of them, each distinct one once."""

from mcr.evaluation.judges.protocol import wording
from mcr.evaluation.runs.findings import real_runs, reviews_of
from mcr.evaluation.runs.results import Results, unjudged
from mcr.labels.checks.wording import likeness
from mcr.labels.corrections.decisions import PAIR
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.records.reviews import Finding
from mcr.records.tasks import DatasetRow, Defect


class JudgedFinding(Record):
    """A finding in one task. It does not say who wrote it."""

    task_id: str
    at: int  # the round's place in its pull request
    finding: Finding
    key: tuple[Defect, ...]
    matches: dict[str, dict[str, str]]  # by judge: the content hash of each entry that it matched, and its reason

    @property
    def name(self) -> str:
        return "FINDING-" + digest(self.task_id, self.finding.content_hash)[:12]

    @property
    def judges_differ(self) -> bool:
        return len(set(map(frozenset, self.matches.values()))) > 1

    @property
    def entries(self) -> list[Defect]:
        """The key's, the likeliest first."""
        matched, text = set[str]().union(*self.matches.values()), wording(self.finding)
        return sorted(self.key, key=lambda entry: (entry.content_hash not in matched, -likeness(text, wording(entry))))

    def subject(self, entry: Defect) -> str:
        return PAIR + digest(self.task_id, self.finding.content_hash, entry.content_hash)


def judged_findings(results: Results, at: int, row: DatasetRow) -> list[JudgedFinding]:
    """In the order of a hash, which keeps no reviewer's findings together."""
    key = {entry.content_hash: entry for entry in row.ground_truth.entries()}
    found: dict[str, JudgedFinding] = {}
    for _, review in reviews_of(results, real_runs(results), row) if key else ():
        for judge in results.judges():
            verdict = results.verdict(judge, row.task_id, review)
            for place, finding in enumerate(() if unjudged(row, review, verdict) else review.findings):
                first = JudgedFinding(task_id=row.task_id, at=at, finding=finding, key=tuple(key.values()), matches={})
                said = found.setdefault(first.name, first).matches.setdefault(judge.name, {})
                said |= {m.defect: m.reason for m in verdict.matches if m.finding == place and m.defect in key}
    return [found[name] for name in sorted(found)]
