"""The other oracles' part of a release: what became of each finding and test, without the code that decided it."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.evaluation.oracles import load_oracle
from mcr.evaluation.runs.privacy import UNFINISHED, public_text
from mcr.evaluation.scoring.outcome_table import (
    Expense,
    OutcomeRow,
    OutcomeTable,
    RunOutcomes,
    Scope,
    ScoredReview,
    TaskInfo,
)
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.records.base import Record


def _by_name(row: OutcomeRow | Expense) -> dict[str, Any]:
    """Named fields can still be read once a later mcr has added one."""
    fields = {name: value for name, value in row._asdict().items() if value != row._field_defaults.get(name, ...)}
    return {name: sorted(value) if isinstance(value, frozenset) else value for name, value in fields.items()}


class _ReleasedRepeat(Record):
    rows: tuple[Annotated[OutcomeRow, PlainSerializer(_by_name)], ...]
    failed: bool
    expense: Annotated[Expense, PlainSerializer(_by_name)] | None


class _ReleasedRun(Record):
    name: str
    judge: str | None
    history: str
    repeats: int
    is_control: bool
    superseded: bool
    unsandboxed: bool
    apart: str | None
    scored: dict[str, tuple[_ReleasedRepeat, ...]]
    unscored: tuple[str, ...]
    unreviewed: tuple[str, ...]

    @classmethod
    def of(cls, run: RunOutcomes, task_ids: Set[str]) -> "_ReleasedRun":
        scored = {task_id: [each._asdict() for each in run.scored[task_id]] for task_id in task_ids & run.scored.keys()}
        tasks = {name: sorted(task_ids & set(getattr(run, name))) for name in ("unscored", "unreviewed")}
        return cls(**vars(run) | tasks | {"scored": dict(sorted(scored.items()))})

    def outcomes(self) -> RunOutcomes:
        run = RunOutcomes(**self.model_dump(exclude={"scored", "unscored", "unreviewed"}))
        for task_id, repeats in self.scored.items():
            run.add(task_id, [ScoredReview(**dict(each)) for each in repeats])
        for task_id in self.unscored:
            run.leave_out(task_id, UNFINISHED, reviewed=task_id not in self.unreviewed)
        return run


class ReleasedOracle(Record):
    meaning: str
    offline: bool
    caveats: tuple[str, ...]
    tasks: tuple[str, ...]
    runs: tuple[_ReleasedRun, ...]
    references: tuple[_ReleasedRun, ...]


class ReleasedOracles(Record):
    oracles: dict[str, ReleasedOracle]

    @classmethod
    def of(cls, rankings: Mapping[str, Ranking], dataset: Dataset) -> "ReleasedOracles":
        """Only the dataset's tasks are kept, which leaves out bots: their pull requests are not in a release."""
        task_ids, released = {row.task_id for row in dataset.rows()}, {}
        for name, table in ((name, each.table) for name, each in rankings.items() if load_oracle(name).declared):
            runs = [run for run in (_ReleasedRun.of(run, task_ids) for run in table.runs) if run.scored or run.unscored]
            if any(run.scored for run in runs):
                released[name] = ReleasedOracle(
                    meaning=public_text(table.meaning),  # It can quote a fixer's command line.
                    offline=table.offline,
                    caveats=table.caveats,
                    tasks=[task.task_id for task in table.tasks if task.task_id in task_ids],
                    runs=runs,
                    references=[_ReleasedRun.of(run, task_ids) for run in table.references],
                )
        return cls(oracles=released)

    def rankings(self, dataset: Dataset, settings: ScoringSettings, source: Path) -> dict[str, Ranking]:
        tasks = {row.task_id: TaskInfo.of(row) for row in dataset.rows()} if self.oracles else {}
        rankings = {}
        for name, each in self.oracles.items():
            runs, asked = (*each.runs, *each.references), set(each.tasks)
            fits = all(
                {*run.scored, *run.unscored} <= asked and all(len(it) == run.repeats > 0 for it in run.scored.values())
                for run in runs
            )
            if not (fits and asked <= tasks.keys() and (declared := load_oracle(name).declared)):
                raise McrError(f"{source}: the outcomes of {name[:80]!r} fit no tasks or oracle of this release")
            table = OutcomeTable(
                **declared(),
                meaning=each.meaning,
                offline=each.offline,
                caveats=each.caveats,
                tasks=[tasks[task_id] for task_id in each.tasks],
                runs=[run.outcomes() for run in each.runs],
                references=[run.outcomes() for run in each.references],
                dataset=dataset.label,
                dataset_hash=dataset.manifest.hash,
                scope=Scope.of(settings, dataset),
            )
            rankings[name] = Ranking(table)
        return rankings
