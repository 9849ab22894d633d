"""A paired comparison of two runs under any oracle, on the tasks that are scored for both."""

import logging
from collections.abc import Callable, Iterator
from typing import Literal

from pydantic import ConfigDict, Field

from mcr.display.summary import CHECK_FAILED, WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.intervals import Interval
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.results import Results
from mcr.evaluation.scoring.leaderboard import on_size
from mcr.evaluation.scoring.outcome_table import OutcomeTable
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.evaluation.scoring.tables import fixed, span
from mcr.records.base import Record

MOST_MOVES_SHOWN = 10

log = logging.getLogger(__name__)

ReadTable = Callable[[ScoringSettings], OutcomeTable]


class Side(Record):
    """The oracle's measures and counts are further fields."""

    model_config = ConfigDict(extra="allow")

    reviewer: str
    dataset: str | None
    dataset_hash: str | None
    unscored: int
    failed: int


class Move(Record):
    task_id: str
    a: float | None  # the measure that ranks, on this task
    b: float | None
    better: bool  # for B; where the measure is equal, by having fewer false alarms
    gained: tuple[str, ...]  # the defects that only B found
    lost: tuple[str, ...]


class Comparison(Summary):
    """Differences are B less A."""

    a: Side
    b: Side
    oracle: str
    measure: str  # the JSON key of the measure that decides
    labels: dict[str, str] = Field(exclude=True)  # of each measure
    judge: str | None
    rule: str | None
    beta: float
    tasks: int
    prs: int
    difference: float | None
    interval: Interval | None
    beyond_noise: bool
    outcome: Literal["better", "worse", "within noise", "undecided"]
    verdict: str
    differences: dict[str, float | None]
    intervals: dict[str, Interval | None]
    moved: tuple[Move, ...]  # the largest first
    caveats: tuple[str, ...]
    gate_tripped: bool

    @property
    def exit_status(self) -> int:
        if self.gate_tripped:
            return CHECK_FAILED
        return WORK_MISSING if self.a.unscored or self.b.unscored else 0

    def markdown(self) -> str:
        columns = dict(self.a), dict(self.b), self.differences
        rows = {
            label: (label, *(fixed(column[name]) for column in columns), span(self.intervals[name]))
            for name, label in self.labels.items()
        }
        moves = [
            (move.task_id, move.a, move.b, " ".join(move.gained), " ".join(move.lost))
            for move in self.moved[:MOST_MOVES_SHOWN]
        ]
        better = sum(move.better for move in self.moved)
        counted_by = f"rule: {self.rule}" if self.rule else f"oracle: {self.oracle}"
        return paragraphs(
            plain(self.verdict),
            "\n".join(
                plain(f"- {letter}: {one.reviewer} on {one.dataset}; {one.unscored} unscored, {one.failed} failed")
                for letter, one in (("A", self.a), ("B", self.b))
            ),
            table(["", "A", "B", "B - A", "95% interval"], rows.values()),
            plain(
                f"Of {self.tasks} tasks in {self.prs} pull requests, B is better on {better} and worse on "
                f"{len(self.moved) - better} (judge: {self.judge or 'none'}; {counted_by})."
            ),
            table(["Largest moves", "A", "B", "Only B found", "Only A found"], moves) if moves else None,
            *map(plain, self.caveats),
        )


def compare(read: ReadTable, settings: ScoringSettings, a: str, b: str, *, fail_if_worse: bool = False) -> Comparison:
    """`a` is the reference and `b` the candidate. Each is a run's name, with `@2` for version 2 of the dataset."""
    first, second = _paired(read, settings, a, b)
    measures, headline = first.table.measures, first.table.headline
    changes = {name: second.estimate(measure).minus(first.estimate(measure)) for name, measure in measures.items()}
    differences = {name: change.value for name, change in changes.items()}
    intervals = {name: change.interval() for name, change in changes.items()}
    if a == b:  # a run cannot differ from itself, however few its tasks
        intervals = {name: interval and (0, 0) for name, interval in intervals.items()}
    difference, interval = differences[name := next(iter(measures))], intervals[name]
    side = ((interval[0] > 0) - (interval[1] < 0)) * headline.direction if interval else 0
    outcome = ("within noise", "better", "worse")[side] if interval else "undecided"
    return Comparison(
        a=_side(first),
        b=_side(second),
        oracle=first.table.oracle,
        measure=name,
        labels={name: measure.label for name, measure in measures.items()},
        judge=first.run.judge,
        rule=first.table.rule,
        beta=settings.beta,
        tasks=len(first.tasks),
        prs=len({task.pr for task in first.tasks}),
        difference=difference,
        interval=interval,
        beyond_noise=bool(side),
        outcome=outcome,
        verdict=_in_words(a, b, headline.label, difference, interval, outcome),
        differences=differences,
        intervals=intervals,
        moved=sorted(_moves(first, second), key=lambda move: -abs((move.b or 0) - (move.a or 0))),
        caveats=tuple(dict.fromkeys(_caveats(first, second))),
        gate_tripped=fail_if_worse and outcome == "worse",
    )


