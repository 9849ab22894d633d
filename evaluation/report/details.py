"""The JSON that the page's scripts and the CSV files read: each task's result, and each pull request in full."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mcr.display.progress import progress
from mcr.evaluation.scoring.grades import Attempt, Grader, Grades, TaskInfo
from mcr.evaluation.scoring.lifecycle import MISSED
from mcr.evaluation.scoring.outcomes import claimed_state
from mcr.evaluation.scoring.rules import RULES, Rule
from mcr.evaluation.scoring.samples import Sample, number
from mcr.records.tasks import DatasetRow, Defect, Event, Location
from mcr.settings import Settings

LONGEST_TEXT = 200_000  # characters of one diff, description or comment

Json = dict[str, Any]


def task_results(ranked: Sample, tasks: Sequence[TaskInfo]) -> Iterator[Json | None]:
    """One for each task; None where the reviewer was not asked."""
    graded, rule, own = ranked.graded, ranked.rule, ranked.widened(tasks)
    scored, counted = graded.scored(rule), {task.task_id for task in ranked.tasks}
    figures = zip(own.rates.by_task()[:, -1], own.rates.tallies.mean(1), strict=True)
    for task in tasks:
        result: Json = {"status": "unscored", "counted": task.task_id in counted, "noted": task.task_id in graded.notes}
        if task.task_id not in scored:
            asked = task.task_id in graded.missing or task.task_id in graded.outcomes
            yield result | {"kinds": (), "defects": ()} if asked else None
            continue
        repeats, (f_beta, counts) = graded.outcomes[task.task_id], next(figures)
        yield result | {
            "status": "failed" if any(outcome.failed for outcome in repeats) else "scored",
            "f_beta": number(f_beta),
            **dict(zip(("tp", "fp", "fn"), counts[:3].tolist(), strict=True)),
            "kinds": sorted({kind for outcome in repeats for kind in outcome.kinds}),
            "defects": [
                (target.defect_id, target.state, target.severity, target.category, answer)
                for outcome in repeats
                for place, target in enumerate(outcome.targets)
                for answer in [outcome.answers.get(place, "found" if place in rule.found(outcome) else MISSED)]
            ],
        }


def pull_details(grades: Grades, settings: Settings) -> Iterator[tuple[str, list[Json]]]:
    """Each pull request's rounds: diffs, defects, findings and the judge's reasons."""
    dataset = grades.results.dataset
    for rows in progress(dataset.pulls(settings.selection), "report", len(dataset.chosen(settings.selection))):
        yield rows[0].pr, [_round(row, grades, settings) for row in rows]


def _cut(text: str | None) -> str:
    text = text or ""
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}\n[Cut here; the dataset holds the rest.]"


def _place(location: Location | None) -> str:
    return str(location) if location and location.file else ""


def _round(row: DatasetRow, grades: Grades, settings: Settings) -> Json:
    key, grader = row.ground_truth, Grader(grades.results, row, settings)
    parts = {"defect": key.defects, "disputed": key.disputed, "known false": key.known_false}
    ids = defaultdict(list)
    for entry in key.entries():
        ids[entry.content_key].append(entry.defect_id)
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
            {"reviewer": graded.run.name, "repeat": repeat, **_review(attempt, ids, RULES[settings.rule])}
            for graded in grades.runs
            if row.task_id in graded.outcomes or row.task_id in graded.missing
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
    review, outcome = attempt.review, attempt.outcome
    found = rule.found(outcome) if outcome else ()
    targets = [target.defect_id for target in outcome.targets] if outcome else []
    return {
        "status": "unscored" if attempt.unscored else review.status,
        "reason": attempt.unscored or review.reason or attempt.verdict.error,
        "notes": review.notes,
        "usage": review.usage,
        "findings": list(_findings(attempt, ids)) if review.status == "ok" else [],
        "found": [defect for place, defect in enumerate(targets) if place in found],
        "missed": [defect for place, defect in enumerate(targets) if place not in found],
    }


def _findings(attempt: Attempt, ids: dict[str, list[str]]) -> Iterator[Json]:
    outcome = attempt.outcome
    paired = {place: outcome.targets[target].defect_id for target, place in outcome.pairs.items()} if outcome else {}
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
            "kind": outcome.kinds[place] if outcome else None,
            "paired": paired.get(place),  # the defect that it is the hit for
            "matches": matches[place],
            "ruling": rulings.get(place),
        }
