"""The figures, slices, tasks and findings as CSV files."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path

from mcr.evaluation.oracles.human import whole_pr
from mcr.evaluation.oracles.human.scores import Scores
from mcr.evaluation.oracles.human.views import caught_shares
from mcr.evaluation.report.details import pull_details
from mcr.evaluation.report.listing import task_results
from mcr.evaluation.report.results import AnswerKeyResults, Reported
from mcr.evaluation.scoring.leaderboard import Leaderboard
from mcr.evaluation.scoring.samples import Share
from mcr.storage.files import atomic_write

Rows = Iterator[Sequence[object]]  # the header first

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def write_spreadsheets(page: Path, reported: Reported) -> list[Path]:
    sheets: list[tuple[str, Rows, Mapping[str, object]]] = []
    if key := reported.answer_key:
        scores = key.scores
        origin = {
            "dataset": scores.dataset,
            "annotator": scores.manifest.dataset_provenance.annotator,
            "judge": scores.judge,
            "rule": scores.rule,
            "beta": scores.beta,
        }
        parts = {
            "": _leaderboard(scores),
            "-slices": _slices(scores),
            "-tasks": _tasks(key),
            "-findings": _findings(key),
        }
        sheets += [(part, rows, origin) for part, rows in parts.items()]
    for name, ranking in reported.others.items():
        board = Leaderboard.of(ranking)
        sheets.append((f"-{name}", _of_oracle(board), {"dataset": board.dataset, "oracle": name, "judge": board.judge}))
    return [_write(page.with_name(f"{page.stem}{part}.csv"), rows, origin) for part, rows, origin in sheets]


def _write(path: Path, rows: Rows, origin: Mapping[str, object]) -> Path:
    """Each row says where it comes from, since rows get copied on their own."""
    with atomic_write(path) as file:
        writer = csv.writer(file)
        writer.writerow([*next(rows), *origin])
        writer.writerows(_as_text([*row, *origin.values()]) for row in rows)
    return path


def _as_text(cells: Iterable[object]) -> list[object]:
    """A spreadsheet would run text that starts like a formula."""
    return [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in cells]


def _leaderboard(scores: Scores) -> Rows:
    fields = ["reviewer", "rank", "precision", "recall", "f1", "f_beta", "tp", "fp", "fn", "state_accuracy"]
    fields += ["tasks", "scored", "unscored", "failed"]
    for place, run in enumerate(scores.runs):
        low, high = run.intervals["f_beta"] or (None, None)
        row = {name: getattr(run, name) for name in fields} | {
            "f_beta_low": low,
            "f_beta_high": high,
            "discovery_precision": run.discovery.precision.rate,
            "discovery_recall": run.discovery.recall.rate,
            "tracking_recall": run.tracking.recall.rate,
            "tracking_state_accuracy": run.tracking.state_accuracy.rate,
            **dict(run.noise),
            "cost_per_pr": run.cost.per_pr,
            "cost_per_day": run.cost.per_day,
            "median_seconds": run.cost.seconds and run.cost.seconds.median,
            "p95_seconds": run.cost.seconds and run.cost.seconds.p95,
            "history": run.history,
            "ranked_by": scores.ranked_by,
            **{f"whole_pr_{name}": getattr(run.whole_pr, name, None) for name in whole_pr.measures(scores.beta)},
        }
        if not place:
            yield list(row)
        yield list(row.values())


def _of_oracle(board: Leaderboard) -> Rows:
    others = [name for name in board.labels if name != board.measure]
    fields = [*others, "history", "tasks", "scored", "unscored", "failed"]
    yield "reviewer", "rank", board.measure, "low", "high", *fields
    for run in board.runs:
        yield run.reviewer, run.rank, run.shown.rate, *(run.shown.interval or (None, None)), *attrgetter(*fields)(run)


def _slices(scores: Scores) -> Rows:
    yield "reviewer", "slice", "value", "measure", "rate", "low", "high", "count", "counted"
    for run in scores.runs:
        for kind, parts in run.slices:
            for label, part in parts.items():
                name = run.reviewer, kind, label
                if isinstance(part, Share):
                    yield *name, "recall", part.rate, *(part.interval or (None, None)), part.of, "defects"
                    continue
                for measure in ("precision", "recall", "f1", "f_beta"):
                    interval = part.intervals[measure]
                    yield *name, measure, getattr(part, measure), *(interval or (None, None)), part.scored, "tasks"
        for kind in run.whole_pr.slices if run.whole_pr else ():
            for label, share in caught_shares(run, kind).items():
                yield (
                    run.reviewer,
                    kind,
                    label,
                    "caught",
                    share.rate,
                    *(share.interval or (None, None)),
                    share.of,
                    "defects",
                )


def _tasks(key: AnswerKeyResults) -> Rows:
    about, fields = ["task_id", "pr", "title", "language", "round"], ["status", "counted", "f_beta", "tp", "fp", "fn"]
    yield "reviewer", *about, *fields
    for sample in key.rankings.by_round.samples:
        for task, result in zip(key.grades.tasks, task_results(sample, key), strict=True):
            if result:
                yield sample.name, *attrgetter(*about)(task), *map(result.get, fields)


def _findings(key: AnswerKeyResults) -> Rows:
    fields = ["title", "description", "state", "place", "kind", "paired"]
    yield "reviewer", "task_id", "repeat", *fields, "judge_reason", "problem", "problem_outcome"
    for _, pull in pull_details(key):
        problems = {
            (story["reviewer"], story["repeat"], mention["at"], mention["finding"]): (each["name"], each["outcome"])
            for story in pull["stories"]
            for each in story["problems"]
            for mention in each["mentions"]
        }
        for at, task in enumerate(pull["rounds"]):
            for review in task["reviews"]:
                name, repeat = review["reviewer"], review["repeat"]
                for place, finding in enumerate(review["findings"]):
                    reason = " ".join(match["reason"] for match in finding["matches"]) or finding["ruling"]
                    problem = problems.get((name, repeat, at, place), (None, None))
                    yield name, task["task_id"], repeat, *map(finding.get, fields), reason, *problem
