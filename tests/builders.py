"""Small datasets and results for tests."""

from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import publish
from mcr.evaluation.runs.results import Case, Identity, Results, Run
from mcr.records.reviews import Finding, Review
from mcr.records.tasks import AnswerKey, CodeDiff, DatasetRow, Defect, Location

DIFF = "diff --git a/app.py b/app.py\n@@ -1,2 +1,3 @@\n def total(items):\n+    items.pop()\n     return sum(items)\n"
_PREVIOUS = {"New": "NotPresent", "Reopened": "Resolved"}


def defect(number, text, state="New", **fields):
    defaults = {
        "title": text,
        "description": text,
        "previous_state": _PREVIOUS.get(state, "New"),
        "taxonomy": "F.2",
        "severity": "Normal",
        "location": Location(file="app.py", lines="2"),
    }
    return Defect(defect_id=f"DEFECT-{number}", state=state, **defaults | fields)


def finding(text, state="New", **fields):
    return Finding(**{"title": text, "description": text, "state": state} | fields)


def row(pr=1, round=1, defects=(), key=None, **fields):
    defaults = {
        "task_id": f"acme__shop-{pr}_round{round}",
        "repo": "acme/shop",
        "language": "py",
        "pr_title": f"Change {pr}",
        "code_diff": CodeDiff(commits=(), diff=DIFF),
    }
    answer_key = AnswerKey(defects=tuple(defects), defects_count=len(defects), **key or {})
    return DatasetRow(pr_number=pr, round=round, ground_truth=answer_key, **defaults | fields)


def dataset_of(workspace, rows, name="built"):
    return publish(workspace, name, rows, Provenance(origin="built"))


def store_reviews(workspace, dataset, reviewer, by_task):
    """Store a run. `by_task` maps task ids to a list of findings or to a whole review."""
    results = Results(workspace, dataset)
    run = results.save_run(Run(reviewer=Identity(name=reviewer)))
    for stored in dataset.rows():
        if (given := by_task.get(stored.task_id)) is not None:
            review = given if isinstance(given, Review) else Review(findings=tuple(given))
            results.add_review(run, Case(stored), review)
    return run
