"""A paired comparison of two runs, on the tasks that are scored for both."""

import logging
from collections.abc import Iterator
from typing import Literal

import numpy as np

from mcr.datasets.versions import locate
from mcr.display.summary import CHECK_FAILED, WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.runs.results import Results
from mcr.evaluation.scoring.grades import Grades, TaskInfo, read_grades
from mcr.evaluation.scoring.intervals import Interval
from mcr.evaluation.scoring.provenance import caveats
from mcr.evaluation.scoring.ranking import side
from mcr.evaluation.scoring.rules import RULES
from mcr.evaluation.scoring.samples import Sample, number
from mcr.evaluation.scoring.slices import Figures, figures
from mcr.evaluation.scoring.tables import fixed, span
from mcr.records.base import Record
from mcr.settings import Settings

MOST_MOVES_SHOWN = 10

log = logging.getLogger(__name__)


class Side(Figures):
    reviewer: str
    dataset: str
    dataset_hash: str
    unscored: int
    failed: int


class Move(Record):
    task_id: str
    a: float | None  # F-beta on this task
    b: float | None
    better: bool  # for B; at equal F-beta, by having fewer false alarms
    gained: tuple[str, ...]  # the defects that only B found
    lost: tuple[str, ...]


class Comparison(Summary):
    """Differences are B less A."""

    a: Side
    b: Side
    judge: str | None
    rule: str
    beta: float
    tasks: int
    prs: int
    difference: float | None  # in F-beta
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
        measures = {"f_beta": f"F{self.beta:g}", "precision": "Precision", "recall": "Recall"}
        columns = dict(self.a), dict(self.b), self.differences
        rows = [
            (label, *(fixed(column[key]) for column in columns), span(self.intervals[key]))
            for key, label in measures.items()
        ]
        moves = [
            (move.task_id, move.a, move.b, " ".join(move.gained), " ".join(move.lost))
            for move in self.moved[:MOST_MOVES_SHOWN]
        ]
        better = sum(move.better for move in self.moved)
        return paragraphs(
            plain(self.verdict),
            "\n".join(
                plain(f"- {letter}: {one.reviewer} on {one.dataset}; {one.unscored} unscored, {one.failed} failed")
                for letter, one in (("A", self.a), ("B", self.b))
            ),
            table(["", "A", "B", "B - A", "95% interval"], rows),
            plain(
                f"Of {self.tasks} tasks in {self.prs} pull requests, B is better on {better} and worse on "
                f"{len(self.moved) - better} (judge: {self.judge or 'none'}; rule: {self.rule})."
            ),
            table(["Largest moves", "A", "B", "Only B found", "Only A found"], moves) if moves else None,
            *map(plain, self.caveats),
        )


def compare(settings: Settings, a: str, b: str, *, fail_if_worse: bool = False) -> Comparison:
    """`a` is the reference and `b` the candidate, each as `REVIEWER` or `REVIEWER@VERSION` of the dataset."""
    sides, rule = [_read_side(settings, spec) for spec in (a, b)], RULES[settings.rule]
    graded_runs = [grades.runs[0] for grades in sides]
    common = graded_runs[0].scored(rule) & graded_runs[1].scored(rule)
    if not common and not any(graded.unscored(rule) for graded in graded_runs):
        raise McrError(f"{a} and {b} have no task in common; run both on the same selection")
    tasks = [task for task in sides[0].tasks if task.task_id in common]
    first, second = (Sample(graded, tasks, rule, settings) for graded in graded_runs)
    change = second.estimate.minus(first.estimate)
    difference, interval = change.f_beta, change.intervals()["f_beta"]
    outcome = ("within noise", "better", "worse")[side(interval)] if interval else "undecided"
    return Comparison(
        a=_side(first, sides[0]),
        b=_side(second, sides[1]),
        judge=graded_runs[0].judge and graded_runs[0].judge.name,
        rule=settings.rule,
        beta=settings.beta,
        tasks=len(tasks),
        prs=len({task.pr for task in tasks}),
        difference=difference,
        interval=interval,
        beyond_noise=bool(side(interval)),
        outcome=outcome,
        verdict=_in_words(a, b, f"F{settings.beta:g}", difference, interval),
        differences=change.values(),
        intervals=change.intervals(),
        moved=sorted(_moves(first, second), key=lambda move: -abs((move.b or 0) - (move.a or 0))),
        caveats=tuple(dict.fromkeys(_caveats(sides, tasks, settings))),
        gate_tripped=fail_if_worse and outcome == "worse",
    )


