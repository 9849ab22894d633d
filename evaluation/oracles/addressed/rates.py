"""Counting what became of each reviewer's findings."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mcr.evaluation.oracles.addressed.heads import ASKS_NOTHING, Entrant, ReviewedHead, requests
from mcr.evaluation.oracles.addressed.judging import Outcome
from mcr.evaluation.scoring.intervals import Interval, ratio_interval
from mcr.records.base import Record
from mcr.records.reviews import Review


class Rate(Record):
    rate: float | None
    interval: Interval | None
    count: int  # its denominator


class AddressedRun(Record):
    """Each repeat of a task counts as a task, and so does each head that a bot commented on."""

    reviewer: str
    is_bot: bool
    addressed_rate: float | None
    interval: Interval | None
    addressed: int
    findings: int  # those that were scored
    unlocated: int  # the part of `findings` that names no line
    left_out: dict[str, int]  # further findings, by cause
    lines_changed_rate: float | None  # by the line rule, whichever the judge: the figure to hold against the floor
    floor_rate: float | None  # had each finding been a random changed line of its own head
    on_shared_tasks: Rate | None  # those scored for every stored run; None for a bot
    tasks: int  # with a later change
    unscored: int
    failed: int
    errors: dict[str, int]  # why tasks are unscored


class _Count(NamedTuple):
    pr: str
    head: str
    findings: int
    addressed: int
    near_change: int
    unlocated: int
    floor: float | None


@dataclass
class _Sheet:
    counts: list[_Count] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    unscored_heads: set[str] = field(default_factory=set)
    failed: int = 0


class Tally:
    def __init__(self, entrants: Iterable[Entrant], seed: int) -> None:
        self._sheets = defaultdict(_Sheet, {entrant: _Sheet() for entrant in entrants})
        self._floors: dict[str, tuple[str, float, int]] = {}
        self._seed = seed

    def leave_out(self, entrant: Entrant, review: Review, cause: str) -> None:
        self._sheets[entrant].left_out += Counter({cause: len(review.findings)})

    def add(self, head: ReviewedHead, entrant: Entrant, review: Review, outcomes: Sequence[Outcome]) -> None:
        """`outcomes` are those of the review's requests. One that is missing leaves the whole task unscored."""
        sheet, findings, floor = self._sheets[entrant], requests(review), head.sequel.floor
        if floor is not None:
            self._floors[head.id] = (head.pr, floor, 1)
        errors = [review.reason or "not reviewed"] if review.status == "unscored" else []
        if errors := errors + [outcome.reason for outcome in outcomes if outcome.addressed is None]:
            sheet.errors[errors[0]] += 1
            sheet.unscored_heads.add(head.id)
            return
        sheet.failed += review.status == "failed"
        sheet.left_out += Counter({ASKS_NOTHING: len(review.findings) - len(findings)})
        addressed = sum(bool(outcome.addressed) for outcome in outcomes)
        near_change = sum(head.sequel.touches(finding.location) for finding in findings)
        unlocated = sum(not (finding.location and finding.location.spans()) for finding in findings)
        sheet.counts.append(_Count(head.pr, head.id, len(findings), addressed, near_change, unlocated, floor))

    def floor(self) -> Rate:
        """Of a reviewer that picks one changed line of each head at random."""
        return self._rate(self._floors.values())

    def runs(self) -> list[AddressedRun]:
        """Stored runs, ranked on the tasks that were scored for all of them; then the bots."""
        scored = [
            {count.head for count in sheet.counts} - sheet.unscored_heads
            for entrant, sheet in self._sheets.items()
            if sheet.counts and not entrant.is_bot
        ]
        shared = set.intersection(*scored) if scored else set()
        runs = [self._run(entrant, sheet, shared) for entrant, sheet in self._sheets.items()]
        return sorted(runs, key=_rank)

    def _run(self, entrant: Entrant, sheet: _Sheet, shared: Collection[str]) -> AddressedRun:
        counts = sheet.counts
        own = self._rate((count.pr, count.addressed, count.findings) for count in counts)
        common = self._rate((count.pr, count.addressed, count.findings) for count in counts if count.head in shared)
        floors = [(count.floor * count.findings, count.findings) for count in counts if count.floor is not None]
        return AddressedRun(
            reviewer=entrant.name,
            is_bot=entrant.is_bot,
            addressed_rate=own.rate,
            interval=own.interval,
            addressed=sum(count.addressed for count in counts),
            findings=own.count,
            unlocated=sum(count.unlocated for count in counts),
            left_out=sheet.left_out,
            lines_changed_rate=_ratio([(count.near_change, count.findings) for count in counts]),
            floor_rate=_ratio(floors),
            on_shared_tasks=None if entrant.is_bot else common,
            tasks=len(counts) + sheet.errors.total(),
            unscored=sheet.errors.total(),
            failed=sheet.failed,
            errors=sheet.errors,
        )

    def _rate(self, parts: Iterable[tuple[str, float, int]]) -> Rate:
        by_pull: dict[str, tuple[float, int]] = defaultdict(lambda: (0, 0))
        for pr, hits, total in parts:
            by_pull[pr] = (by_pull[pr][0] + hits, by_pull[pr][1] + total)
        pairs = list(by_pull.values())
        totals = [total for _, total in pairs]
        interval = ratio_interval([hits for hits, _ in pairs], totals, self._seed)
        return Rate(rate=_ratio(pairs), interval=interval, count=sum(totals))


def _ratio(pairs: Sequence[tuple[float, int]]) -> float | None:
    total = sum(total for _, total in pairs)
    return sum(hits for hits, _ in pairs) / total if total else None


def _rank(run: AddressedRun) -> tuple[bool, float, str]:
    rate = run.on_shared_tasks.rate if run.on_shared_tasks else run.addressed_rate
    return run.is_bot, 1 if rate is None else -rate, run.reviewer
