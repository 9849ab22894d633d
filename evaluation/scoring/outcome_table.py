"""The outcome table: what an oracle says became of each finding and defect. Every figure is counted from it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mcr.datasets.coverage import Coverage
from mcr.datasets.dataset import Dataset, split_of
from mcr.datasets.manifest import PullEntry
from mcr.evaluation.runs.results import Identity, Run
from mcr.evaluation.scoring.outcome_row import OutcomeRow as OutcomeRow
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.records.reviews import Usage
from mcr.records.tasks import DatasetRow
from mcr.settings.selection import Selection

if TYPE_CHECKING:
    from mcr.evaluation.scoring.measures import Counted, Measure
    from mcr.evaluation.scoring.tables import FigureTable


class TaskInfo(NamedTuple):
    task_id: str
    pr: str
    language: str
    round: int
    control: bool = False
    title: str = ""
    repo: str = ""  # This is empty where the dataset does not say.

    @classmethod
    def of(cls, row: DatasetRow) -> "TaskInfo":
        pr, repo = sys.intern(row.pr), sys.intern(row.repo or "")
        return cls(row.task_id, pr, row.language, row.round, row.ground_truth.control, row.pr_title or "", repo)


class Expense(NamedTuple):
    """A review's usage, in a fifth of the memory."""

    tokens: int
    cost: float | None
    seconds: float | None

    @classmethod
    def of(cls, usage: Usage | None) -> "Expense | None":
        return _shared_expense(usage.input_tokens + usage.output_tokens, usage.cost, usage.seconds) if usage else None


_shared_expense = lru_cache(maxsize=256)(Expense)  # A review is in two tables, which share one copy.


class ScoredReview(NamedTuple):
    """One repeat of one task."""

    rows: Sequence[OutcomeRow]
    failed: bool = False
    expense: Expense | None = None


@lru_cache(maxsize=16384)
def _shared(row: OutcomeRow) -> OutcomeRow:
    """The whole table is held at once and most of its rows are equal, so they share one copy."""
    return row


@dataclass(eq=False)
class RunOutcomes:
    """The rows of one run under one judge. Each task that it was asked is either scored or unscored."""

    name: str
    judge: str | None = None
    history: str = "people"
    repeats: int = 1
    is_control: bool = False  # The run is a floor or a ceiling, and so no contender.
    superseded: bool = False  # A later version has replaced it, so its gaps will never be filled.
    unsandboxed: bool = False  # It could have read the answer key.
    apart: str | None = None  # This says why it must not be ranked, where the oracle knows a reason.
    # Each task id has one review for each repeat.
    scored: dict[str, tuple[ScoredReview, ...]] = field(default_factory=dict)
    unscored: dict[str, str] = field(default_factory=dict)  # Each task id has the reason.
    unreviewed: set[str] = field(default_factory=set)  # The reviewer was never given these unscored tasks.
    # These figures do not come from the rows. Each is under its JSON name.
    further: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Run, judge: Identity | None = None) -> "RunOutcomes":
        facts = run.history, run.repeats, run.is_control, run.superseded, run.reviewer.unsandboxed
        return cls(run.name, judge.name if judge else None, *facts)

    def add(self, task_id: str, repeats: Sequence[ScoredReview]) -> None:
        self.scored[task_id] = tuple(
            [ScoredReview(tuple(map(_shared, rows)), failed, expense) for rows, failed, expense in repeats]
        )

    def leave_out(self, task_id: str, reason: str, *, reviewed: bool = True) -> None:
        self.unscored[task_id] = reason
        if not reviewed:
            self.unreviewed.add(task_id)

    def reviewed(self, task_id: str) -> bool:
        return task_id in self.scored or (task_id in self.unscored and task_id not in self.unreviewed)

    @property
    def failed(self) -> int:
        return sum(any(review.failed for review in repeats) for repeats in self.scored.values())


@dataclass(frozen=True)
class Scope:
    """The part of a dataset that was asked for, and where each pull request lies in it."""

    selection: Selection = field(default_factory=Selection)
    pulls: Mapping[str, PullEntry] = field(default_factory=dict)  # A bot's pull request may be in no dataset.
    cut_off: date | None = None

    @classmethod
    def of(cls, settings: ScoringSettings, dataset: Dataset | None) -> "Scope":
        return cls(settings.selection, dataset.manifest.pulls if dataset else {}, settings.cut_off)

    def date_of(self, pr: str) -> date | None:
        return self.pulls[pr].first_push if pr in self.pulls else None

    def split_of(self, pr: str) -> str | None:
        if self.selection.split or pr not in self.pulls:
            return self.selection.split
        is_decided = self.selection.split_by != "date" or self.date_of(pr)
        return split_of(pr, self.pulls[pr], self.selection) if is_decided else None

    def coverage(self, tasks: Iterable[TaskInfo]) -> Coverage:
        return Coverage.over((task.pr for task in tasks), self.pulls, self.selection)


class Totals(Protocol):
    """What an oracle may read of a run, to say what the run achieved."""

    run: RunOutcomes

    @property
    def tasks(self) -> list[TaskInfo]: ...

    def reviews(self) -> Iterator[tuple[TaskInfo, ScoredReview]]: ...

    def total(self, counted: "Counted") -> float: ...


@dataclass(frozen=True)
class OutcomeTable:
    """One oracle's rows, with the measures that it declares on them."""

    oracle: str
    meaning: str  # This sentence explains the measure that ranks.
    measures: Mapping[str, "Measure"]  # Each measure is under its JSON name. The first one ranks.
    tasks: Sequence[TaskInfo]
    runs: Sequence[RunOutcomes]
    counts: Mapping[str, "Counted"] = field(default_factory=dict)  # These totals are given beside the measures.
    found: "Counted" = lambda row: 0  # A comparison lists the ids of these rows as gained and lost.
    # A comparison lists these rows as come and gone, under "false_alarms" and "unconfirmed".
    unmatched: Mapping[str, "Counted"] = field(default_factory=dict)
    achieved: Callable[["Totals"], str] | None = None  # This writes a sentence on what a run got for how many comments.
    # This measures how much a reviewer gives people to read. It orders equal figures.
    comments: "Measure | None" = None
    further_tables: Sequence["FigureTable"] = ()  # These are shown under the leaderboard.
    references: Sequence[RunOutcomes] = ()  # These floors and ceilings are no reviewer's runs.
    repeats_add_up: bool = False  # Counts are sums over the repeats, and not means.
    by_pull: bool = False  # Its measures mean nothing for one round, so a comparison lists pull requests.
    rule: str | None = None  # This is set where the oracle can count in several ways.
    dataset: str | None = None  # This is written as NAME@VERSION.
    dataset_hash: str | None = None
    offline: bool = False  # The annotator or the judge was not a model.
    caveats: Sequence[str] = ()
    scope: Scope = field(default_factory=Scope)

    @property
    def headline(self) -> "Measure":
        return next(iter(self.measures.values()))

    def records(self) -> Iterator[dict[str, Any]]:
        """Every row with all its columns, as a data frame takes them."""
        for run in self.runs:
            of_run = {"oracle": self.oracle, "run": run.name, "history": run.history, "judge": run.judge}
            for task in self.tasks:
                of_task = {"task_id": task.task_id, "pr": task.pr, "language": task.language, "round": task.round}
                for repeat, review in enumerate(run.scored.get(task.task_id, ()), 1):
                    for row in review.rows:
                        yield of_run | {"repeat": repeat} | of_task | row._asdict() | {"marks": sorted(row.marks)}
