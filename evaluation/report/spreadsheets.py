"""The columns and rows of the public tables. Each table is defined once, as a `Sheet`, for every format."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from mcr.evaluation.judges.offline import OFFLINE
from mcr.evaluation.oracles.human import whole_pr
from mcr.evaluation.oracles.human.noise import Noise
from mcr.evaluation.oracles.human.scores import Scores
from mcr.evaluation.oracles.human.views import caught_shares
from mcr.evaluation.report.details import pull_details
from mcr.evaluation.report.listing import task_results
from mcr.evaluation.report.results import AnswerKeyResults, Reported
from mcr.evaluation.report.sheet_files import Columns, Line, Sheet
from mcr.evaluation.runs.results import Case
from mcr.evaluation.scoring.leaderboard import Leaderboard
from mcr.evaluation.scoring.outcome_table import OutcomeTable, ScoredReview, TaskInfo
from mcr.evaluation.scoring.ranking import Ranking
from mcr.evaluation.scoring.samples import Share
from mcr.records.reviews import Finding
from mcr.records.tasks import Defect

if TYPE_CHECKING:
    pass


def _of(kind: type, names: str) -> Columns:
    return dict.fromkeys(names.split(), kind)


_TASK = _of(str, "pr repo language") | {"round": int, "date": date, "split": str}
_COVERS = {"split": str, "first_date": date, "last_date": date}
_ORIGIN = _of(str, "dataset annotator judge rule") | {"beta": float, "covers": str, "note": str}
_COUNTS = _of(int, "tasks scored unscored failed")
_WHOLE_PR: Columns = {f"whole_pr_{name}": float for name in (*whole_pr.measures(1), "f1_low", "f1_high")}
_RUNS = (
    {"reviewer": str, "rank": int}
    | _of(float, "precision recall f1 f_beta tp fp fn state_accuracy")
    | _COUNTS
    | _of(float, "f_beta_low f_beta_high discovery_precision discovery_recall tracking_recall tracking_state_accuracy")
    | dict.fromkeys(Noise.model_fields, float)
    | _of(float, "cost_per_pr cost_per_day median_seconds p95_seconds")
    | _of(str, "history ranked_by")
    | _WHOLE_PR
    | _COVERS
)
_SLICES = _of(str, "reviewer slice value measure") | _of(float, "rate low high count") | {"counted": str} | _COVERS
_TASKS = (
    _of(str, "reviewer task_id pr title language")
    | {"round": int, "status": str, "counted": bool}
    | _of(float, "f_beta tp fp fn cost tokens seconds")
    | _TASK
)
_FINDINGS = (
    {"reviewer": str, "task_id": str, "repeat": int}
    | _of(str, "title description state place kind paired judge_reason problem problem_outcome paired_title")
    | {"finding_rule": str, "severity": str, "confidence": float, "counted": bool}
    | _TASK
)
_DEFECTS = (
    {"reviewer": str, "task_id": str, "repeat": int}
    | _of(str, "defect_id title description place state category severity visibility outcome whole_pr_outcome")
    | {"counted": bool}
    | _TASK
)
_OUTCOMES = (
    _of(str, "oracle reviewer history judge task_id")
    | {"repeat": int}
    | _of(str, "subject id outcome matches marks problem")
    | _TASK
    | _of(str, "dataset covers note")
)


def sheets(reported: Reported) -> dict[str, Sheet]:
    """Returns the answer key's sheets, every oracle's rows as `outcomes`, and each other oracle's runs under its
    name.
    """
    found = {}
    if key := reported.answer_key:
        scores = key.scores
        origin = {
            "dataset": scores.dataset,
            "annotator": scores.manifest.dataset_provenance.annotator,
            "judge": scores.judge,
            "rule": scores.rule,
            "beta": scores.beta,
            "covers": scores.covers.label,
            "note": _note(scores.judge),
        }
        covers = scores.covers.model_dump(include=set(_COVERS))
        found = {
            "runs": Sheet(_RUNS | _ORIGIN, partial(_runs, scores), origin | covers),
            "slices": Sheet(_SLICES | _ORIGIN, partial(_slices, scores), origin | covers),
            "tasks": Sheet(_TASKS | _ORIGIN, partial(_tasks, key), origin),
            "findings": Sheet(_FINDINGS | _ORIGIN, partial(_findings, key), origin),
            "defects": Sheet(_DEFECTS | _ORIGIN, partial(_defects, key), origin),
        }
    found["outcomes"] = Sheet(_OUTCOMES, partial(_outcomes, reported.rankings.values()), {})
    for name, ranking in reported.others.items():
        runs = _of_oracle(name, Leaderboard.of(ranking))
        found |= _details_of_oracle(name, ranking, runs.origin, key) | {name: runs}
    return found


def _note(judge: str | None) -> str | None:
    return "The offline judge is for trying things out, not for publishing." if judge == OFFLINE else None


def _bounds(interval: tuple[float, float] | None, prefix: str = "") -> Line:
    return dict(zip((f"{prefix}low", f"{prefix}high"), interval or (), strict=False))


def _runs(scores: Scores) -> Iterator[Line]:
    for run in scores.runs:
        yield dict(run) | {
            **_bounds(run.intervals["f_beta"], "f_beta_"),
            "discovery_precision": run.discovery.precision.rate,
            "discovery_recall": run.discovery.recall.rate,
            "tracking_recall": run.tracking.recall.rate,
            "tracking_state_accuracy": run.tracking.state_accuracy.rate,
            **dict(run.noise),
            "cost_per_pr": run.cost.per_pr,
            "cost_per_day": run.cost.per_day,
            "median_seconds": run.cost.seconds and run.cost.seconds.median,
            "p95_seconds": run.cost.seconds and run.cost.seconds.p95,
            "ranked_by": scores.ranked_by,
            **_over_whole_pulls(run.whole_pr),
        }


def _over_whole_pulls(figures: whole_pr.WholePr | None) -> Line:
    if not figures:
        return {}
    return {f"whole_pr_{name}": figure for name, figure in figures} | _bounds(figures.intervals["f1"], "whole_pr_f1_")


def _of_oracle(name: str, board: Leaderboard) -> Sheet:
    figures = dict.fromkeys([board.measure, "low", "high", *board.labels], float)
    columns = {"reviewer": str, "rank": int} | figures | {"history": str} | _COUNTS | _COVERS
    origin = {"dataset": board.dataset, "oracle": name, "judge": board.judge, "covers": board.covers.label}
    origin["note"] = _note(board.judge)
    lines: list[Line] = [
        dict(run) | {board.measure: run.shown.rate} | _bounds(run.shown.interval) for run in board.runs
    ]
    if any("whole_pr" in line for line in lines):
        columns |= _WHOLE_PR
        lines = [line | _over_whole_pulls(line.get("whole_pr")) for line in lines]
    covers = board.covers.model_dump(include=set(_COVERS))
    return Sheet(columns | dict.fromkeys(origin, str), lambda: lines, origin | covers)


def _details_of_oracle(
    name: str, ranking: Ranking, origin: Mapping[str, object], key: AnswerKeyResults | None
) -> dict[str, Sheet]:
    """Its tasks, findings and defects, as `NAME-tasks` and so on."""
    origin = {column: value for column, value in origin.items() if column not in _COVERS}
    shared = _TASK | dict.fromkeys(origin, str)
    tasks = _of(str, "reviewer task_id title status") | {"counted": bool}
    tasks |= dict.fromkeys([*ranking.table.measures, *ranking.table.counts, "cost", "tokens", "seconds"], float)
    rows = {"reviewer": str, "task_id": str, "repeat": int} | _of(str, "title description place state severity outcome")
    findings = rows | {"finding_rule": str, "confidence": float, "counted": bool}
    defects = rows | _of(str, "defect_id category") | {"counted": bool}
    return {
        f"{name}-tasks": Sheet(tasks | shared, partial(_oracle_tasks, ranking), origin),
        f"{name}-findings": Sheet(findings | shared, partial(_oracle_rows, ranking, key, of_findings=True), origin),
        f"{name}-defects": Sheet(defects | shared, partial(_oracle_rows, ranking, key, of_findings=False), origin),
    }


def _oracle_tasks(ranking: Ranking) -> Iterator[Line]:
    table = ranking.table
    for sample in ranking.samples:
        run, own, counted = sample.run, ranking.own[sample.name], {task.task_id for task in sample.tasks}
        figures = {name: own.by_task(measure) for name, measure in table.measures.items()}
        for task in (task for task in table.tasks if task.task_id in run.scored or task.task_id in run.unscored):
            reviews = run.scored.get(task.task_id, ())
            status = "unscored" if not reviews else "failed" if any(one.failed for one in reviews) else "scored"
            line = {"reviewer": run.name, "status": status, "counted": task.task_id in counted} | _expense(reviews)
            for name, count in table.counts.items() if reviews else ():
                line[name] = sum(count(row) for one in reviews for row in one.rows) / len(reviews)
            yield _about(task, table) | line | {name: each.get(task.task_id) for name, each in figures.items()}


def _oracle_rows(ranking: Ranking, key: AnswerKeyResults | None, *, of_findings: bool) -> Iterator[Line]:
    """The outcome rows of the dataset's tasks, with the words of the finding or defect that each is about."""
    if not key:
        return
    table, results = ranking.table, key.grades.results
    runs, tasks = {each.run.name: each.run for each in key.grades.runs}, {task.task_id: task for task in table.tasks}
    counted = {sample.name: {task.task_id for task in sample.tasks} for sample in ranking.samples}
    for case in (Case(row) for row in results.dataset.rows() if row.task_id in tasks):
        task_id, defects = case.row.task_id, {each.defect_id: each for each in case.row.ground_truth.defects}
        for run in (run for run in table.runs if run.name in runs):
            about = _about(tasks[task_id], table) | {"reviewer": run.name, "counted": task_id in counted[run.name]}
            for repeat, scored in enumerate(run.scored.get(task_id, ())):
                review = results.review(runs[run.name], case, repeat) if of_findings else None
                findings = {str(place): each for place, each in enumerate(review.findings if review else ())}
                for row in (row for row in scored.rows if (row.subject == "finding") == of_findings):
                    words = _words(findings.get(row.id) if of_findings else defects.get(row.id))
                    yield about | words | {"repeat": repeat + 1, "outcome": row.outcome}