def _paired(read: ReadTable, settings: ScoringSettings, a: str, b: str) -> tuple[Sample, Sample]:
    if len(settings.judge) > 1:
        raise McrError("a comparison takes one judge; choose it with --judge")
    sides = [_find_run(settings, spec) for spec in (a, b)]
    if a != b and sides[0] == sides[1]:
        raise McrError(
            f"{a} and {b} are the same run: {sides[0][1]} on {sides[0][0]}. "
            "NAME@v1 is version 1 of a reviewer, and NAME@1 is a reviewer on version 1 of the dataset"
        )
    # Runs on one version of the dataset are read together, so that one version of the judge scores both.
    tables = {
        dataset: read(settings.replace(dataset=dataset, reviewer=tuple(name for on, name in sides if on == dataset)))
        for dataset in dict(sides)
    }
    first, second = (
        Sample(tables[dataset], next(run for run in tables[dataset].runs if run.name == name))
        for dataset, name in sides
    )
    common = first.run.scored.keys() & second.run.scored.keys()
    if not (common or first.run.unscored or second.run.unscored):
        raise McrError(f"{a} and {b} have no task in common; run both on the same selection")
    return first.on(common), second.on(common)


def _find_run(settings: ScoringSettings, spec: str) -> tuple[str, str]:
    """The version of the dataset, and the run's name there."""
    results, name = Results.open(settings), run_name(spec)
    reviewer, _, version = name.rpartition("@")
    if reviewer and version.isdecimal() and not results.find_run(name):
        results, name = Results.open(settings.replace(dataset=f"{results.dataset.name}@{version}")), reviewer
    [run] = results.runs([name])
    return results.dataset.label, run.name


def _side(sample: Sample) -> Side:
    return Side(
        **sample.figures(),
        reviewer=sample.name,
        dataset=sample.table.dataset,
        dataset_hash=sample.table.dataset_hash,
        unscored=len(sample.run.unscored),
        failed=sample.run.failed,
    )


def _in_words(a: str, b: str, measure: str, difference: float | None, interval: Interval | None, outcome: str) -> str:
    if difference is None:
        return f"{b} cannot be compared with {a}: the tasks that are scored for both give no {measure} for each."
    gap = f"{measure} differs by {difference:+.3f}"
    if interval is None:
        return f"{b} cannot be told apart from {a}: {gap}, but one pull request is too few to measure noise."
    gap += f" (95% interval {fixed(interval[0])} to {fixed(interval[1])})"
    if outcome == "within noise":
        return f"{b} cannot be told apart from {a}: {gap}, which is within noise."
    return f"{b} is {outcome} than {a}: {gap}, which is beyond noise."


def _moves(first: Sample, second: Sample) -> Iterator[Move]:
    headline = first.table.headline
    before, after = first.by_task(headline), second.by_task(headline)
    alarms_before, alarms_after = _false_alarms(first), _false_alarms(second)
    for task_id, a in before.items():
        b = after[task_id]
        gain = 0 if a is None or b is None else (b - a) * headline.direction
        if change := gain or alarms_before[task_id] - alarms_after[task_id]:
            had, has = _found(first, task_id), _found(second, task_id)
            yield Move(task_id=task_id, a=a, b=b, better=change > 0, gained=sorted(has - had), lost=sorted(had - has))


def _false_alarms(sample: Sample) -> dict[str, float]:
    counts = sample.counts(sample.table.counts.get("fp", lambda row: 0)).mean(1).tolist()
    return {task.task_id: count for task, count in zip(sample.tasks, counts, strict=True)}


def _found(sample: Sample, task_id: str) -> set[str]:
    return {row.id for review in sample.run.scored[task_id] for row in review.rows if sample.table.found(row)}


def _caveats(first: Sample, second: Sample) -> Iterator[str]:
    if first.table.dataset_hash != second.table.dataset_hash:
        labels = first.table.dataset, second.table.dataset
        log.warning("Warning: comparing across versions of the dataset, %s and %s.", *labels)
        yield "A is scored on {} and B on {}, so the difference may come from the dataset.".format(*labels)
    for sample in (first, second):
        yield from (*sample.table.caveats, *on_size(sample.table, sample.tasks))
        for reason in dict.fromkeys(sample.run.unscored.values()):
            yield f"Unscored tasks of {sample.name} are left out: {reason}."
