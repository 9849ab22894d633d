"""The judge stage: each stored review meets what it has not yet been compared with.

That is its pull request's whole answer key, and the findings that its reviewer gave in earlier rounds.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Self

from mcr.datasets.coverage import Coverage
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.evaluation.judges.choice import JudgingSettings, as_stored, choose_judges
from mcr.evaluation.judges.evidence import code_source
from mcr.evaluation.judges.jobs import (
    JudgeJob,
    has_earlier_prompt,
    judge_locks,
    refuse_to_mix_prompts,
    reviewed_rounds,
    run_jobs,
)
from mcr.evaluation.judges.model import STAGE
from mcr.evaluation.judges.offline import offline_notes
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.results import Results
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.records.base import Record


class JudgedRun(Record):
    """Each repeat of a task counts as a task."""

    judge: str
    reviewer: str
    tasks: int = 0
    judged: int = 0
    unscored: int = 0
    unruled: int = 0  # These tasks are judged, but lack the rulings that `--rule reviewbench` asks for.
    errors: dict[str, int] = {}  # This counts the unscored tasks by reason.

    def with_job(self, job: JudgeJob, rulings: bool) -> Self:
        if not job.done:
            return self.with_error(job.verdict.error or "not judged yet")
        unruled = self.unruled + (rulings and bool(job.unruled()))
        return self.replace(tasks=self.tasks + 1, judged=self.judged + 1, unruled=unruled)

    def with_error(self, error: str) -> Self:
        errors = self.errors | {error: self.errors.get(error, 0) + 1}
        return self.replace(tasks=self.tasks + 1, unscored=self.unscored + 1, errors=errors)


class JudgeSummary(Summary):
    dataset: str
    covers: Coverage
    runs: tuple[JudgedRun, ...]
    caveats: tuple[str, ...]
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(run.unscored for run in self.runs) else 0

    def markdown(self) -> str:
        rows = [(run.judge, run.reviewer, run.tasks, run.judged, run.unscored) for run in self.runs]
        errors = sum((Counter(run.errors) for run in self.runs), Counter[str]())
        unruled = sum(run.unruled for run in self.runs)
        causes = "\n".join(f"- {count} unscored: {plain(error)}" for error, count in errors.most_common(5))
        return paragraphs(
            f"Verdicts on {self.dataset}. {self.covers.sentence}",
            table(["judge", "reviewer", "tasks", "judged", "unscored"], rows) if rows else None,
            causes,
            f"Tasks with no ruling on the findings that match nothing: {unruled}. That takes a model judge and "
            "a diff, or else --clone or --local-repo; without it there are grounded figures, but no augmented ones."
            if unruled
            else None,
            *self.caveats,
            self.spend.markdown(),
        )


def judge_reviews(settings: JudgingSettings, calls: Calls) -> JudgeSummary:
    results = Results.open(settings)
    rulings = code_source(settings, results.dataset) if settings.rule == "reviewbench" else None
    chosen = choose_judges(settings, results.judges())
    judges = {judge.identity.name: as_stored(judge, results, settings.redo) for judge in chosen}
    runs = results.chosen_runs(map(run_name, settings.reviewer))
    for judge in filter(has_earlier_prompt, judges.values()):
        rounds = reviewed_rounds(results, runs, settings.selection)
        refuse_to_mix_prompts(
            (JudgeJob.of(results, judge, reviewed, rulings=rulings) for reviewed in rounds if reviewed.review),
            calls,
            lambda copy, counting: judge_reviews(settings.replace(dir=copy, redo=True), counting),
        )
    tallies = {(name, run.name): JudgedRun(judge=name, reviewer=run.name) for name, run in product(judges, runs)}

    def jobs() -> Iterator[tuple[tuple[str, str], JudgeJob]]:
        for reviewed in reviewed_rounds(results, runs, settings.selection):
            for name, judge in judges.items():
                names = name, reviewed.run.name
                if reviewed.review:
                    yield names, JudgeJob.of(results, judge, reviewed, rulings=rulings)
                else:
                    tallies[names] = tallies[names].with_error("no review yet; `mcr status` says what to run")

    with judge_locks(settings.workspace, judges):
        for judge in judges.values():
            results.save_judge(judge.identity)
        for names, job in run_jobs(jobs(), results, calls):
            tallies[names] = tallies[names].with_job(job, rulings is not None)
    caveats = offline_notes(judge.identity for judge in judges.values())
    label, covers, spend = results.dataset.label, results.dataset.coverage(settings.selection), calls.spend(STAGE)
    return JudgeSummary(dataset=label, covers=covers, runs=tallies.values(), caveats=caveats, spend=spend)
