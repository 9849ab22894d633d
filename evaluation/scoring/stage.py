"""The score stage."""

from mcr.datasets.versions import open_dataset
from mcr.evaluation.results import Results
from mcr.evaluation.scoring.rates import Rates
from mcr.evaluation.scoring.rules import RULES
from mcr.evaluation.scoring.sheets import Grader, Sheet, TaskInfo, choose_judges
from mcr.records.base import Record
from mcr.settings import Settings
from mcr.summary import WORK_MISSING, Summary, table


class RunScore(Record):
    reviewer: str
    precision: float | None
    recall: float | None
    f1: float | None
    tp: int | float
    fp: int | float
    fn: int | float
    tasks: int
    unscored: int
    failed: int


class ScoreSummary(Summary):
    runs: list[RunScore]

    def markdown(self) -> str:
        return table(list(RunScore.model_fields), [list(dict(run).values()) for run in self.runs])

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(run.unscored for run in self.runs) else 0


def score(settings: Settings) -> ScoreSummary:
    results = Results(settings.workspace, open_dataset(settings.workspace, settings.dataset))
    judge, rule = choose_judges(results, settings.judge)[0], RULES[settings.rule]
    sheets = [(Sheet(run, judge), results.covered(run)) for run in results.runs(settings.reviewer)]
    tasks = []
    for row in results.dataset.rows(settings.selection):
        tasks.append(TaskInfo.of(row))
        grader = Grader(results, row, settings)
        for sheet, covered in sheets:
            if row.pr in covered:
                sheet.add(row.task_id, grader.attempts(sheet.run, judge))
    runs = []
    for sheet, _ in sheets:
        scored = sheet.scored(rule)
        rates = Rates(sheet, [task for task in tasks if task.task_id in scored], rule, settings.beta)
        tp, fp, fn, _ = map(int, rates.tallies.mean(1).sum(0))
        counts = {"tp": tp, "fp": fp, "fn": fn, "tasks": len(sheet.outcomes) + len(sheet.missing)}
        counts |= {"unscored": len(sheet.unscored(rule)), "failed": sheet.failures.total()}
        runs.append(RunScore(reviewer=sheet.run.name, **rates.estimate(settings.seed).values(), **counts))
    return ScoreSummary(runs=runs)
