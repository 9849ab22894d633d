"""Each pull request in full, as the JSON that the page's scripts and the CSV files read.

A round is named by its place among the rounds, and a defect by the one id that it has in all of them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mcr.changes.diffs import with_plain_paths
from mcr.display.progress import progress
from mcr.evaluation.oracles.human.grades import Attempt, Grader
from mcr.evaluation.oracles.human.grading import claimed_state
from mcr.evaluation.oracles.human.rules import DEFECTS, RULES, Rule
from mcr.evaluation.report.results import AnswerKeyResults
from mcr.evaluation.scoring.outcome_table import OutcomeRow, OutcomeTable, ScoredReview
from mcr.labels.lives import Life, WholeKey
from mcr.records.tasks import Defect, Event, Location

LONGEST_TEXT = 200_000  # One diff, description or comment is cut at this many characters.

Json = dict[str, Any]
_STANDINGS = {"defects": "defect", "disputed": "disputed", "known_false": "known false"}


def pull_details(results: AnswerKeyResults, others: Sequence[OutcomeTable] = ()) -> Iterator[tuple[str, Json]]:
    """Yields each pull request with its rounds' diffs, findings and verdicts, its defects' states, and each
    reviewer's problems.
    """
    dataset, selection = results.grades.results.dataset, results.grades.settings.selection
    runs = whole.table.runs if (whole := results.rankings.whole) else ()
    for rows in progress(dataset.pulls(selection), "report", len(dataset.chosen(selection))):
        key = WholeKey(rows, results.grades.earlier_places.get(rows[0].pr, {}))
        stories = [
            {"reviewer": run.name, "repeat": repeat, **_story(reviews)}
            for run in runs
            if rows[0].task_id in run.scored
            for repeat, reviews in enumerate(zip(*(run.scored[row.task_id] for row in rows), strict=True), 1)
        ]
        rounds = [_round(key, at, results, others) for at in range(len(rows))]
        yield rows[0].pr, {"rounds": rounds, "lives": list(map(_life, key.lives)), "stories": stories}


def _cut(text: str | None) -> str:
    text = text or ""
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}\n[Cut here; the dataset holds the rest.]"


def _located(location: Location | None) -> Json:
    if not (location and location.file):
        return {"place": "", "file": None, "spans": ()}
    return {"place": str(location), "file": location.file, "spans": location.spans()}


def _life(life: Life) -> Json:
    return {
        "id": life.defect_id,
        "standing": _STANDINGS[life.listed_in],
        "title": life.first.title,
        "description": life.first.description,
        "raised": life.raised,
        "in_code": sorted(life.in_code),
        "fixes": life.fixes,
        "places": [_located(entry.location) for entry in life.entries],
    }


def _story(reviews: Sequence[ScoredReview]) -> Json:
    """One reviewer's problems across the rounds, as the whole-PR figures count them."""
    problems: dict[str | None, Json] = defaultdict(lambda: {"outcome": "never raised", "mentions": [], "defect": None})
    caught, placed = {}, [(at, row) for at, review in enumerate(reviews) for row in review.rows]
    false_fixes = {(at, row.problem) for at, row in placed if (row.subject, row.outcome) == ("unfixed", "called fixed")}
    for at, row in placed:
        if row.subject == "finding":
            word = "false fix" if row.outcome == "called fixed" and (at, row.problem) in false_fixes else _word(row)
            problem = problems[row.problem]
            problem["mentions"].append({"at": at, "finding": int(row.id), "word": word})
            problem["defect"] = problem["defect"] or next(iter(row.matches), None)
        elif row.subject == "problem":
            problems[row.problem] |= {"outcome": row.outcome, "late": "late" in row.marks}
            problems[row.problem]["defect"] = next(iter(row.matches), problems[row.problem]["defect"])
        elif row.subject == "defect":
            caught[row.id] = "caught early" if "early" in row.marks else row.outcome
    return {"problems": [{"name": name, **problem} for name, problem in problems.items()], "defects": caught}


def _word(finding: OutcomeRow) -> str:
    if finding.outcome == "called fixed":
        return "says fixed"
    mark = next((mark for mark in ("stale", "repeat", "echo") if mark in finding.marks), None)
    return mark or ("raised" if "comment" in finding.marks else "still open")


