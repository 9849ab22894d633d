"""A job is one review before one judge. Running it adds to its verdict whatever that still lacks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

from mcr.evaluation.checkouts.source import CodeSource
from mcr.evaluation.judges.evidence import has_code
from mcr.evaluation.judges.model import STAGE, ModelJudge
from mcr.evaluation.judges.offline import OfflineJudge
from mcr.evaluation.judges.protocol import Judge, Offered, raised_in
from mcr.evaluation.judges.rulings import Referee
from mcr.evaluation.runs.redo import EarlierPrompt
from mcr.evaluation.runs.results import Case, PairLabel, Results, Run, corrected
from mcr.labels.lives import WholeKey
from mcr.labels.store import AttemptCaller
from mcr.models.caller import Caller
from mcr.models.jobs import Spool
from mcr.models.questions import CallError
from mcr.models.session import Calls
from mcr.records.reviews import Finding, Review, Verdict
from mcr.records.tasks import DatasetRow, Defect
from mcr.settings.selection import Selection
from mcr.storage.workspace import Workspace

T = TypeVar("T")


class ReviewedRound(NamedTuple):
    """One repeat of one task, within its pull request."""

    run: Run
    key: WholeKey
    at: int
    reviews: Sequence[Review | None]  # There is one for each round. None stands for a review that has yet to be made.

    @property
    def row(self) -> DatasetRow:
        return self.key.rows[self.at]

    @property
    def review(self) -> Review | None:
        return self.reviews[self.at]


def reviewed_rounds(results: Results, runs: Sequence[Run], selection: Selection) -> Iterator[ReviewedRound]:
    """All the reviews of one task come together."""
    covered = {run.name: results.covered(run) for run in runs}
    unasked = {run.name: results.unasked(run) for run in runs}
    for rows in results.dataset.pulls(selection):
        key, cases = WholeKey(rows), [Case(row) for row in rows]
        reviews = [
            (run, [_if_made(results.review(run, case, repeat)) for case in cases])
            for run in runs
            for repeat in range(run.repeats if rows[0].pr in covered[run.name] else 0)
        ]
        for at, row in enumerate(rows):
            asked = (each for each in reviews if row.task_id not in unasked[each[0].name])
            if selection.has_task(row.task_id):
                yield from (ReviewedRound(run, key, at, of_run) for run, of_run in asked)


def _if_made(review: Review | None) -> Review | None:
    return review if review and review.status != "unscored" else None


@dataclass(frozen=True)
class JudgeJob:
    address: str  # The verdict is stored at this address.
    task_id: str
    judge: Judge
    review: Review
    verdict: Verdict  # This is the verdict as far as it is known.
    entries: dict[str, Defect]  # This is the round's own answer key, by content hash.
    unjudged: dict[str, Offered]  # The verdict lacks these entries, which may be of any round.
    uncompared: dict[str, Finding]  # The verdict lacks these earlier findings.
    labels: tuple[PairLabel, ...] = ()
    change_hash: str = ""
    referee: Referee | None = None

    @classmethod
    def of(
        cls, results: Results, judge: Judge, reviewed: ReviewedRound, *, rulings: CodeSource | None = None
    ) -> "JudgeJob":
        """With `rulings`, the judge is also to rule on findings that match nothing, and to read that source's code."""
        row, key, at, review = reviewed.row, reviewed.key, reviewed.at, reviewed.review or Review()
        verdict = results.verdict(judge.identity, row.task_id, review)
        entries = {entry.content_hash: entry for entry in row.ground_truth.entries()}
        lives, earlier = (key.lives_by_hash[at], raised_in(reviewed.reviews[:at])) if review.findings else ({}, {})
        if has_earlier_prompt(judge) and verdict.compared is None and entries.keys() <= set(verdict.judged):
            # The earlier prompt judged each round alone, so the verdict is as complete as it can be.
            lives, earlier = {}, {}
        return cls(
            address=results.verdict_address(judge.identity, row.task_id, review),
            task_id=row.task_id,
            judge=judge.on(row) if isinstance(judge, OfflineJudge) else judge,
            review=review,
            verdict=verdict,
            entries=entries,
            unjudged={
                named: Offered(
                    life.entries[at],
                    key.code_under(life, at) if isinstance(judge, ModelJudge) else "",
                    named not in entries and life.entered <= at < life.raised,
                )
                for named, (life, *_) in lives.items()
                if named not in verdict.judged
            },
            uncompared={named: earlier[named] for named in earlier.keys() - set(verdict.compared or ())},
            labels=tuple(results.pair_labels(row.task_id)) if rulings else (),
            change_hash=row.change_hash if rulings else "",
            referee=_referee(judge, row, rulings) if rulings else None,
        )

    def unruled(self) -> list[int]:
        """The places of the findings that match nothing in this round's answer key, and have no ruling."""
        matches = corrected(self.verdict, self.review, self.labels).matches
        decided = {match.finding for match in matches if match.defect in self.entries}
        needs_code = self.referee and self.referee.sees_code
        rulings = self.verdict.rulings_on(self.change_hash)
        decided |= {ruling.finding for ruling in rulings if ruling.with_code or not needs_code}
        return [place for place in range(len(self.review.findings)) if place not in decided]

    @property
    def done(self) -> bool:
        return not (self.unjudged or self.uncompared or (self.referee and self.unruled()))

    def with_verdict(self, **changes: object) -> "JudgeJob":
        return replace(self, verdict=self.verdict.replace(**changes))