def _read_side(settings: Settings, spec: str) -> Grades:
    workspace, dataset = settings.workspace, settings.dataset
    reviewer, at, version = spec.rpartition("@")
    stored = {run.name for run in Results.open(settings).runs()}
    if at and spec not in stored and version.lower().removeprefix("v").isdecimal():
        spec, dataset = reviewer, f"{locate(workspace, dataset)[0]}@{version}"
    return read_grades(settings.replace(dataset=dataset, reviewer=(spec,), judge=settings.judge[:1]))


def _side(sample: Sample, grades: Grades) -> Side:
    return Side(
        **dict(figures(sample)),
        reviewer=sample.name,
        dataset=grades.results.dataset.label,
        dataset_hash=grades.results.dataset.manifest.hash,
        unscored=len(sample.graded.unscored(sample.rule)),
        failed=sample.graded.failures.total(),
    )


def _in_words(a: str, b: str, measure: str, difference: float | None, interval: Interval | None) -> str:
    if difference is None:
        return f"{b} cannot be compared with {a}: no task with a defect is scored for both."
    gap = f"{measure} differs by {difference:+.3f}"
    if interval is None:
        return f"{b} cannot be told apart from {a}: {gap}, but one pull request is too few to measure noise."
    gap += f" (95% interval {fixed(interval[0])} to {fixed(interval[1])})"
    if not side(interval):
        return f"{b} cannot be told apart from {a}: {gap}, which is within noise."
    return f"{b} is {'better' if side(interval) > 0 else 'worse'} than {a}: {gap}, which is beyond noise."


def _moves(first: Sample, second: Sample) -> Iterator[Move]:
    scores = [sample.rates.by_task()[:, -1] for sample in (first, second)]
    gains = np.nan_to_num(scores[1] - scores[0]).round(12)
    fewer_alarms = (first.rates.tallies.mean(1) - second.rates.tallies.mean(1))[:, 1]
    for place, task in enumerate(first.tasks):
        if change := gains[place] or fewer_alarms[place]:
            before, after = (_found(sample, task.task_id) for sample in (first, second))
            yield Move(
                task_id=task.task_id,
                a=number(scores[0][place]),
                b=number(scores[1][place]),
                better=bool(change > 0),
                gained=sorted(after - before),
                lost=sorted(before - after),
            )


def _found(sample: Sample, task_id: str) -> set[str]:
    repeats = sample.graded.outcomes[task_id]
    return {outcome.targets[place].defect_id for outcome in repeats for place in sample.rule.found(outcome)}


def _caveats(sides: list[Grades], tasks: list[TaskInfo], settings: Settings) -> Iterator[str]:
    first, second = (grades.results.dataset for grades in sides)
    if first.manifest.hash != second.manifest.hash:
        log.warning("Warning: comparing across versions of the dataset, %s and %s.", first.label, second.label)
        yield f"A is scored on {first.label} and B on {second.label}, so the difference may come from the dataset."
    for grades in sides:
        yield from caveats(grades.results.dataset.manifest, grades.judges, tasks, settings)
        for reason in dict.fromkeys(grades.runs[0].unscored(RULES[settings.rule]).values()):
            yield f"Unscored tasks of {grades.runs[0].run.name} are left out: {reason}."
