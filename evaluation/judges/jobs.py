"""A job is one review before one judge. Running it adds to its verdict whatever that still lacks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from typing import TypeVar

from mcr.evaluation.judges.model import STAGE, ModelJudge
from mcr.evaluation.judges.protocol import Judge
from mcr.evaluation.judges.rulings import rule_on
from mcr.evaluation.runs.results import Case, PairLabel, Results, Run, corrected
from mcr.models.caller import Caller
from mcr.models.jobs import Spool
from mcr.models.questions import CallError
from mcr.models.session import Calls
from mcr.records.reviews import Review, Verdict
from mcr.records.tasks import DatasetRow, Defect, Task
from mcr.settings import Settings

T = TypeVar("T")


def stored_reviews(
    results: Results, runs: Sequence[Run], settings: Settings
) -> Iterator[tuple[Run, DatasetRow, Review | None]]:
    """One for each repeat of each task. None stands for a review that has yet to be made."""
    covered = {run.name: results.covered(run) for run in runs}
    for case in map(Case, results.dataset.rows(settings.selection)):
        for run in runs:
            for repeat in range(run.repeats if case.row.pr in covered[run.name] else 0):
                review = results.review(run, case, repeat)
                yield run, case.row, review if review and review.status != "unscored" else None


@dataclass(frozen=True)
class Job:
    key: str  # where its verdict is stored
    judge: Judge
    review: Review
    entries: dict[str, Defect]  # by content key
    verdict: Verdict  # as far as it is known
    labels: tuple[PairLabel, ...] = ()
    change_key: str = ""
    task_to_rule_on: Task | None = None

    @classmethod
    def of(cls, results: Results, judge: Judge, row: DatasetRow, review: Review, *, rulings: bool = False) -> "Job":
        """With `rulings`, the judge is also to rule on findings that match nothing. That takes a model and a diff."""
        return cls(
            key=results.verdict_key(judge.identity, row.task_id, review),
            judge=judge,
            review=review,
            entries={entry.content_key: entry for entry in row.ground_truth.entries() if review.findings},
            verdict=results.verdict(judge.identity, row.task_id, review),
            labels=tuple(results.pair_labels(row.task_id)) if rulings else (),
            change_key=row.change_key if rulings else "",
            task_to_rule_on=row.task() if rulings and isinstance(judge, ModelJudge) and row.whole_diff else None,
        )

    def unjudged(self) -> list[str]:
        return sorted(self.entries.keys() - set(self.verdict.judged))

    def unruled(self) -> list[int]:
        """The places of the findings that match nothing in this version of the key, and have no ruling."""
        matches = corrected(self.verdict, self.review, self.labels).matches
        decided = {match.finding for match in matches if match.defect in self.entries}
        decided |= {ruling.finding for ruling in self.verdict.rulings_on(self.change_key)}
        return [place for place in range(len(self.review.findings)) if place not in decided]

    @property
    def done(self) -> bool:
        return not self.unjudged() and not (self.task_to_rule_on and self.unruled())

    def with_verdict(self, **changes: object) -> "Job":
        return replace(self, verdict=self.verdict.replace(**changes))


async def _run(job: Job, caller: Caller) -> Job:
    findings, before = job.review.findings, job.verdict
    try:
        if keys := job.unjudged():
            matches = await job.judge.match(findings, [job.entries[key] for key in keys], caller)
            job = job.with_verdict(judged=(*before.judged, *keys), matches=(*before.matches, *matches))
        if job.task_to_rule_on and isinstance(job.judge, ModelJudge) and (places := job.unruled()):
            rulings = await rule_on(places, findings, job.task_to_rule_on, job.judge.model, caller)
            job = job.with_verdict(rulings=(*before.rulings, *rulings))
    except CallError as error:
        return job.with_verdict(error=str(error) or type(error).__name__)
    return job.with_verdict(error=None)


def judging_alone(settings: Settings, judges: Iterable[str]) -> AbstractContextManager[None]:
    """Two commands with one judge would each pay for the same verdicts, which even different reviewers can share."""
    return settings.workspace.locks("judging by", judges)


def run_jobs(
    jobs: Iterable[tuple[T, Job]], results: Results, settings: Settings, calls: Calls
) -> Iterator[tuple[T, Job]]:
    """Give back each job with its tag, in no order, having run it if need be. Verdicts are stored as they arrive."""
    tags: dict[str, list[T]] = defaultdict(list)  # reviewers or repeats that gave the same findings share a job
    with ExitStack() as files:
        waiting = Spool[Job](files)
        for tag, job in jobs:
            if job.done:
                yield tag, job
                continue
            if job.key not in tags:
                waiting.add(job)
            tags[job.key].append(tag)
        for job in calls.map(_run, waiting, label=STAGE, total=len(waiting)):
            results.save_verdict(job.key, job.verdict)
            yield from ((tag, job) for tag in tags.pop(job.key))