def _words(claim: Finding | Defect | None) -> Line:
    if claim is None:
        return {"title": None}
    place = claim.location and str(claim.location)
    words: Line = {"title": claim.title, "description": claim.description, "place": place, "severity": claim.severity}
    words["state"] = claim.state and claim.state.value
    if isinstance(claim, Finding):
        return words | {"finding_rule": claim.rule, "confidence": claim.confidence}
    return words | {"defect_id": claim.defect_id, "category": claim.taxonomy}


def _slices(scores: Scores) -> Iterator[Line]:
    def figure(measure: str, share: Share, counted: str) -> Line:
        return {"measure": measure, "rate": share.rate, "count": share.of, "counted": counted} | _bounds(share.interval)

    for run in scores.runs:
        figures = []
        for kind, parts in run.slices:
            for label, part in parts.items():
                if isinstance(part, Share):
                    figures.append((kind, label, figure("recall", part, "defects")))
                    continue
                for name in ("precision", "recall", "f1", "f_beta"):
                    share = Share(rate=getattr(part, name), interval=part.intervals[name], of=part.scored)
                    figures.append((kind, label, figure(name, share, "tasks")))
        for kind in run.whole_pr.slices if run.whole_pr else ():
            figures += [
                (kind, at, figure("caught", share, "defects")) for at, share in caught_shares(run, kind).items()
            ]
        if cut_off := scores.cut_off:
            for side in ("before", "after"):
                share = getattr(cut_off.runs[run.reviewer], side).replace(of=getattr(cut_off, f"prs_{side}"))
                figures.append(("date", f"{side} {cut_off.day}", figure(cut_off.measure, share, "pull requests")))
        yield from ({"reviewer": run.reviewer, "slice": kind, "value": label} | line for kind, label, line in figures)


