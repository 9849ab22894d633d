"""Each reviewer on each version of the dataset, and on the pull requests that the version added."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from mcr.datasets.dataset import choose
from mcr.datasets.differences import dated
from mcr.datasets.versions import open_version, versions
from mcr.evaluation.intervals import Interval
from mcr.evaluation.oracles.human.grades import Grades, grade_runs
from mcr.evaluation.runs.results import Results, Run
from mcr.evaluation.runs.snapshots import KnownSnapshots, by_snapshot, pulls_of
from mcr.evaluation.scoring.outcome_table import OutcomeTable, RunOutcomes, TaskInfo
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.tables import Cell, FigureTable, Row, rate_cell
from mcr.records.base import Record


class TrendFigure(Record):
    value: float | None  # This is the measure that ranks.
    interval: Interval | None
    prs: int

    @classmethod
    def of(cls, sample: Sample) -> "TrendFigure | None":
        if not (pulls := {task.pr for task in sample.tasks}):
            return None
        estimate = sample.estimate(sample.table.headline)
        return cls(value=estimate.value, interval=estimate.interval(), prs=len(pulls))


class ReviewerOnVersion(Record):
    reviewer: str  # This is the reviewer's name in the version that is being scored.
    served_by: str | None
    overall: TrendFigure | None  # This is the figure on that version's leaderboard.
    on_added: TrendFigure | None


class TrendPoint(Record):
    dataset: str
    published: date | None
    added: int  # The version added this many pull requests.
    added_since: date | None  # This is the first push of the oldest added pull request.
    runs: tuple[ReviewerOnVersion, ...]


def trend(grades: Grades, ranking: Ranking) -> list[TrendPoint]:
    """Returns the versions up to that of `ranking`, oldest first.

    The list is empty where there is no earlier version.
    """
    workspace, last = grades.results.workspace, grades.results.dataset
    earlier = [number for number in versions(workspace, last.name) if number < last.manifest.version]
    if not earlier:
        return []
    history = _GradedVersions(grades, ranking.table)
    points = [history.point(grades.results, [graded.run for graded in grades.runs], ranking)]
    for number in reversed(earlier):
        if not (dataset := open_version(workspace, last.name, number)).damage:
            points += history.earlier_point(Results(workspace, dataset))
    return [point for point in reversed(points) if point.runs]


class _Graded(NamedTuple):
    """Where a run's outcomes on one pull request are."""

    outcomes: RunOutcomes
    tasks: list[TaskInfo]


class _GradedVersions:
    """A pull request is graded once, however many versions hold it unchanged."""

    def __init__(self, grades: Grades, table: OutcomeTable) -> None:
        self._grades, self._table = grades, table
        self._settings = grades.settings.replace(rule=table.rule)
        self._names = {_which(graded.run): graded.run.name for graded in grades.runs}
        self._series = {graded.run.series_name for graded in grades.runs}
        self._graded: dict[tuple[object, str], _Graded] = {}
        self._snapshots: KnownSnapshots = {}
        self._remember(grades, table)

    def _remember(self, grades: Grades, table: OutcomeTable) -> None:
        tasks, entries = defaultdict(list), grades.results.dataset.manifest.pulls
        for task in table.tasks:
            tasks[task.pr].append(task)
        for graded, outcomes in zip(grades.runs, table.runs, strict=True):
            for pr in pulls_of(grades.results, graded.run) & tasks.keys():
                self._graded[_which(graded.run), entries[pr].hash] = _Graded(outcomes, tasks[pr])

    def earlier_point(self, results: Results) -> Iterator[TrendPoint]:
        entries, settings = results.dataset.manifest.pulls, self._settings
        runs = by_snapshot(results, (run for run in results.runs() if run.series_name in self._series), self._snapshots)
        chosen = choose(entries, settings.selection)
        wanted = [[(pr, (_which(run), entries[pr].hash)) for pr in pulls_of(results, run) & chosen] for run in runs]
        if lacking := {pr for of_run in wanted for pr, which in of_run if which not in self._graded}:
            grades = grade_runs(results, settings, runs, self._grades.judges[:1] or [None], lacking)
            if (table := grades.ranked_table()).rule != self._table.rule:
                return  # Its verdicts are of single rounds, so it has no figure of this kind.
            self._remember(grades, table)
        parts = [[self._graded[which] for _, which in of_run if which in self._graded] for of_run in wanted]
        tasks = sorted({task for of_run in parts for part in of_run for task in part.tasks})
        table = replace(self._table, tasks=tasks, runs=[*map(_joined, runs, parts)], references=())
        yield self.point(results, runs, Ranking(table))

    def point(self, results: Results, runs: Sequence[Run], ranking: Ranking) -> TrendPoint:
        manifest, samples = results.dataset.manifest, {sample.name: sample for sample in ranking.samples}
        added = choose(manifest.pulls, self._settings.selection) & set(manifest.added)
        new_tasks = {task.task_id for task in ranking.table.tasks if task.pr in added}
        figures = [
            ReviewerOnVersion(
                reviewer=self._names.get(_which(run))
                or run.replace(superseded=True, names_snapshot=bool(run.part)).name,
                served_by=run.served_by,
                overall=TrendFigure.of(samples[run.name]),
                on_added=TrendFigure.of(ranking.own[run.name].on(new_tasks)),
            )
            for run in runs
            # A run that nobody continued would show its old figure as if it were that of this version.
            if not new_tasks or not new_tasks.isdisjoint(samples[run.name].run.scored)
        ]
        return TrendPoint(
            dataset=manifest.label,
            published=manifest.published,
            added=len(added),
            added_since=min(filter(None, (manifest.pulls[pr].first_push for pr in added)), default=None),
            runs=[each for each in figures if each.overall],
        )


def _which(run: Run) -> object:
    return run.answers, run.served_by


def _joined(run: Run, parts: Sequence[_Graded]) -> RunOutcomes:
    joined = RunOutcomes.of(run)
    for outcomes, tasks in parts:
        for task_id in (task.task_id for task in tasks):
            if task_id in outcomes.scored:
                joined.scored[task_id] = outcomes.scored[task_id]
            elif task_id in outcomes.unscored:
                joined.leave_out(task_id, outcomes.unscored[task_id], reviewed=outcomes.reviewed(task_id))
    return joined


def trend_tables(points: Sequence[TrendPoint], measure: str) -> list[FigureTable]:
    """A row for each version, since a year has more of those than a leaderboard has reviewers."""
    names = list(dict.fromkeys(run.reviewer for point in reversed(points) for run in point.runs))

    def cells(point: TrendPoint, figure: str) -> Iterator[Cell]:
        figures = {run.reviewer: getattr(run, figure) for run in point.runs}
        for one in map(figures.get, names):
            yield rate_cell(one.value, None, one.interval, f"{one.prs} pull requests") if one else Cell("-")

    overall = [Row(dated(point.dataset, point.published), list(cells(point, "overall"))) for point in points]
    on_added = [
        Row(point.dataset, [Cell(str(point.added)), Cell(str(point.added_since or "-")), *cells(point, "on_added")])
        for point in points
        if point.added
    ]
    note = "A model that was trained before the day of the first push cannot have seen these pull requests."
    return [
        FigureTable(f"{measure} on each version", names, overall, first_header="Version"),
        FigureTable(
            f"{measure} on what each version added",
            ["Added", "First push", *names],
            on_added,
            note,
            first_header="Version",
        ),
    ]
