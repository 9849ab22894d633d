"""The JSON of the page's list of tasks. Each count in it comes from the measure whose figure links to it."""

from collections.abc import Iterator
from typing import Any

from mcr.evaluation.oracles.human import views, whole_pr
from mcr.evaluation.oracles.human.grading import CONTROL_FINDING, FINDING, FOUND, MISSED
from mcr.evaluation.oracles.human.rules import DEFECTS
from mcr.evaluation.report.results import AnswerKeyResults, Reported
from mcr.evaluation.scoring.measures import Counted, Ratio, rows
from mcr.evaluation.scoring.samples import Sample, in_order

Json = dict[str, Any]

_BY_ROUND: dict[str, Counted] = {
    views.UNCONFIRMED: rows(FINDING, "unmatched"),
    views.KNOWN_FALSE: rows(FINDING, "known false"),
    views.DUPLICATES: rows(FINDING, "duplicate"),
    views.NO_HITS: rows(FINDING, "duplicate", "known false", "valid", "unmatched"),
    views.ON_CONTROLS: rows(CONTROL_FINDING),
}
_OF_REVIEWS = (views.FAILED, views.UNSCORED, views.WITH_NOTES)
_SHOWN = (
    *views.WHOLE_PR_COUNTS.values(),
    *views.PROBLEM_COUNTS.values(),
    *_BY_ROUND,
    views.FALSE_POSITIVES,
    *_OF_REVIEWS,
)


def listing(reported: Reported, key: AnswerKeyResults) -> Json:
    """Its long lists are generators, so that only their JSON is ever held."""
    tasks, ranking, numbers = key.grades.tasks, key.rankings.by_round, reported.numbers
    labels = {
        kind: in_order(
            label
            for run in key.scores.runs
            for slices in (dict(run.slices), run.whole_pr.slices if run.whole_pr else {})
            for label in slices.get(kind, ())
        )
        for kind in ("severity", "category", "state", "visibility")
    }
    labels["language"] = in_order(task.language for task in tasks)
    labels["repo"] = in_order(task.repo for task in tasks if task.repo)
    labels["round"] = in_order(str(task.round) for task in tasks)
    leading = reported.others.get(reported.asked)
    contending = {one.reviewer for one in key.scores.overlap.reviewers} if key.scores.overlap else set()
    return {
        "measure": key.scores.measure,
        "leading": leading and leading.table.headline.label,
        "judged": bool(reported.scores),
        "labels": labels,
        "shown": _SHOWN,
        "tasks": (task._asdict() for task in tasks),
        "reviewers": [
            {
                "name": sample.name,
                "number": numbers[sample.name],
                "contends": sample.name in contending,
                "results": task_results(sample, key),
                "leading": own.by_task(own.table.headline) if (own := leading and leading.own.get(sample.name)) else {},
            }
            for sample in sorted(ranking.samples, key=lambda sample: numbers[sample.name])
        ],
    }


def _counts_by_task(ranked: Sample, whole: Sample | None) -> dict[str, dict[str, float]]:
    """What each task adds to the figures. Counts of 0 are left out."""
    counted = _BY_ROUND | {views.FALSE_POSITIVES: ranked.table.counts["fp"]}
    columns = [(name, ranked, ranked.counts(each)) for name, each in counted.items()]
    if whole:
        measures = {**whole.table.measures, "precision": Ratio("", whole_pr.COUNTS["fp"], rows("problem"))}
        columns += [(name, whole, measures[each].parts(whole)[..., 0]) for each, name in views.WHOLE_PR_COUNTS.items()]
        columns += [(name, whole, whole.counts(whole_pr.COUNTS[each])) for each, name in views.PROBLEM_COUNTS.items()]
    counts: dict[str, dict[str, float]] = {}
    for name, sample, column in columns:
        for task, count in zip(sample.tasks, column.mean(1).tolist(), strict=True):
            if count:
                counts.setdefault(task.task_id, {})[name] = count
    return counts


def task_results(ranked: Sample, key: AnswerKeyResults) -> Iterator[Json | None]:
    """Yields one result for each task, which is None where the reviewer was not asked."""
    run, own, table = ranked.run, key.rankings.by_round.own[ranked.name], ranked.table
    notes = next(graded.notes for graded in key.grades.runs if graded.run.name == run.name)
    whole = (
        next((one for one in key.rankings.whole.samples if one.name == run.name), None) if key.rankings.whole else None
    )
    over_pull = {task.task_id: whole.run.scored[task.task_id] for task in whole.tasks} if whole else {}
    counted, f_beta = {task.task_id for task in ranked.tasks}, own.by_task(table.measures["f_beta"])
    totals = {name: iter(own.counts(each).mean(1).tolist()) for name, each in table.counts.items()}
    counts = _counts_by_task(ranked, whole)
    for task_id in (task.task_id for task in table.tasks):
        if not (reviews := run.scored.get(task_id, ())) and task_id not in run.unscored:
            yield None
            continue
        failed = any(review.failed for review in reviews)
        facts = {views.FAILED: failed, views.UNSCORED: not reviews, views.WITH_NOTES: task_id in notes}
        yield {
            "status": "failed" if failed else "scored" if reviews else "unscored",
            "counted": task_id in counted,
            "f_beta": f_beta.get(task_id),
            **{name: next(values) for name, values in totals.items() if reviews},
            "counts": counts.get(task_id, {}) | {name: True for name, holds in facts.items() if holds},
            "defects": [
                (row.id, row.state, row.severity, row.category, row.answer or (FOUND if table.found(row) else MISSED))
                for review in reviews
                for row in filter(DEFECTS, review.rows)
            ],
            "raised": [
                (row.id, None, row.severity, row.category, whole_pr.FOUND(row), row.visibility)
                for review in over_pull.get(task_id, ())
                for row in filter(DEFECTS, review.rows)
            ],
        }
