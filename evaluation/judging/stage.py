"""The judge stage: every stored review meets the entries of the key that it has not yet been compared with."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from mcr.calls.session import Calls, Spend
from mcr.datasets.versions import open_dataset
from mcr.errors import McrError
from mcr.evaluation.judging.choice import choose_judges
from mcr.evaluation.judging.hearing import Hearing, hear
from mcr.evaluation.judging.model import STAGE, ModelJudge, shown
from mcr.evaluation.judging.offline import OFFLINE, OFFLINE_NOTE
from mcr.evaluation.judging.protocol import Judge
from mcr.evaluation.results import Case, Results, Run
from mcr.evaluation.reviewers import run_name
from mcr.prompts import render
from mcr.records.base import Record
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow
from mcr.settings import Settings
from mcr.summary import WORK_MISSING, Summary, paragraphs, plain, table

# For a dry run, which has no review to measure yet.
TYPICAL_REVIEW_TOKENS = 400
TYPICAL_MATCH_TOKENS = 50

log = logging.getLogger(__name__)


class JudgedRun(Record):
    """Each repeat of a task counts as a task."""

    judge: str
    reviewer: str
    tasks: int
    judged: int
    unscored: int
    unreviewed: int  # the part of `unscored` that waits for the reviewer
    errors: dict[str, int]  # why the others are unscored, with the number of tasks


class JudgeSummary(Summary):
    dataset: str
    runs: tuple[JudgedRun, ...]
    spend: Spend
    dry_run: bool = False

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(run.unscored for run in self.runs) and not self.dry_run else 0

    def markdown(self) -> str:
        rows = [(run.judge, run.reviewer, run.tasks, run.judged, run.unscored) for run in self.runs]
        errors = sum((Counter(run.errors) for run in self.runs), Counter[str]())
        errors += Counter({"no review yet; run `mcr review`": sum(run.unreviewed for run in self.runs)})
        causes = "\n".join(f"- {count} unscored: {plain(error)}" for error, count in errors.most_common(5))
        return paragraphs(
            f"Verdicts on {self.dataset}",
            table(["judge", "reviewer", "tasks", "judged", "unscored"], rows) if rows else None,
            None if self.dry_run else causes,
            OFFLINE_NOTE if any(run.judge == OFFLINE for run in self.runs) else None,
            self.spend.markdown(),
        )


@dataclass(frozen=True)
class _Docket:
    """All that this command covers."""

    settings: Settings
    results: Results
    runs: Sequence[Run]
    judges: Sequence[Judge]

    def reviews(self) -> Iterator[tuple[Run, DatasetRow, Review | None]]:
        """None stands for a review that has yet to be made."""
        covered = {run.name: self.results.covered(run) for run in self.runs}
        for case in map(Case, self.results.dataset.rows(self.settings.selection)):
            for run in self.runs:
                for repeat in range(run.repeats if case.row.pr in covered[run.name] else 0):
                    review = self.results.review(run, case, repeat)
                    yield run, case.row, review if review and review.status != "unscored" else None

    def hearing(self, judge: Judge, row: DatasetRow, review: Review) -> Hearing:
        with_rulings = self.settings.rule == "reviewbench"
        return Hearing(
            self.results.verdict_key(judge.identity, row.task_id, review),
            judge,
            row,
            review,
            self.results.verdict(judge.identity, row.task_id, review),
            with_rulings,
            tuple(self.results.pair_labels(row.task_id)) if with_rulings else (),
        )

    def hearings(self) -> Iterator[Hearing]:
        return (
            self.hearing(judge, row, review) for _, row, review in self.reviews() if review for judge in self.judges
        )


def judge_reviews(settings: Settings, calls: Calls) -> JudgeSummary:
    results = Results(settings.workspace, open_dataset(settings.workspace, settings.dataset))
    judges = choose_judges(settings, results.judges())
    docket = _Docket(settings, results, _runs(settings, results), judges)
    if settings.dry_run:
        _expect_unreviewed(docket, calls)
    else:
        for judge in judges:
            results.save_judge(judge.identity)
    if settings.rule == "reviewbench" and not all(isinstance(judge, ModelJudge) for judge in judges):
        log.warning("Only an openai/NAME judge rules on findings that match nothing.")
    settle(docket.hearings, results, calls, store=not settings.dry_run)
    return JudgeSummary(
        dataset=results.dataset.label, runs=_tally(docket), spend=calls.spend(STAGE), dry_run=settings.dry_run
    )


def settle(hearings: Callable[[], Iterable[Hearing]], results: Results, calls: Calls, *, store: bool) -> None:
    """Hear all that is still open, and store each verdict as it arrives."""
    if total := sum(1 for _ in _open(hearings)):
        for key, verdict in calls.map(hear, partial(_open, hearings), label=STAGE, total=total):
            if store:
                results.save_verdict(key, verdict)


def _open(hearings: Callable[[], Iterable[Hearing]]) -> Iterator[Hearing]:
    """Reviewers or repeats that gave the same findings share a verdict."""
    seen: set[str] = set()
    for hearing in hearings():
        if hearing.key not in seen and not hearing.settled:
            seen.add(hearing.key)
            yield hearing


def _runs(settings: Settings, results: Results) -> list[Run]:
    names = [run_name(spec) for spec in settings.reviewer]
    if settings.dry_run:
        return [run for run in results.runs() if not names or run.name in names]
    if runs := results.runs(names):
        return runs
    raise McrError(f"nothing has reviewed {results.dataset.label} yet; run `mcr review --reviewer NAME`")


def _expect_unreviewed(docket: _Docket, calls: Calls) -> None:
    """A dry run stored no reviews, so the judge's calls on them can only be estimated."""
    settings = docket.settings
    reviewed = Counter((run.name, row.task_id) for run, row, review in docket.reviews() if review)
    repeats = {run.name: run.repeats for run in docket.runs}
    repeats |= {run_name(spec): settings.repeats for spec in settings.reviewer}
    repeats.pop("baseline:silent", None)
    count = input_tokens = output_tokens = 0
    for row in docket.results.dataset.rows(settings.selection):
        missing = sum(max(wanted - reviewed[name, row.task_id], 0) for name, wanted in repeats.items())
        if missing and (entries := row.ground_truth.entries()):
            prompt = render("judge", defects=[shown(entry) for entry in entries], findings=[])
            count += missing
            input_tokens += missing * (len(prompt) // 4 + TYPICAL_REVIEW_TOKENS)
            output_tokens += missing * len(entries) * TYPICAL_MATCH_TOKENS
    for judge in docket.judges:
        if count and isinstance(judge, ModelJudge):
            calls.expect(STAGE, judge.model, calls=count, input_tokens=input_tokens, output_tokens=output_tokens)


def _tally(docket: _Docket) -> tuple[JudgedRun, ...]:
    tasks, unreviewed = Counter[str](), Counter[str]()
    errors: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for run, row, review in docket.reviews():
        tasks[run.name] += 1
        unreviewed[run.name] += review is None
        for judge in docket.judges:
            if review and not (hearing := docket.hearing(judge, row, review)).settled:
                errors[judge.identity.name, run.name][hearing.verdict.error or "not judged yet"] += 1
    return tuple(
        JudgedRun(
            judge=judge,
            reviewer=reviewer,
            tasks=tasks[reviewer],
            judged=tasks[reviewer] - (unscored := unreviewed[reviewer] + errors[judge, reviewer].total()),
            unscored=unscored,
            unreviewed=unreviewed[reviewer],
            errors=errors[judge, reviewer],
        )
        for judge in [each.identity.name for each in docket.judges]
        for reviewer in [run.name for run in docket.runs]
    )
