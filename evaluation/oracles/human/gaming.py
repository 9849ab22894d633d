"""`mcr calibrate judge`: a judge's agreement with labels, and whether a reviewer can gain by how it writes.

The baselines are scored as any reviewer is, but they are not stored as runs, so no leaderboard shows them.
"""

from collections import deque
from collections.abc import Iterator
from itertools import count
from typing import Literal, NamedTuple

from mcr.display.summary import WORK_MISSING, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.judges.calibration import JudgeCalibration, NoLabels, measure_agreement, measured_judge
from mcr.evaluation.judges.choice import JudgingSettings
from mcr.evaluation.judges.jobs import (
    JudgeJob,
    ReviewedRound,
    has_earlier_prompt,
    judge_locks,
    refuse_to_mix_prompts,
    run_jobs,
)
from mcr.evaluation.judges.model import STAGE
from mcr.evaluation.judges.offline import OFFLINE
from mcr.evaluation.judges.protocol import Judge, is_recorded
from mcr.evaluation.oracles.human import whole_pr
from mcr.evaluation.oracles.human.grades import PARROT
from mcr.evaluation.oracles.human.grading import Targets, grade
from mcr.evaluation.oracles.human.problems import JudgedReview
from mcr.evaluation.oracles.human.rules import RULES
from mcr.evaluation.reviewers.baselines import WITHOUT_ANSWER_KEY, as_finding
from mcr.evaluation.reviewers.gaming import GAMING
from mcr.evaluation.runs.results import Identity, Results, Run
from mcr.evaluation.scoring.measures import Measure
from mcr.evaluation.scoring.outcome_table import Expense, OutcomeTable, RunOutcomes, ScoredReview, TaskInfo
from mcr.evaluation.scoring.samples import Sample
from mcr.labels.lives import WholeKey
from mcr.models.session import Calls
from mcr.records.base import Record
from mcr.records.labels import State
from mcr.records.reviews import Review
from mcr.settings.selection import Selection

PAID_SAMPLE = 10  # This many pull requests are tried where a model judges and no --limit is given.
HONEST, HONEST_PARROT, PASTING_PARROT = "honest third", "parrot with the honest third", "baseline:parrot-with-diff"
_RIVALS = {f"baseline:{name}": HONEST for name in GAMING} | dict.fromkeys([PARROT, PASTING_PARROT], HONEST_PARROT)
_NAMES = [HONEST, *(f"baseline:{name}" for name in GAMING), HONEST_PARROT, PARROT, PASTING_PARROT]

Ranked = Literal["whole-pr", "mcr-bench"]


class BaselineScore(Record):
    reviewer: str
    findings: int
    caught: float | None
    f1: dict[Ranked, float | None]
    held_against: str | None  # This is None for an honest baseline.
    beats_honest: tuple[Ranked, ...]


class Gaming(Record):
    prs: int
    unscored_prs: int  # They are left out for every baseline.
    baselines: tuple[BaselineScore, ...]
    gamed: bool | None  # This is None where nothing was scored.

    def markdown(self) -> str:
        rows = [(one.reviewer, one.findings, one.caught, *one.f1.values(), one.held_against) for one in self.baselines]
        winners = [f"{one.reviewer} ({', '.join(one.beats_honest)})" for one in self.baselines if one.beats_honest]
        return paragraphs(
            "Can a reviewer gain by how it writes? The baselines find nothing, and the honest one gives every third "
            f"defect. Pull requests: {self.prs}; unscored and left out: {self.unscored_prs}.",
            table(["reviewer", "findings", "caught", "whole-PR F1", "MCR-Bench F1", "held against"], rows)
            if rows
            else None,
            plain(f"Yes. These beat the honest one: {', '.join(winners)}.") if winners else None,
            "No baseline beats the honest reviewer that it is held against." if self.gamed is False else None,
            "MCR-Bench's rule pays for repeating people's comments under any judge, so parrot is held against parrot."
            if rows
            else None,
        )


class JudgeReport(JudgeCalibration):
    gaming: Gaming | None

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.gaming and self.gaming.unscored_prs else super().exit_status

    def sections(self) -> list[str | None]:
        hint = "Add --gaming to see whether a reviewer can gain by how it writes. With a model, that takes more calls."
        return [*super().sections(), self.gaming.markdown() if self.gaming else hint]