def _about(task: TaskInfo, table: OutcomeTable) -> Line:
    placed = {"repo": task.repo or None, "date": table.scope.date_of(task.pr), "split": table.scope.split_of(task.pr)}
    return task._asdict() | placed


def _expense(reviews: Iterable[ScoredReview]) -> Line:
    """Returns the mean of the repeats. Where one of them is not known, neither is the mean."""
    spent = [review.expense for review in reviews]
    figures: Line = {name: [getattr(each, name, None) for each in spent] for name in ("cost", "tokens", "seconds")}
    return {name: fmean(values) for name, values in figures.items() if values and None not in values}


def _tasks(key: AnswerKeyResults) -> Iterator[Line]:
    for sample in key.rankings.by_round.samples:
        for task, result in zip(key.grades.tasks, task_results(sample, key), strict=True):
            if result:
                expense = _expense(sample.run.scored.get(task.task_id, ()))
                yield {"reviewer": sample.name} | _about(task, sample.table) | result | expense


def _reviews(key: AnswerKeyResults) -> Iterator[tuple[Line, int, Line, Line, Line]]:
    """Yields each review's own columns, its round's index, its pull request, the review, and its story over all
    rounds.
    """
    ranking = key.rankings.by_round
    tasks = {task.task_id: task for task in key.grades.tasks}
    counted = {sample.name: {task.task_id for task in sample.tasks} for sample in ranking.samples}
    for _, pull in pull_details(key):
        stories = {(story["reviewer"], story["repeat"]): story for story in pull["stories"]}
        for at, task in enumerate(pull["rounds"]):
            if task["task_id"] not in tasks:  # `--task` chose another round.
                continue
            about = _about(tasks[task["task_id"]], ranking.table)
            for review in task["reviews"]:
                name, repeat = review["reviewer"], review["repeat"]
                line = about | {"reviewer": name, "repeat": repeat, "counted": task["task_id"] in counted[name]}
                yield line, at, pull, review, stories.get((name, repeat), {"problems": [], "defects": {}})