def _referee(judge: Judge, row: DatasetRow, source: CodeSource) -> Referee | None:
    """Rulings need a model, and a diff or the commits.

    Rulings made under an earlier prompt, which showed no code, stay valid.
    """
    source = CodeSource() if has_earlier_prompt(judge) else source
    can_see = row.whole_diff or has_code(row, source)
    return Referee(judge.model, row.task(), source) if can_see and isinstance(judge, ModelJudge) else None


def has_earlier_prompt(judge: Judge) -> bool:
    return isinstance(judge, ModelJudge) and judge.has_earlier_prompt


def refuse_to_mix_prompts(jobs: Iterable[JudgeJob], calls: Calls, redo: Callable[[Path, Calls], object]) -> None:
    """Today's prompt cannot add to the verdicts of an earlier one. `redo` is the command with --redo, to be quoted."""
    needed = Counter(job.judge.identity.name for job in jobs if has_earlier_prompt(job.judge) and not job.done)
    if needed:
        raise EarlierPrompt(f"The judge {' and '.join(needed)}", needed.total(), calls.quote(redo))


async def _run(job: JudgeJob, caller: Caller) -> JudgeJob:
    asking = AttemptCaller(caller, job.judge.identity.attempt)
    done = await _judged(job, asking)
    # What an earlier release began may be the work of any model.
    is_known = job.verdict.served_by is not None or not job.verdict.judged
    served = tuple(sorted({*(job.verdict.served_by or ()), *asking.served_by}))
    return done.with_verdict(served_by=served if served and is_known else None)


async def _judged(job: JudgeJob, caller: Caller) -> JudgeJob:
    findings, before = job.review.findings, job.verdict
    try:
        if job.unjudged or job.uncompared:
            judged, compared = sorted(job.unjudged), sorted(job.uncompared)
            offered, earlier = [job.unjudged[each] for each in judged], [job.uncompared[each] for each in compared]
            same = await job.judge.match(findings, offered, earlier, caller)
            job = replace(job, unjudged={}, uncompared={}).with_verdict(
                judged=(*before.judged, *judged),
                matches=(*before.matches, *same.matches),
                compared=(*(before.compared or ()), *compared),
                links=(*before.links, *same.links),
            )
        if job.referee and (places := job.unruled()):
            rulings = await job.referee.rule_on(places, findings, caller)
            job = job.with_verdict(rulings=(*before.rulings, *rulings))
    except CallError as error:
        return job.with_verdict(error=str(error) or type(error).__name__)
    return job.with_verdict(error=None)


def judge_locks(workspace: Workspace, judges: Iterable[str]) -> AbstractContextManager[None]:
    """Two commands with one judge would each pay for the same verdicts, which even different reviewers can share."""
    return workspace.locks("judging by", judges)


def run_jobs(jobs: Iterable[tuple[T, JudgeJob]], results: Results, calls: Calls) -> Iterator[tuple[T, JudgeJob]]:
    """Give back each job with its tag, in no order, having run it if need be. Verdicts are stored as they arrive."""
    tags: dict[str, list[T]] = defaultdict(list)
    with ExitStack() as files:
        waiting = Spool[JudgeJob](files)
        for _, of_task in groupby(jobs, key=lambda tagged: tagged[1].task_id):
            # Reviewers or repeats that gave the same findings share a job, which meets the earlier findings of each.
            shared: dict[str, JudgeJob] = {}
            for tag, job in of_task:
                if job.done:
                    yield tag, job
                    continue
                uncompared = shared.get(job.address, job).uncompared | job.uncompared
                shared[job.address] = replace(job, uncompared=uncompared)
                tags[job.address].append(tag)
            for job in shared.values():
                waiting.add(job)
        for job in calls.map(_run, waiting, label=STAGE, total=len(waiting)):
            results.save_verdict(job.address, job.verdict)
            yield from ((tag, job) for tag in tags.pop(job.address))
