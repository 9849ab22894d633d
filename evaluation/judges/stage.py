"""The judge stage: every stored review meets the entries of the key that it has not yet been compared with."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Self

from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.evaluation.judges.choice import choose_judges
from mcr.evaluation.judges.jobs import Job, judging_alone, run_jobs, stored_reviews
from mcr.evaluation.judges.model import STAGE, ModelJudge, shown
from mcr.evaluation.judges.offline import OFFLINE, OFFLINE_NOTE
from mcr.evaluation.judges.protocol import Judge
from mcr.evaluation.reviewers import build_reviewer, can_build, run_name, run_of
from mcr.evaluation.runs.results import Results, Run
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.models.tokens import BYTES, count_tokens
from mcr.prompts import render
from mcr.records.base import Record
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow
from mcr.settings import Settings

TYPICAL_REVIEW_TOKENS = 400
TYPICAL_MATCH_TOKENS = 50


class JudgedRun(Record):
    """Each repeat of a task counts as a task."""

    judge: str
    reviewer: str
    tasks: int = 0
    judged: int = 0
    unscored: int = 0
    unruled: int = 0  # judged, but without the rulings that `--rule reviewbench` asks for
    errors: dict[str, int] = {}  # why tasks are unscored, and how many

    def with_job(self, job: Job, rulings: bool) -> Self:
        if not job.done:
            return self.with_error(job.verdict.error or "not judged yet")
        unruled = self.unruled + (rulings and bool(job.unruled()))
        return self.replace(tasks=self.tasks + 1, judged=self.judged + 1, unruled=unruled)

    def with_error(self, error: str) -> Self:
        errors = self.errors | {error: self.errors.get(error, 0) + 1}
        return self.replace(tasks=self.tasks + 1, unscored=self.unscored + 1, errors=errors)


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
        unruled = sum(run.unruled for run in self.runs)
        causes = "\n".join(f"- {count} unscored: {plain(error)}" for error, count in errors.most_common(5))
        return paragraphs(
            f"Verdicts on {self.dataset}",
            table(["judge", "reviewer", "tasks", "judged", "unscored"], rows) if rows else None,
            None if self.dry_run else causes,
            f"Tasks with no ruling on the findings that match nothing: {unruled}. That takes an openai/NAME judge and "
            "a task with a diff; without it there are grounded figures, but no augmented ones."
            if unruled
            else None,
            OFFLINE_NOTE if any(run.judge == OFFLINE for run in self.runs) else None,
            self.spend.markdown(),
        )


def judge_reviews(settings: Settings, calls: Calls) -> JudgeSummary:
    results, rulings = Results.open(settings), settings.rule == "reviewbench"
    judges = {judge.identity.name: judge for judge in choose_judges(settings, results.judges())}
    planned = _planned_runs(settings, results) if settings.dry_run else []
    runs = planned or results.chosen_runs(map(run_name, settings.reviewer))
    if settings.dry_run:
        _expect_unreviewed(stored_reviews(results, runs, settings), list(judges.values()), calls)
    else:
        for judge in judges.values():
            results.save_judge(judge.identity)
    tallies = {(name, run.name): JudgedRun(judge=name, reviewer=run.name) for name, run in product(judges, runs)}

    def jobs() -> Iterator[tuple[tuple[str, str], Job]]:
        for run, row, review in stored_reviews(results, runs, settings):
            for name, judge in judges.items():
                if review:
                    yield (name, run.name), Job.of(results, judge, row, review, rulings=rulings)
                else:
                    tallies[name, run.name] = tallies[name, run.name].with_error("no review yet; run `mcr review`")

    with judging_alone(settings, judges):
        for names, job in run_jobs(jobs(), results, settings, calls):
            tallies[names] = tallies[names].with_job(job, rulings)
    return JudgeSummary(
        dataset=results.dataset.label, runs=tallies.values(), spend=calls.spend(STAGE), dry_run=settings.dry_run
    )


def _planned_runs(settings: Settings, results: Results) -> list[Run]:
    """The reviewers as they would run now: one that was changed has none of its stored reviews."""
    runs = []
    for name, spec in {run_name(spec): spec for spec in settings.reviewer}.items():
        if can_build(spec, settings):
            runs.append(run_of(build_reviewer(spec, settings, results.dataset), settings))
        else:  # it was imported
            runs += results.runs([name])
    return runs


def _expect_unreviewed(
    reviews: Iterable[tuple[Run, DatasetRow, Review | None]], judges: Sequence[Judge], calls: Calls
) -> None:
    """A dry run stores no reviews, so the judge's calls on those that do not exist yet can only be estimated."""
    count = input_tokens = output_tokens = 0
    for run, row, review in reviews:
        if not review and run.name != "baseline:silent" and (entries := row.ground_truth.entries()):
            prompt = render("judge", defects=[shown(entry) for entry in entries], findings=[])
            count += 1
            input_tokens += count_tokens(prompt, BYTES) + TYPICAL_REVIEW_TOKENS
            output_tokens += len(entries) * TYPICAL_MATCH_TOKENS
    for judge in judges:
        if isinstance(judge, ModelJudge):
            calls.expect(STAGE, judge.model, calls=count, input_tokens=input_tokens, output_tokens=output_tokens)