def _findings(key: AnswerKeyResults) -> Iterator[Line]:
    for line, at, pull, review, story in _reviews(key):
        titles = {entry["id"]: entry["title"] for entry in pull["rounds"][at]["entries"]}
        problems = {
            mention["finding"]: {"problem": problem["name"], "problem_outcome": problem["outcome"]}
            for problem in story["problems"]
            for mention in problem["mentions"]
            if mention["at"] == at
        }
        for place, finding in enumerate(review["findings"]):
            further = {
                "judge_reason": " ".join(match["reason"] for match in finding["matches"]) or finding["ruling"],
                "paired_title": titles.get(finding["paired"]),
                "finding_rule": finding.get("rule"),
            }
            yield line | finding | further | problems.get(place, {})


def _defects(key: AnswerKeyResults) -> Iterator[Line]:
    """A defect's outcome over the whole pull request stands only on the round that raised it, so it counts once."""
    for line, at, pull, review, story in _reviews(key):
        outcomes = {name: outcome for outcome in ("missed", "found") for name in review[outcome]}
        raised = {life["id"] for life in pull["lives"] if life["raised"] == at}
        for entry in (entry for entry in pull["rounds"][at]["entries"] if entry["id"] in outcomes):
            whole = story["defects"].get(entry["id"]) if entry["id"] in raised else None
            yield line | entry | {"defect_id": entry["id"], "outcome": outcomes[entry["id"]], "whole_pr_outcome": whole}


def _outcomes(rankings: Iterable[Ranking]) -> Iterator[Line]:
    for ranking in rankings:
        table = ranking.table
        tasks = {task.task_id: _about(task, table) for task in table.tasks}
        origin = {"dataset": table.dataset, "covers": ranking.coverage.label}
        for record in table.records():
            listed = {name: ", ".join(record[name]) for name in ("matches", "marks")}
            yield (
                tasks[record["task_id"]]
                | record
                | listed
                | origin
                | {"reviewer": record["run"], "note": _note(record["judge"])}
            )
