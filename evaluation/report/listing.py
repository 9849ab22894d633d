"""Each reviewer's result on each task, which the page filters and the CSV lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mcr.evaluation.scoring.lifecycle import MISSED
from mcr.evaluation.scoring.rates import Rates, number
from mcr.evaluation.scoring.samples import Sample
from mcr.evaluation.scoring.sheets import TaskInfo


@dataclass(frozen=True)
class TaskResult:
    status: str  # scored, failed or unscored
    counted: bool = False  # in the leaderboard's figures
    noted: bool = False
    f_beta: float | None = None
    tp: float | None = None
    fp: float | None = None
    fn: float | None = None
    kinds: Sequence[str] = ()  # those that occur among its findings
    defects: Sequence[Sequence[str]] = ()  # id, state, severity, category, and the answer or "missed"


def task_results(sample: Sample, tasks: Sequence[TaskInfo]) -> Iterator[TaskResult | None]:
    """One for each task; None where the reviewer was not asked."""
    sheet, rule = sample.sheet, sample.rule
    scored_ids, counted = sheet.scored(rule), {task.task_id for task in sample.tasks}
    rates = Rates(sheet, [task for task in tasks if task.task_id in scored_ids], rule, sample.settings.beta)
    figures = zip(rates.by_task()[:, -1], rates.tallies.mean(1).tolist(), strict=True)
    for task in tasks:
        noted = task.task_id in sheet.notes
        if task.task_id not in scored_ids:
            asked = task.task_id in sheet.missing or task.task_id in sheet.outcomes
            yield TaskResult("unscored", noted=noted) if asked else None
            continue
        repeats = sheet.outcomes[task.task_id]
        f_beta, (tp, fp, fn, _) = next(figures)
        yield TaskResult(
            status="failed" if any(outcome.failed for outcome in repeats) else "scored",
            counted=task.task_id in counted,
            noted=noted,
            f_beta=number(f_beta),
            tp=tp,
            fp=fp,
            fn=fn,
            kinds=sorted({kind for outcome in repeats for kind in outcome.kinds}),
            defects=[
                (target.defect_id, target.state, target.severity, target.category, answer)
                for outcome in repeats
                for place, target in enumerate(outcome.targets)
                for answer in [outcome.answers.get(place, "found" if place in rule.found(outcome) else MISSED)]
            ],
        )
