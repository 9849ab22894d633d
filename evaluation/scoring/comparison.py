"""A paired comparison of two runs under any oracle, on the tasks that are scored for both.

One reviewer on two versions of the dataset, or as two snapshots, is compared on all that each side has.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from pydantic import ConfigDict, Field

from mcr.datasets.coverage import Coverage
from mcr.display.summary import CHECK_FAILED, WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.intervals import Interval, number
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.results import Results, Run
from mcr.evaluation.runs.snapshots import by_snapshot, named_runs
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
    covers: Coverage
    unscored: int
    failed: int


class Move(Record):
    task_id: str  # Under the whole-PR score, this names a pull request.
    a: float | None  # the measure that ranks, on this task
    b: float | None
    better: bool  # for B; where the measure is equal, by having fewer findings that match nothing
    gained: tuple[str, ...]  # the defects that only B found
    lost: tuple[str, ...]


class RunComparison(Summary):
    """Differences are B less A."""

    a: Side
    b: Side
    oracle: str
    measure: str  # the JSON key of the measure that decides
    labels: dict[str, str] = Field(exclude=True)  # of each measure
    judge: str | None
    rule: str | None
    beta: float
    tasks: int  # that both sides have
    prs: int
    on_shared: float | None  # the difference on those, where a side has others too
    difference: float | None
    interval: Interval | None
    beyond_noise: bool
    outcome: Literal["better", "worse", "within noise", "undecided"]
    verdict: str
    differences: dict[str, float | None]
    intervals: dict[str, Interval | None]
    moved: tuple[Move, ...]  # the largest first
    by_pull: bool = Field(exclude=True)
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
        units = f"{self.prs} pull requests" if self.by_pull else f"{self.tasks} tasks in {self.prs} pull requests"
        return paragraphs(
            plain(self.verdict),
            "\n".join(
                plain(f"- {letter}: {one.reviewer} on {one.dataset}; {one.unscored} unscored, {one.failed} failed. ")
                + plain(one.covers.sentence)
                for letter, one in (("A", self.a), ("B", self.b))
            ),
            table(["", "A", "B", "B - A", "95% interval"], rows.values()),
            plain(
                f"Of {units}, B is better on {better} and worse on "
                f"{len(self.moved) - better} (judge: {self.judge or 'none'}; {counted_by})."
            ),
            table(["Largest moves", "A", "B", "Only B found", "Only A found"], moves) if moves else None,
            *map(plain, self.caveats),
        )


def compare(
    read: ReadTable, settings: ScoringSettings, a: str, b: str, *, fail_if_worse: bool = False
) -> RunComparison:
    """`a` is the reference and `b` the candidate. Each is a run's name, with `@2` for version 2 of the dataset."""
    first, second = _sides(read, settings, a, b)
    common = {task.task_id for task in first.tasks} & {task.task_id for task in second.tasks}
    shared = first.on(common), second.on(common)
    is_paired = len(common) == len(first.tasks) == len(second.tasks)
    measures, headline = first.table.measures, first.table.headline
    changes = {name: second.change_from(first, measure) for name, measure in measures.items()}
    differences = {name: change.value for name, change in changes.items()}
    intervals = {name: change.interval() for name, change in changes.items()}
    if a == b:  # a run cannot differ from itself, however few its tasks
        intervals = {name: interval and (0, 0) for name, interval in intervals.items()}
    difference, interval = differences[name := next(iter(measures))], intervals[name]
    side = ((interval[0] > 0) - (interval[1] < 0)) * headline.direction if interval else 0
    outcome = ("within noise", "better", "worse")[side] if interval else "undecided"
    return RunComparison(
        a=_side(first),
        b=_side(second),
        oracle=first.table.oracle,
        measure=name,
        labels={name: measure.label for name, measure in measures.items()},
        judge=first.run.judge,
        rule=first.table.rule,
        beta=settings.beta,
        tasks=len(common),
        prs=len({task.pr for task in shared[0].tasks}),
        on_shared=None if is_paired or not common else shared[1].change_from(shared[0], headline).value,
        difference=difference,
        interval=interval,
        beyond_noise=bool(side),
        outcome=outcome,
        verdict=_in_words(a, b, headline.label, difference, interval, outcome),
        differences=differences,
        intervals=intervals,
        moved=sorted(_moves(*shared), key=lambda move: -abs((move.b or 0) - (move.a or 0))),
        by_pull=first.table.by_pull,
        caveats=tuple(
            dict.fromkeys([*([] if is_paired else _unpaired(first, second, shared)), *_caveats(first, second)])
        ),
        gate_tripped=fail_if_worse and outcome == "worse",
    )


