"""Outcome tables made by hand, and runs on a part of a dataset."""

from mcr.evaluation.runs.results import Case, Identity, Results, Run
from mcr.evaluation.scoring.measures import Ratio, rows
from mcr.evaluation.scoring.outcome_table import OutcomeRow, OutcomeTable, RunOutcomes, ScoredReview, TaskInfo
from mcr.records.reviews import Review
from mcr.settings.selection import Selection
from tests.builders import finding
from tests.scoring.judged import judge_run

CAUGHT = Ratio("Caught", rows("defect", "caught"), rows("defect"))


def table_of(caught, of=1, oracle="made up", measures=None, **fields):
    """`caught` gives, for each run, how many of each pull request's `of` defects it caught."""
    tasks = [TaskInfo(str(place), str(place), "py", 1) for place in range(max(map(len, caught.values())))]
    runs = [RunOutcomes(name, is_control=name == "floor") for name in caught]
    for run in runs:
        for place, count in enumerate(caught[run.name]):
            defects = [OutcomeRow("defect", "caught" if at < count else "missed", str(at)) for at in range(of)]
            run.add(str(place), [ScoredReview(defects)])
    return OutcomeTable(oracle, f"What {oracle} measures.", measures or {"caught": CAUGHT}, tasks, runs, **fields)


def judged_on(workspace, dataset, name, by_task, model=None, **selection):
    results, scope = Results(workspace, dataset), Selection(**selection)
    run = results.save_run(Run(reviewer=Identity(name=name, model=model), scopes=(scope,)))
    for row in dataset.rows(scope):
        findings = [finding(one) if isinstance(one, str) else one for one in by_task.get(row.task_id, ())]
        results.add_review(run, Case(row), Review(findings=tuple(findings)))
    judge_run(workspace, dataset, run)