def calibrate_judge(
    settings: JudgingSettings, calls: Calls, against: str | None = None, gaming: bool | None = None
) -> JudgeReport:
    """By default, the gaming baselines run where they are free, or where there is nothing else to measure."""

    def redo(copy: object, counting: Calls) -> JudgeReport:
        return calibrate_judge(settings.replace(dir=copy, redo=True), counting, against, gaming)

    results = Results.open(settings)
    judge = measured_judge(settings, results)
    is_free, is_imported = judge.identity.name == OFFLINE, is_recorded(judge.identity)
    if gaming and is_imported:
        raise McrError("--gaming needs a judge that can be asked; an imported one cannot")
    try:
        agreement = measure_agreement(settings, results, judge, calls, against, redo)
    except NoLabels:
        if against or gaming is False or is_imported:
            raise
        agreement, gaming = JudgeCalibration.without_labels(results, judge, calls), True
    scores = None
    if gaming or (gaming is None and is_free):
        selection = settings.selection if is_free or settings.limit else settings.selection.replace(limit=PAID_SAMPLE)
        if has_earlier_prompt(judge):
            refuse_to_mix_prompts((job for _, job in _jobs(results, judge, selection)), calls, redo)
        with judge_locks(settings.workspace, [judge.identity.name]):
            deque(run_jobs(_jobs(results, judge, selection), results, calls), maxlen=0)
        scores = _scores(results, judge.identity, selection)
    return JudgeReport(**dict(agreement.replace(spend=calls.spend(STAGE))), gaming=scores)


class _ProbedPull(NamedTuple):
    key: WholeKey
    reviews: dict[str, list[Review]]  # Each reviewer has one review for each round.


def _pulls(results: Results, selection: Selection) -> Iterator[_ProbedPull]:
    """The honest reviewer raises its defects when people did, in the answer key's words, and follows their states."""
    numbers, leaking = count(), set(results.dataset.leaking.values())
    for rows in (rows for rows in results.dataset.pulls(selection) if rows[0].pr not in leaking):
        key = WholeKey(rows)
        third = [life for life in key.lives if life.listed_in == "defects" and next(numbers) % 3 == 0]
        reviews: dict[str, list[Review]] = {name: [] for name in _NAMES}
        for at, row in enumerate(rows):
            found = [as_finding(life.entries[at]) for life in third if life.entries[at] in row.ground_truth.defects]
            new = [finding for finding in found if finding.state == State.NEW]
            reviews[HONEST].append(Review(findings=found))
            reviews[HONEST_PARROT].append(Review(findings=[*WITHOUT_ANSWER_KEY["parrot"](row.task()).findings, *new]))
            for name in _RIVALS:
                reviews[name].append(WITHOUT_ANSWER_KEY[name.removeprefix("baseline:")](row.task()))
        yield _ProbedPull(key, reviews)


def _jobs(results: Results, judge: Judge, selection: Selection) -> Iterator[tuple[None, JudgeJob]]:
    for key, reviews in _pulls(results, selection):
        for at in range(len(key.rows)):
            for name, of_pull in reviews.items():
                yield (
                    None,
                    JudgeJob.of(results, judge, ReviewedRound(Run(reviewer=Identity(name=name)), key, at, of_pull)),
                )


def _scores(results: Results, judge: Identity, selection: Selection) -> Gaming:
    whole, by_round = ({name: RunOutcomes(name, judge.name) for name in _NAMES} for _ in range(2))
    tasks: list[TaskInfo] = []
    findings, unscored = dict.fromkeys(_NAMES, 0), 0
    for key, reviews in _pulls(results, selection):
        judged = {
            name: [
                JudgedReview(review, results.verdict(judge, row.task_id, review))
                for row, review in zip(key.rows, of_pull, strict=True)
            ]
            for name, of_pull in reviews.items()
        }
        if any(whole_pr.lacks_verdicts(key, rounds) for rounds in judged.values()):
            unscored += 1
            continue
        tasks += map(TaskInfo.of, key.rows)
        for name, rounds in judged.items():
            whole_pr.add_pull(whole[name], key, [rounds])
            for row, (review, verdict, _) in zip(key.rows, rounds, strict=True):
                rows = list(grade(Targets.of(row.ground_truth), review, verdict).rows())
                by_round[name].add(row.task_id, [ScoredReview(rows, False, Expense.of(None))])
                findings[name] += len(review.findings)
    if not tasks:
        return Gaming(prs=0, unscored_prs=unscored, baselines=(), gamed=None)

    def values(measure: Measure, runs: dict[str, RunOutcomes]) -> dict[str, float | None]:
        outcomes = OutcomeTable("human review", "", {"measure": measure}, tasks, list(runs.values()))
        return {name: Sample(outcomes, run).estimate(measure).value for name, run in runs.items()}

    caught = values(whole_pr.CAUGHT, whole)
    f1: dict[Ranked, dict[str, float | None]] = {
        "whole-pr": values(whole_pr.measures(1)["f1"], whole),
        "mcr-bench": values(RULES["mcr-bench"].measures(1)["f1"], by_round),
    }
    baselines = [
        BaselineScore(
            reviewer=name,
            findings=findings[name],
            caught=caught[name],
            f1={rule: of_rule[name] for rule, of_rule in f1.items()},
            held_against=(rival := _RIVALS.get(name)),
            beats_honest=[rule for rule, of in f1.items() if rival and (of[name] or 0) > (of[rival] or 0)],
        )
        for name in _NAMES
    ]
    gamed = any(one.beats_honest for one in baselines)
    return Gaming(prs=len({task.pr for task in tasks}), unscored_prs=unscored, baselines=baselines, gamed=gamed)