def _sides(read: ReadTable, settings: ScoringSettings, a: str, b: str) -> tuple[Sample, Sample]:
    if len(settings.judge) > 1:
        raise McrError("a comparison takes one judge; choose it with --judge")
    found = [_find_run(settings, spec) for spec in (a, b)]
    sides = [(dataset, run.name) for dataset, run in found]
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
    if len({table.rule for table in tables.values()}) > 1:  # Only one version has verdicts on whole pull requests.
        return _sides(read, settings.replace(rule="micro"), a, b)
    first, second = (
        Sample(tables[dataset], next(run for run in tables[dataset].runs if run.name == name))
        for dataset, name in sides
    )
    (one_version, one), (other_version, other) = found
    if one.series_name == other.series_name and (one_version != other_version or one.served_by != other.served_by):
        return first, second
    common = first.run.scored.keys() & second.run.scored.keys()
    if not (common or first.run.unscored or second.run.unscored):
        raise McrError(f"{a} and {b} have no task in common; run both on the same selection")
    return first.on(common), second.on(common)


def _find_run(settings: ScoringSettings, spec: str) -> tuple[str, Run]:
    """The version of the dataset, and the run there."""
    results, name = Results.open(settings), run_name(spec)
    reviewer, _, version = name.rpartition("@")
    if reviewer and version.isdecimal() and not results.find_run(name):
        results, name = Results.open(settings.replace(dataset=f"{results.dataset.name}@{version}")), reviewer
    return results.dataset.label, by_snapshot(results, named_runs(results, [name]))[0]


def _side(sample: Sample) -> Side:
    return Side(
        **sample.figures(),
        reviewer=sample.name,
        dataset=sample.table.dataset,
        dataset_hash=sample.table.dataset_hash,
        covers=sample.table.scope.coverage(sample.tasks),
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
    headline, after = first.table.headline, _units(second)
    for name, a in _units(first).items():
        b = after[name]
        gain = 0 if a.value is None or b.value is None else (b.value - a.value) * headline.direction
        if change := gain or a.false_positives - b.false_positives:
            gained, lost = sorted(b.found - a.found), sorted(a.found - b.found)
            yield Move(task_id=name, a=a.value, b=b.value, better=change > 0, gained=gained, lost=lost)


class _Unit(NamedTuple):
    value: float | None
    false_positives: float
    found: set[str]


def _units(sample: Sample) -> dict[str, _Unit]:
    """Each task, or each pull request where the table's measures need a whole one."""
    table, tasks = sample.table, sample.tasks
    places = defaultdict(list)
    for place, task in enumerate(tasks):
        places[task.pr if table.by_pull else task.task_id].append(place)
    parts = table.headline.parts(sample).mean(1)
    false_positives = sample.counts(table.counts.get("fp", lambda row: 0)).mean(1)

    def unit(own: list[int]) -> _Unit:
        reviews = (review for place in own for review in sample.run.scored[tasks[place].task_id])
        found = {row.id for review in reviews for row in review.rows if table.found(row)}
        return _Unit(number(table.headline.value(parts[own].sum(0))), float(false_positives[own].sum()), found)

    return {name: unit(own) for name, own in places.items()}


def _unpaired(first: Sample, second: Sample, shared: tuple[Sample, Sample]) -> Iterator[str]:
    sizes = [len({task.pr for task in sample.tasks}) for sample in (first, second, shared[0])]
    yield "Each figure is of all that its side has: A has {} pull requests, B has {}, and they share {}.".format(*sizes)
    headline = first.table.headline
    if sizes[2] and (change := shared[1].change_from(shared[0], headline).value) is not None:
        yield f"On the shared ones, {headline.label} differs by {change:+.3f}; the rest comes from the others."


def _caveats(first: Sample, second: Sample) -> Iterator[str]:
    if first.table.dataset_hash != second.table.dataset_hash:
        labels = first.table.dataset, second.table.dataset
        log.warning("Warning: comparing across versions of the dataset, %s and %s.", *labels)
        yield "A is scored on {} and B on {}, so the difference may come from the dataset.".format(*labels)
    for sample in (first, second):
        yield from (*sample.table.caveats, *on_size(sample.table, sample.tasks))
        for reason in dict.fromkeys(sample.run.unscored.values()):
            yield f"Unscored tasks of {sample.name} are left out: {reason}."
