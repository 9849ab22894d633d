"""Scores over a whole pull request: its problems and defects as rows of the outcome table, and the measures on them."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Self

from mcr.evaluation.intervals import Interval
from mcr.evaluation.judges.protocol import raised_in
from mcr.evaluation.oracles.human.problems import (
    DefectOutcome,
    JudgedReview,
    Mention,
    Problem,
    PullOutcome,
    follow_problems,
)
from mcr.evaluation.scoring.measures import Counted, FScore, Measure, PerPull, Ratio, rows
from mcr.evaluation.scoring.outcome_table import Expense, OutcomeRow, RunOutcomes, ScoredReview, Totals
from mcr.evaluation.scoring.samples import Count, Sample
from mcr.evaluation.scoring.tables import counted, whole
from mcr.labels.lives import WholeKey
from mcr.records.base import Record

MEANING = "Over each whole pull request: the defects caught while they were in the code, against the problems raised."
DEFECT_SLICES = ("severity", "category", "visibility")  # These are columns of a defect's rows.

FOUND = rows("defect", "caught")
_FAULTS = ("duplicate", "too soon", "stale", "unconfirmed", "false alarm")
CAUGHT = Ratio("Caught", FOUND, rows("defect"))
PRECISION = Ratio("Precision", rows("problem", "caught"), rows("problem", "caught", *_FAULTS))
EARLY = Ratio("Early", rows("defect", marked="early"), rows("defect", marked="could be early"))
COUNTS: dict[str, Counted] = {
    "tp": FOUND,
    "fp": rows("problem", *_FAULTS),
    "fn": rows("defect", "missed"),
    "unconfirmed": rows("problem", "unconfirmed"),
    "false_alarms": rows("problem", "false alarm"),
    "echoes": rows("finding", marked="echo"),
}
UNMATCHED = {name: COUNTS[name] for name in ("false_alarms", "unconfirmed")}


def measures(beta: float) -> dict[str, Measure]:
    def for_each_pull(label: str, subject: str, mark: str) -> PerPull:
        return PerPull(label, rows(subject, marked=mark), skip_failed=True, lower_is_better=True)

    return {
        "f1": FScore(f"Whole-PR F{beta:g}", PRECISION, CAUGHT, beta),
        "caught": CAUGHT,
        "precision": PRECISION,
        "early": EARLY,
        "comments_per_pr": for_each_pull("Comments / PR", "finding", "comment"),
        "repeats": for_each_pull("Repeats / PR", "finding", "repeat"),
        "stale": for_each_pull("Stale / PR", "finding", "stale"),
        "late": for_each_pull("Late / PR", "problem", "late"),
        "fixes_noticed": Ratio("Fixes noticed", rows("fix", "noticed"), rows("fix")),
        "false_fixes": Ratio("False fixes", rows("unfixed", "called fixed"), rows("unfixed"), lower_is_better=True),
    }


def achieved(sample: Totals) -> str:
    caught, defects = map(sample.total, (FOUND, rows("defect")))
    comments = counted(sample.total(rows("finding", marked="comment")), "comment")
    pulls = counted(len({task.pr for task in sample.tasks}), "pull request")
    if repeats := sample.total(rows("finding", marked="repeat")):
        comments += f" ({counted(repeats, 'repeat')})"
    failed = sum(review.failed for _, review in sample.reviews()) / sample.run.repeats
    failures = f", and failed in {counted(failed, 'round')}" if failed else ""
    return f"It caught {whole(caught)} of {counted(defects, 'defect')}, for {comments} on {pulls}{failures}."


class PullFigures(Record):
    f1: float | None
    caught: float | None
    precision: float | None
    early: float | None
    comments_per_pr: float | None
    repeats: float | None
    stale: float | None
    late: float | None
    fixes_noticed: float | None
    false_fixes: float | None
    intervals: dict[str, Interval | None]
    tp: Count  # This counts the defects caught.
    fp: Count  # This counts the problems that lower precision.
    fn: Count  # This counts the defects missed.
    unconfirmed: Count
    false_alarms: Count
    echoes: Count
    prs: int


class DefectFigures(Record):
    """A problem that matches nothing has no severity or category, so these slices have no precision."""

    caught: float | None
    early: float | None
    intervals: dict[str, Interval | None]
    defects: Count

    @classmethod
    def of(cls, sample: Sample) -> Self:
        caught, early = sample.share(CAUGHT), sample.share(EARLY)
        intervals = {"caught": caught.interval, "early": early.interval}
        return cls(caught=caught.rate, early=early.rate, intervals=intervals, defects=caught.of)


class WholePr(PullFigures):
    unscored_prs: int
    slices: dict[str, dict[str, PullFigures | DefectFigures]]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        def figures(part: Sample) -> PullFigures:
            return PullFigures(**part.figures(), prs=len({task.pr for task in part.tasks}))

        by_language = {label: figures(part) for label, part in sample.slices("language").items()}
        by_defect = {
            column: {label: DefectFigures.of(part) for label, part in sample.slices(column).items()}
            for column in (*DEFECT_SLICES, "repo")
        }
        return cls(
            **dict(figures(sample)),
            unscored_prs=len({task.pr for task in sample.table.tasks if task.task_id in sample.run.unscored}),
            slices={"language": by_language} | by_defect,
        )


def lacks_verdicts(key: WholeKey, rounds: Sequence[JudgedReview]) -> bool:
    """Has any review yet to be compared with an entry of another round, or with an earlier finding?"""
    raised: set[str] = set()
    for at, (review, verdict, _) in enumerate(rounds):
        if review.status == "ok" and review.findings:
            if key.lives_by_hash[at].keys() - verdict.judged or raised.difference(verdict.compared or ()):
                return True
            raised.update(raised_in([review]))
    return False


def add_pull(
    run: RunOutcomes, key: WholeKey, repeats: Sequence[Sequence[JudgedReview]], without: str | None = None
) -> None:
    """`repeats` holds the rounds of each repeat, all of them judged."""
    by_repeat = []
    for rounds in repeats:
        failed = [judged.review.status == "failed" for judged in rounds]
        outcome = follow_problems(key, rounds, saw_people=run.history == "people", without=without)
        expenses = [Expense.of(judged.review.usage) for judged in rounds]
        by_round = _rows_by_round(outcome, failed, gives_states=not any(judged.posted for judged in rounds))
        by_repeat.append(list(map(ScoredReview, by_round, failed, expenses)))
    for row, reviews in zip(key.rows, zip(*by_repeat, strict=True), strict=True):
        run.add(row.task_id, reviews)


def _rows_by_round(outcome: PullOutcome, failed: Sequence[bool], *, gives_states: bool) -> list[list[OutcomeRow]]:
    """A problem sits on the round of its first raise, and a defect on the round that raised it."""
    names = {problem: f"P{number}" for number, problem in enumerate(outcome.problems, 1)}
    placed = [each for problem, name in names.items() for each in _problem_rows(problem, name)]
    for defect in outcome.defects:
        row = _defect_row(defect, names[defect.problem] if defect.problem else None)
        placed.append((defect.life.raised, row))
        if gives_states:  # A bot's comments have no state, so it cannot call anything fixed.
            placed += _fix_rows(defect, row._replace(marks=frozenset()), failed)
    by_round: list[list[OutcomeRow]] = [[] for _ in failed]
    for at, row in placed:
        by_round[at].append(row)
    return by_round


@cache  # Equal sets share one copy.
def _marks(**facts: bool) -> frozenset[str]:
    return frozenset(name.replace("_", " ") for name, holds in facts.items() if holds)


def _problem_rows(problem: Problem, name: str) -> Iterator[tuple[int, OutcomeRow]]:
    if raises := problem.raises:
        caught = (problem.caught.defect_id,) if problem.caught else ()
        marks, rule = _marks(late=problem.is_late), raises[0].finding.rule
        yield raises[0].at, OutcomeRow("problem", problem.outcome, name, caught, marks, problem=name, rule=rule)
    for mention in problem.mentions:
        yield mention.at, _finding_row(mention, problem, name)


def _finding_row(mention: Mention, problem: Problem, name: str) -> OutcomeRow:
    comment, repeat = problem.is_comment(mention), problem.is_repeat(mention)
    return OutcomeRow(
        "finding",
        "raised" if mention.finding.raises else "called fixed",
        str(mention.place),
        tuple(sorted(life.defect_id for life in mention.about)),
        _marks(comment=comment, repeat=repeat, stale=mention.is_stale, echo=mention.is_echo),
        answer=mention.finding.state,
        problem=name,
        rule=mention.finding.rule,
    )


def _defect_row(defect: DefectOutcome, problem: str | None) -> OutcomeRow:
    life = defect.life
    return OutcomeRow(
        "defect",
        "caught" if defect.problem else "missed",
        life.defect_id,
        marks=_marks(could_be_early=life.could_be_early, early=defect.is_early),
        severity=life.first.severity or "unlabelled",
        category=life.first.taxonomy or "unlabelled",
        visibility=life.first.visibility or "unknown",
        problem=problem,
    )


def _fix_rows(defect: DefectOutcome, row: OutcomeRow, failed: Sequence[bool]) -> Iterator[tuple[int, OutcomeRow]]:
    if (fix := defect.fix) is not None:
        yield fix, row._replace(subject="fix", outcome="noticed" if fix in defect.called_fixed else "unnoticed")
    for at in defect.rounds_left_in:
        if not failed[at]:  # Otherwise a failure would count as rightly leaving the defect open.
            yield at, row._replace(subject="unfixed", outcome="called fixed" if at in defect.called_fixed else "left")