def _round(key: WholeKey, at: int, results: AnswerKeyResults, others: Sequence[OutcomeTable]) -> Json:
    row, grades = key.rows[at], results.grades
    grader, rule = Grader(grades.results, row, grades.settings), RULES[grades.settings.round_rule]
    entries = list(row.ground_truth.entries())
    listed = [life for life in key.lives if any(entry is life.entries[at] for entry in entries)]
    ids = {life.entries[at].defect_id: life.defect_id for life in listed}
    return {
        "task_id": row.task_id,
        "round": row.round,
        "head_sha": row.head_sha,
        "title": row.pr_title or "",
        "description": _cut(row.pr_description),
        "own_diff": _cut(with_plain_paths(row.code_diff.diff)),
        "whole_diff": _cut(with_plain_paths(row.cumulative_diff)),
        "caveats": row.caveats,
        "control": row.ground_truth.control,
        "entries": [_entry(life.entries[at], life) for life in listed],
        "discussion": [_comment(event) for event in row.ground_truth.discussion if event.body],
        "reviews": [
            {
                "reviewer": graded.run.name,
                "repeat": repeat + 1,
                "judge": graded.judge and graded.judge.name,
                "oracles": list(_under_other_oracles(others, graded.run.name, row.task_id, repeat)),
                **_review(attempt, key.lives_by_hash[at], ids, rule),
            }
            for graded in grades.runs
            if graded.was_asked(row.task_id)
            for repeat, attempt in enumerate(grader.attempts(graded.run, graded.judge))
        ],
    }


def _under_other_oracles(tables: Sequence[OutcomeTable], name: str, task_id: str, repeat: int) -> Iterator[str]:
    for table in tables:
        for run in (run for run in table.runs if run.name == name and task_id in run.scored):
            if counts := Counter((row.subject, row.outcome) for row in run.scored[task_id][repeat].rows):
                outcomes = (f"{subject}s, {outcome}: {count}" for (subject, outcome), count in counts.items())
                yield f"Under the {table.oracle} oracle: {'; '.join(outcomes)}."


def _entry(entry: Defect, life: Life) -> Json:
    own = entry.model_dump(include={"title", "description", "state", "severity", "source", "visibility"})
    named = {"id": life.defect_id, "standing": _STANDINGS[life.listed_in], "category": entry.taxonomy}
    return own | named | _located(entry.location)


def _comment(event: Event) -> Json:
    place = _located(Location.at(event.file_path, event.line_start, event.line_end))["place"]
    return {"author": event.author, "place": place, "body": _cut(event.body)}


def _review(attempt: Attempt, lives: dict[str, list[Life]], ids: dict[str, str], rule: Rule) -> Json:
    review = attempt.review
    defects = list(filter(DEFECTS, attempt.grade.rows())) if attempt.grade else []
    return {
        "status": "unscored" if attempt.unscored else review.status,
        "reason": attempt.unscored or review.reason or attempt.verdict.error,
        "notes": review.notes,
        "usage": review.usage,
        "compared": sum(len(lives.get(judged, ())) for judged in attempt.verdict.judged),
        "findings": list(_findings(attempt, lives, ids)) if review.status == "ok" else [],
        "found": [ids.get(row.id, row.id) for row in defects if rule.found(row)],
        "missed": [ids.get(row.id, row.id) for row in defects if not rule.found(row)],
    }


def _findings(attempt: Attempt, lives: dict[str, list[Life]], ids: dict[str, str]) -> Iterator[Json]:
    grade = attempt.grade
    paired = {place: grade.targets.counted[defect].defect_id for defect, place in grade.pairs.items()} if grade else {}
    rulings = {ruling.finding: ruling for ruling in attempt.verdict.rulings}
    matches = defaultdict(list)
    for match in attempt.verdict.matches:
        for life in lives.get(match.defect, ()):
            matches[match.finding].append(
                {"defect": life.defect_id, "confidence": match.confidence, "reason": match.reason}
            )
    for place, finding in enumerate(attempt.review.findings):
        ruling = rulings.get(place)
        yield {
            "title": _cut(finding.title),
            "description": _cut(finding.description),
            "state": claimed_state(finding),
            "state_reason": _cut(finding.reason),
            **finding.model_dump(include={"rule", "severity", "confidence"}),
            **_located(finding.location),
            "kind": grade.kinds[place] if grade else None,
            # This is the defect that the finding hit.
            "paired": ids.get(paired[place], paired[place]) if place in paired else None,
            "matches": matches[place],
            "ruling": ruling.reason if ruling else None,
            "ruled_wrong": bool(ruling and not ruling.valid),
        }
