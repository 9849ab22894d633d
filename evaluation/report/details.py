"""The JSON that the page's scripts and the CSV files read: each task's result, and each pull request in full."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from mcr.display.progress import progress
from mcr.evaluation.oracles.human.grades import Attempt, Grader, Grades
from mcr.evaluation.oracles.human.grading import CONTROL_FINDING, FINDING, FOUND, MISSED, claimed_state
from mcr.evaluation.oracles.human.rules import DEFECTS, RULES, Rule
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.samples import Sample
from mcr.records.tasks import DatasetRow, Defect, Event, Location

LONGEST_TEXT = 200_000  # characters of one diff, description or comment

Json = dict[str, Any]


def task_results(ranked: Sample, ranking: Ranking, grades: Grades) -> Iterator[Json | None]:
    """One for each task; None where the reviewer was not asked."""
    run, own, table = ranked.run, ranking.own[ranked.name], ranking.table
    notes = next(graded.notes for graded in grades.runs if graded.run.name == run.name)
    counted, f_beta = {task.task_id for task in ranked.tasks}, own.by_task(table.measures["f_beta"])
    counts = {name: iter(own.counts(each).mean(1).tolist()) for name, each in table.counts.items()}
    for task in table.tasks:
        result: Json = {"status": "unscored", "counted": task.task_id in counted, "noted": task.task_id in notes}
        if task.task_id not in run.scored:
            yield result | {"kinds": (), "defects": ()} if task.task_id in run.unscored else None
            continue
        rows = [row for review in run.scored[task.task_id] for row in review.rows]
        yield result | {
            "status": "failed" if any(review.failed for review in run.scored[task.task_id]) else "scored",
            "f_beta": f_beta[task.task_id],
            **{name: next(values) for name, values in counts.items()},
            "kinds": sorted({row.outcome for row in rows if row.subject in (FINDING, CONTROL_FINDING)}),
            "defects": [
                (row.id, row.state, row.severity, row.category, row.answer or (FOUND if table.found(row) else MISSED))
                for row in filter(DEFECTS, rows)
            ],
        }


def pull_details(grades: Grades) -> Iterator[tuple[str, list[Json]]]:
    """Each pull request's rounds: diffs, defects, findings and the judge's reasons."""
    dataset, settings = grades.results.dataset, grades.settings
    for rows in progress(dataset.pulls(settings.selection), "report", len(dataset.chosen(settings.selection))):
        yield rows[0].pr, [_round(row, grades) for row in rows]


def _cut(text: str | None) -> str:
    text = text or ""
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}\n[Cut here; the dataset holds the rest.]"


def _place(location: Location | None) -> str:
    return str(location) if location and location.file else ""


def _round(row: DatasetRow, grades: Grades) -> Json:
    settings = grades.settings
    key, grader = row.ground_truth, Grader(grades.results, row, settings)
    parts = {"defect": key.defects, "disputed": key.disputed, "known false": key.known_false}
    ids = defaultdict(list)
    for entry in key.entries():
        ids[entry.content_hash].append(entry.defect_id)
    return {
        "task_id": row.task_id,
        "round": row.round,
        "head_sha": row.head_sha,
        "title": row.pr_title or "",
        "description": _cut(row.pr_description),
        "own_diff": _cut(row.code_diff.diff),
        "whole_diff": _cut(row.cumulative_diff),
        "caveats": row.caveats,
        "entries": [_entry(entry, standing) for standing, entries in parts.items() for entry in entries],
        "discussion": [_comment(event) for event in key.discussion if event.body],
        "reviews": [
            {"reviewer": graded.run.name, "repeat": repeat, **_review(attempt, ids, RULES[settings.round_rule])}
            for graded in grades.runs
            if graded.was_asked(row.task_id)
            for repeat, attempt in enumerate(grader.attempts(graded.run, graded.judge), 1)
        ],
    }


def _entry(entry: Defect, standing: str) -> Json:
    location = entry.location or Location()
    return entry.model_dump(include={"title", "description", "state", "severity", "source"}) | {
        "id": entry.defect_id,
        "standing": standing,
        "category": entry.taxonomy,
        "place": _place(location),
        "file": location.file,
        "spans": location.spans(),
    }


def _comment(event: Event) -> Json:
    place = _place(Location.at(event.file_path, event.line_start, event.line_end))
    return {"author": event.author, "place": place, "body": _cut(event.body)}


def _review(attempt: Attempt, ids: dict[str, list[str]], rule: Rule) -> Json:
    review = attempt.review
    defects = list(filter(DEFECTS, attempt.grade.rows())) if attempt.grade else []
    return {
        "status": "unscored" if attempt.unscored else review.status,
        "reason": attempt.unscored or review.reason or attempt.verdict.error,
        "notes": review.notes,
        "usage": review.usage,
        "findings": list(_findings(attempt, ids)) if review.status == "ok" else [],
        "found": [row.id for row in defects if rule.found(row)],
        "missed": [row.id for row in defects if not rule.found(row)],
    }


def _findings(attempt: Attempt, ids: dict[str, list[str]]) -> Iterator[Json]:
    grade = attempt.grade
    paired = {place: grade.targets.counted[defect].defect_id for defect, place in grade.pairs.items()} if grade else {}
    rulings = {ruling.finding: ruling.reason for ruling in attempt.verdict.rulings}
    matches = defaultdict(list)
    for match in attempt.verdict.matches:
        for defect in ids.get(match.defect, ()):
            matches[match.finding].append({"defect": defect, "confidence": match.confidence, "reason": match.reason})
    for place, finding in enumerate(attempt.review.findings):
        yield {
            "title": _cut(finding.title),
            "description": _cut(finding.description),
            "state": claimed_state(finding),
            "state_reason": _cut(finding.reason),
            "place": _place(finding.location),
            "kind": grade.kinds[place] if grade else None,
            "paired": paired.get(place),  # the defect that it is the hit for
            "matches": matches[place],
            "ruling": rulings.get(place),
        }
