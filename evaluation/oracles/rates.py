"""Rates from what an oracle counted in each review, with intervals, and the ranking on the tasks scored for all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from mcr.display.summary import plain
from mcr.evaluation.scoring.intervals import Interval, ratio_interval
from mcr.evaluation.scoring.samples import Share
from mcr.records.base import Record


@dataclass(frozen=True)
class Counted:
    """One review of one task."""

    reviewer: str
    pr: str
    task: str
    counts: Mapping[str, float] = field(default_factory=dict)  # empty if it is unscored
    failed: bool = False
    unscored: str | None = None  # the reason


class OracleRun(Record):
    """What every oracle reports of a reviewer. Each repeat of a task counts as a task."""

    reviewer: str
    interval: Interval | None
    on_shared_tasks: Share | None  # those scored for every reviewer; None for one that is not ranked with them
    tasks: int
    unscored: int
    failed: int
    errors: dict[str, int]  # why tasks are unscored


Run = TypeVar("Run", bound=OracleRun)


class Rates:
    def __init__(self, reviews: Iterable[Counted], seed: int) -> None:
        self._seed = seed
        self._reviews: dict[str, list[Counted]] = defaultdict(list)
        for review in reviews:
            self._reviews[review.reviewer].append(review)
        scored = [tasks for reviews in self._reviews.values() if (tasks := _scored_tasks(reviews))]
        self.shared_tasks = set.intersection(*scored) if scored else set()

    def total(self, reviewer: str, name: str) -> int:
        return round(sum(review.counts.get(name, 0) for review in self._reviews[reviewer]))

    def share(self, reviewer: str, count: str, of: str) -> Share:
        return share(self._reviews[reviewer], count, of, self._seed)

    def run_fields(self, reviewer: str, count: str, of: str) -> dict[str, Any]:
        """Those of an OracleRun whose headline rate is `count` / `of`."""
        reviews = self._reviews[reviewer]
        shared = (review for review in reviews if review.task in self.shared_tasks)
        errors = Counter(review.unscored for review in reviews if review.unscored)
        return {
            "reviewer": reviewer,
            "interval": self.share(reviewer, count, of).interval,
            "on_shared_tasks": share(shared, count, of, self._seed),
            "tasks": len(reviews),
            "unscored": errors.total(),
            "failed": sum(review.failed for review in reviews),
            "errors": dict(errors.most_common(20)),
        }


def _scored_tasks(reviews: Sequence[Counted]) -> set[str]:
    return {review.task for review in reviews} - {review.task for review in reviews if review.unscored}


def share(reviews: Iterable[Counted], count: str, of: str, seed: int) -> Share:
    by_pull: dict[str, list[Mapping[str, float]]] = defaultdict(list)
    for review in reviews:
        if review.counts:
            by_pull[review.pr].append(review.counts)
    hits, totals = ([sum(each.get(name, 0) for each in by_pull[pr]) for pr in sorted(by_pull)] for name in (count, of))
    rate = sum(hits) / sum(totals) if any(totals) else None
    return Share(rate=rate, interval=ratio_interval(hits, totals, seed), count=sum(hits), of=sum(totals))


def ranked(runs: Iterable[Run]) -> list[Run]:
    def place(run: Run) -> tuple[float, str]:
        rate = run.on_shared_tasks.rate if run.on_shared_tasks else None
        return 1 if rate is None else -rate, run.reviewer

    return sorted(runs, key=place)


def share_text(share: Share | None) -> str | None:
    return f"{share.rate:.3f} ({share.count}/{share.of})" if share and share.rate is not None else None


def unscored_notes(runs: Iterable[OracleRun]) -> list[str]:
    errors = sum((Counter(run.errors) for run in runs), Counter[str]())
    return [f"{count} unscored: {plain(error)[:400]}" for error, count in errors.most_common(5)]
