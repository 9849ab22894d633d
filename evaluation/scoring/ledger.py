"""The sheets of all runs under each judge, read in one pass over the dataset."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from mcr.datasets.versions import open_dataset
from mcr.errors import McrError
from mcr.evaluation.results import Identity, Results, Run
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.scoring.parrot import PARROT, parrot_from_evidence
from mcr.evaluation.scoring.sheets import Grader, Sheet, TaskInfo
from mcr.progress import progress
from mcr.settings import Settings


@dataclass
class Ledger:
    results: Results
    by_judge: list[list[Sheet]]  # the first judge's give the headline figures
    parrots: list[Sheet]  # for comparison, the stored run before the one from evidence
    tasks: list[TaskInfo] = field(default_factory=list)

    @property
    def sheets(self) -> list[Sheet]:
        return self.by_judge[0]

    @property
    def judges(self) -> list[Identity]:
        return [sheets[0].judge for sheets in self.by_judge if sheets[0].judge]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Outcomes are many, long-lived and free of cycles; to search them for garbage takes a sixth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def read_ledger(settings: Settings) -> Ledger:
    dataset = open_dataset(settings.workspace, settings.dataset)
    results = Results(settings.workspace, dataset)
    runs = _choose_runs(results, settings.reviewer)
    judges: Sequence[Identity | None] = results.chosen_judges(settings.judge) or [None]
    by_judge = [[Sheet(run, judge) for run in runs] for judge in judges]
    unlisted = [Sheet(run, judges[0]) for run in results.runs() if run.name == PARROT and run not in runs]
    stored_parrot = [sheet for sheet in by_judge[0] + unlisted if sheet.run.name == PARROT]
    from_evidence = Sheet(Run(reviewer=Identity(name=PARROT)), judge=None)
    ledger = Ledger(results, by_judge, [*stored_parrot, from_evidence])
    covering = [(sheet, results.covered(sheet.run)) for sheets in (*by_judge, unlisted) for sheet in sheets]
    for row in progress(dataset.rows(settings.selection), "score", dataset.count(settings.selection)):
        ledger.tasks.append(task := TaskInfo.of(row))
        grader = Grader(results, row, settings)
        for sheet, covered in covering:
            if task.pr in covered:
                sheet.add(task.task_id, grader.attempts(sheet.run, sheet.judge))
        if attempt := parrot_from_evidence(row, grader.key):
            from_evidence.add(task.task_id, [attempt])
    return ledger


def _choose_runs(results: Results, reviewers: Sequence[str]) -> list[Run]:
    if runs := results.runs([run_name(spec) for spec in reviewers]):
        return runs
    raise McrError(f"nothing has reviewed {results.dataset.label} yet; run `mcr evaluate --reviewer NAME`")
