"""What became of each reviewer's findings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from mcr.evaluation.oracles.addressed.heads import ReviewedHead
from mcr.evaluation.oracles.addressed.judging import Outcome, Outcomes
from mcr.evaluation.oracles.rates import Counted, OracleRun, Rates, share
from mcr.evaluation.oracles.reviews import requests
from mcr.evaluation.scoring.samples import Share
from mcr.records.base import FORMAT_VERSION, FormatVersion
from mcr.records.reviews import Finding, Review


class FindingOutcome(Outcome):
    """A line of findings.jsonl."""

    format_version: FormatVersion = FORMAT_VERSION
    reviewer: str
    task_id: str
    finding: Finding


class AddressedRun(OracleRun):
    """Only tasks with a later change count. For a bot, a task is a head that it commented on."""

    is_bot: bool
    addressed_rate: float | None
    addressed: int
    findings: int  # those that were scored
    unlocated: int  # the part of `findings` that names no line
    left_out: dict[str, int]  # further findings, by cause
    lines_changed_rate: float | None  # by the line rule, whichever the judge: the figure to hold against the floor
    floor_rate: float | None  # had each finding been a random changed line of its own head


class Scorer:
    def __init__(self, outcomes: Outcomes, seed: int, write: Callable[[FindingOutcome], object] | None = None) -> None:
        self._outcomes, self._seed, self._write = outcomes, seed, write
        self._floors: list[Counted] = []

    def runs(self, heads: Iterable[ReviewedHead], reviewers: Iterable[str], *, bots: bool) -> list[AddressedRun]:
        """Of these reviewers, and of any other that reviewed one of the heads."""
        left_out = defaultdict(Counter[str], {reviewer: Counter[str]() for reviewer in reviewers})
        rates = Rates(self._counted(heads, left_out), self._seed)
        return [
            AddressedRun(
                **rates.run_fields(reviewer, "addressed", "findings") | ({"on_shared_tasks": None} if bots else {}),
                is_bot=bots,
                addressed_rate=rates.share(reviewer, "addressed", "findings").rate,
                addressed=rates.total(reviewer, "addressed"),
                findings=rates.total(reviewer, "findings"),
                unlocated=rates.total(reviewer, "unlocated"),
                left_out=+causes,
                lines_changed_rate=rates.share(reviewer, "near a change", "findings").rate,
                floor_rate=rates.share(reviewer, "by chance", "with a floor").rate,
            )
            for reviewer, causes in left_out.items()
        ]

    def floor(self) -> Share:
        """Of a reviewer that picks one changed line at random, on each head that `runs` has seen."""
        return share(self._floors, "by chance", "heads", self._seed)

    def _counted(self, heads: Iterable[ReviewedHead], left_out: dict[str, Counter[str]]) -> Iterator[Counted]:
        for head in heads:
            for reviewer, review in head.reviews:
                if head.left_out:
                    left_out[reviewer][head.left_out] += len(review.findings)
                else:
                    left_out[reviewer]["reported_resolved"] += len(review.findings) - len(requests(review))
                    yield self._count(head, reviewer, review)
            if head.reviews and not head.left_out and head.later.floor is not None:
                self._floors.append(Counted("", head.pr, head.id, {"by chance": head.later.floor, "heads": 1}))

    def _count(self, head: ReviewedHead, reviewer: str, review: Review) -> Counted:
        """A finding with no outcome leaves its whole task unscored."""
        if review.status == "unscored":
            return Counted(reviewer, head.pr, head.id, unscored=review.reason or "not reviewed")
        findings, later = requests(review), head.later
        outcomes = [self._outcomes.get(later, finding) for finding in findings]
        if self._write:
            for finding, outcome in zip(findings, outcomes, strict=True):
                self._write(FindingOutcome(reviewer=reviewer, task_id=head.id, finding=finding, **dict(outcome)))
        if errors := [outcome.reason for outcome in outcomes if outcome.addressed is None]:
            return Counted(reviewer, head.pr, head.id, unscored=errors[0] or "not judged")
        counts = {
            "findings": len(findings),
            "addressed": sum(bool(outcome.addressed) for outcome in outcomes),
            "near a change": sum(later.touches(finding.location) for finding in findings),
            "unlocated": sum(not (finding.location and finding.location.spans()) for finding in findings),
            "with a floor": 0 if later.floor is None else len(findings),
            "by chance": (later.floor or 0) * len(findings),
        }
        return Counted(reviewer, head.pr, head.id, counts, failed=review.status == "failed")
