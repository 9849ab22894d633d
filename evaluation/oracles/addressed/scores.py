"""What became of each reviewer's findings, and the measures of it."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from mcr.evaluation.judges.offline import OFFLINE
from mcr.evaluation.oracles.addressed.heads import Heads, ReviewedHead
from mcr.evaluation.oracles.addressed.judging import AddressedOutcome, Outcomes
from mcr.evaluation.oracles.reviews import RowsOrReason, change_requests, enter
from mcr.evaluation.runs.results import Identity
from mcr.evaluation.scoring.measures import Ratio, rows
from mcr.evaluation.scoring.outcome_table import OutcomeRow, OutcomeTable, RunOutcomes, Scope, ScoredReview, Totals
from mcr.evaluation.scoring.tables import counted, whole
from mcr.records.base import FORMAT_VERSION, FormatVersion
from mcr.records.reviews import Finding, Review

FLOOR = "random changed lines"
_BOT = "developers saw a bot's comments but not a stored run's, so each bot has its own rate"
_FINDINGS = rows("finding")


def _addressed(row: OutcomeRow) -> float:
    return (row.chance or 0) if row.outcome == "guess" else row.outcome == "addressed"


MEASURES = {
    "addressed_rate": Ratio("Addressed rate", _addressed, _FINDINGS),
    # This goes by the line rule, whichever the judge. It is the figure to hold against the floor.
    "lines_changed_rate": Ratio("Lines changed", rows("finding", marked="near a change"), _FINDINGS),
    # This is the rate if each finding had been a random changed line of its own head.
    "floor_rate": Ratio("Floor", lambda row: row.chance or 0, lambda row: row.chance is not None),
}
COUNTS = {"addressed": _addressed, "findings": _FINDINGS, "unlocated": rows("finding", marked="unlocated")}


def _achieved(sample: Totals) -> str:
    addressed, findings = whole(sample.total(_addressed)), counted(sample.total(_FINDINGS), "finding")
    return f"Later rounds did what {addressed} of its {findings} asked."


def _decidable(head: ReviewedHead, review: Review) -> list[Finding]:
    return [finding for finding in change_requests(review) if not head.later.hides(finding.location)]


DECLARED: dict[str, Any] = {
    "oracle": "addressed",
    "measures": MEASURES,
    "counts": COUNTS,
    "achieved": _achieved,
    "repeats_add_up": True,
}


class FindingOutcome(AddressedOutcome):
    """A line of findings.jsonl."""

    format_version: FormatVersion = FORMAT_VERSION
    reviewer: str
    task_id: str
    finding: Finding


class Scorer:
    """Only heads with a later change count. For a bot, a task is a head that it commented on."""

    def __init__(self, heads: Heads, judge: Identity, write: Callable[[FindingOutcome], object]) -> None:
        self._heads, self._judge, self._write = heads, judge, write
        self._outcomes = Outcomes(heads.settings.workspace, judge)
        # This counts each reviewer's other findings, by cause.
        self.left_out: dict[str, Counter[str]] = defaultdict(Counter)
        self.bots: set[str] = set()

    def table(self) -> OutcomeTable:
        heads, judge = self._heads, self._judge
        runs = {run.name: RunOutcomes.of(run, judge) for run in heads.runs}
        floor, tasks = RunOutcomes(FLOOR, judge.name, is_control=True), []
        for head in heads:
            for reviewer, reviews in head.reviews:
                if reviewer not in runs:
                    runs[reviewer] = RunOutcomes(reviewer, judge.name, apart=_BOT)
                    self.bots.add(reviewer)
                for review in reviews:
                    asking = 0 if head.left_out else len(change_requests(review))
                    self.left_out[reviewer][head.left_out or "reported_resolved"] += len(review.findings) - asking
                    if asking:
                        self.left_out[reviewer]["patch_withheld"] += asking - len(_decidable(head, review))
                if not head.left_out:
                    enter(runs[reviewer], head.task.task_id, reviews, partial(self._decide, head, reviewer))
            if head.reviews and not head.left_out:
                tasks.append(head.task)
                if (chance := head.later.floor) is not None:
                    floor.add(head.task.task_id, [ScoredReview([OutcomeRow("finding", "guess", chance=chance)])])
        return OutcomeTable(
            **DECLARED,
            meaning="The share of findings that a later round of the pull request changed as they asked.",
            tasks=tasks,
            runs=list(runs.values()),
            references=[floor],
            dataset=heads.dataset.label if heads.dataset else None,
            dataset_hash=heads.dataset.manifest.hash if heads.dataset else None,
            scope=Scope.of(heads.settings, heads.dataset),
            offline=judge.name == OFFLINE,
            caveats=[
                "Offline: a later change within three lines counts, whatever is said. It is for trying things out."
                if judge.name == OFFLINE
                else "The floor counts any later change within three lines, which is a laxer test than the judge's.",
                *(heads.stored.caveats(heads.settings.selection) if heads.stored else ()),
            ],
        )

    def _decide(self, head: ReviewedHead, reviewer: str, review: Review) -> RowsOrReason:
        """A finding with no outcome leaves its whole task unscored."""
        decided = [(finding, self._outcomes.get(head.later, finding)) for finding in _decidable(head, review)]
        for finding, outcome in decided:
            self._write(FindingOutcome(reviewer=reviewer, task_id=head.task.task_id, finding=finding, **dict(outcome)))
        if errors := [outcome.reason for _, outcome in decided if outcome.addressed is None]:
            return errors[0] or "not judged"
        is_addressed = {finding: outcome.addressed for finding, outcome in decided}
        return [
            OutcomeRow(
                "finding",
                "addressed" if is_addressed[finding] else "not addressed",
                str(place),
                marks=frozenset(
                    ["near a change"] * head.later.touches(finding.location)
                    + ["unlocated"] * (not (finding.location and finding.location.spans()))
                ),
                chance=head.later.floor,
            )
            for place, finding in enumerate(review.findings)
            if finding in is_addressed
        ]
