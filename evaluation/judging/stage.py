"""The judge stage: every stored review meets the entries of the key that it has not yet been compared with."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

from mcr.calls.session import Calls
from mcr.calls.spend import Spend
from mcr.datasets.versions import open_dataset
from mcr.evaluation.judging.choice import choose_judges
from mcr.evaluation.judging.docket import Docket, stored_runs
from mcr.evaluation.judging.estimate import expect_unreviewed, planned_runs
from mcr.evaluation.judging.hearing import Hearing
from mcr.evaluation.judging.model import STAGE
from mcr.evaluation.judging.offline import OFFLINE, OFFLINE_NOTE
from mcr.evaluation.judging.protocol import Judge
from mcr.evaluation.results import Results
from mcr.records.base import Record
from mcr.settings import Settings
from mcr.summary import WORK_MISSING, Summary, paragraphs, plain, table


class JudgedRun(Record):
    """Each repeat of a task counts as a task."""

    judge: str
    reviewer: str
    tasks: int = 0
    judged: int = 0
    unscored: int = 0
    unruled: int = 0  # judged, but without the rulings that `--rule reviewbench` asks for
    errors: dict[str, int] = {}  # why tasks are unscored, and how many

    def plus(self, hearing: Hearing | None) -> Self:
        if hearing and hearing.settled:
            unruled = self.unruled + bool(hearing.unruled(hearing.verdict))
            return self.replace(tasks=self.tasks + 1, judged=self.judged + 1, unruled=unruled)
        error = hearing.verdict.error or "not judged yet" if hearing else "no review yet; run `mcr review`"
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
    results = Results(settings.workspace, open_dataset(settings.workspace, settings.dataset))
    judges = choose_judges(settings, results.judges())
    runs = planned_runs(settings, results) if settings.dry_run and settings.reviewer else stored_runs(settings, results)
    docket = Docket(settings, results, runs, with_rulings=settings.rule == "reviewbench")
    if settings.dry_run:
        expect_unreviewed(docket, judges, calls)
    else:
        for judge in judges:
            results.save_judge(judge.identity)
    docket.settle(
        lambda: (
            docket.hearing(judge, row, review) for _, row, review in docket.reviews() if review for judge in judges
        ),
        calls,
    )
    return JudgeSummary(
        dataset=results.dataset.label, runs=_tally(docket, judges), spend=calls.spend(STAGE), dry_run=settings.dry_run
    )


def _tally(docket: Docket, judges: Sequence[Judge]) -> tuple[JudgedRun, ...]:
    tallies = {
        (judge.identity.name, run.name): JudgedRun(judge=judge.identity.name, reviewer=run.name)
        for judge in judges
        for run in docket.runs
    }
    for run, row, review in docket.reviews():
        for judge in judges:
            key = judge.identity.name, run.name
            tallies[key] = tallies[key].plus(docket.hearing(judge, row, review) if review else None)
    return tuple(tallies.values())
