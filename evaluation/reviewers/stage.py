"""The review stage: each reviewer on each task that it has not yet answered."""

import logging
import secrets
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, product
from typing import NamedTuple

from mcr.errors import McrError
from mcr.evaluation.reviewers import build_reviewers, run_name
from mcr.evaluation.reviewers.model import ModelReviewer
from mcr.evaluation.reviewers.outages import Crashes
from mcr.evaluation.reviewers.protocol import LookupReviewer, Reviewer, ReviewerSettings
from mcr.evaluation.reviewers.summary import ReviewedRun, ReviewSummary
from mcr.evaluation.runs.history import shown_task, shown_tasks, with_findings
from mcr.evaluation.runs.lost_store import lost_responses, only_in_responses
from mcr.evaluation.runs.redo import EarlierPrompt, warn_of_idle_redo
from mcr.evaluation.runs.responses import ResponseRow
from mcr.evaluation.runs.results import HELD_BACK, Case, Results, Run
from mcr.evaluation.runs.snapshots import SnapshotLog, begin_anew, find_snapshot, response_of, responses_names
from mcr.evaluation.runs.versions import split_history
from mcr.labels.store import AttemptCaller
from mcr.models.caller import Caller
from mcr.models.cost.dry_run import made_up_review
from mcr.models.jobs import longest_first
from mcr.models.session import Calls
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow, Task
from mcr.storage.files import record_writer

STAGE = "review"
_NOT_ASKED = Review(status="unscored", reason="not reviewed yet")

log = logging.getLogger(__name__)


class _Slot(NamedTuple):
    """Where one review is stored, and where it goes in the responses files."""

    language: str
    repeat: int
    task_id: str
    round: int
    address: str | None  # This is None while it waits for an earlier round.
    selected: bool  # This command selected it, and not only an earlier one.


@dataclass(frozen=True)
class _Assignment:
    """Rounds of one pull request that are asked one after the other."""

    run: str
    reviewer: Reviewer
    repeat: int
    tasks: tuple[Task, ...]
    addresses: tuple[str, ...]  # Under `own`, only the first round's address is known.
    attempt: int = 0

    @property
    def pr(self) -> str:
        return self.tasks[0].pr


_Reviewers = Sequence[tuple[Run, Reviewer | LookupReviewer]]


def review_tasks(settings: ReviewerSettings, calls: Calls) -> ReviewSummary:
    results = Results.open(settings)
    _refuse_earlier_versions(results, settings.reviewer)
    wanted = build_reviewers(settings, results.dataset)
    # Two commands on one reviewer would each pay for the same reviews.
    with settings.workspace.locks("review by", (run.series_name for run, _ in wanted)):
        _refuse_to_overwrite(results, wanted)
        known = [(_redone(results, run) if settings.redo else results.recognise_run(run), each) for run, each in wanted]
        _refuse_to_mix_prompts(settings, results, known, calls)
        started = [(_start(results, run, is_dry=calls.counts_only), reviewer) for run, reviewer in known]
        stage = _Stage(settings, results, started)
        stage.ask(calls)
        runs = tuple(stage.finish())
    leaking = len(results.dataset.left_out(settings.selection))
    return ReviewSummary(
        dataset=results.dataset.label,
        covers=results.dataset.coverage(settings.selection),
        runs=runs,
        leaking=leaking,
        spend=calls.spend(STAGE),
    )


def _redone(results: Results, run: Run) -> Run:
    """`--redo` begins a new version where our prompt has changed, or where the server has moved to another model."""
    stored = results.recognise_run(run, redo=True)
    if len(stored.reviewer.served_by) > 1:
        return begin_anew(results, stored)
    if results.recognise_run(run).reviewer.prompt_hash == run.reviewer.prompt_hash:
        warn_of_idle_redo(run.name)
    return stored


def _refuse_earlier_versions(results: Results, specs: Sequence[str]) -> None:
    for name in map(run_name, specs):
        run = results.find_run(name) or find_snapshot(results, name)
        if run and split_history(name)[0] != run.reviewer.name:
            raise McrError(f"{name} is a stored run, which `mcr score` takes; to review, give {run.series_name}")


def _refuse_to_overwrite(results: Results, reviewers: _Reviewers) -> None:
    folders = {results.workspace.responses_folder(run.name) for run, _ in reviewers}
    if lost := next(only_in_responses(results.workspace, folders), None):
        raise McrError(lost_responses(lost))


def _refuse_to_mix_prompts(settings: ReviewerSettings, results: Results, reviewers: _Reviewers, calls: Calls) -> None:
    """A run that our earlier prompt began stays valid, but today's prompt cannot add to it."""
    earlier = [(run, each) for run, each in reviewers if run.reviewer.prompt_hash != each.identity.prompt_hash]
    jobs = _Stage(settings, results, earlier).assignments() if earlier else ()
    if not (needed := Counter(job.run for job in jobs for _ in job.tasks)):
        return
    spend = calls.quote(lambda copy, counting: review_tasks(settings.replace(dir=copy, redo=True), counting))
    commands = sum(run.repeats for run, _ in earlier if not run.reviewer.model)
    starts = f", {commands * results.dataset.count(settings.selection)} runs of a command" if commands else ""
    raise EarlierPrompt(" and ".join(needed), needed.total(), spend, f"{starts} and judging the new reviews")


def _start(results: Results, run: Run, *, is_dry: bool) -> Run:
    """Where a new version takes a reviewer's name, the responses of the earlier one move to that one's new name."""
    before = results.series(run.series_name).runs[-1:]
    run = results.save_run(run)
    for earlier in (each for each in before if not each.same_version(run)):
        kept_as = earlier.spelt(version=True, repeats=False)
        if not is_dry:
            log.warning("%s has changed, so this is a new run. The earlier one is now %s.", run.series_name, kept_as)
        for names in zip(*(responses_names(earlier, it).values() for it in (run.series_name, kept_as)), strict=True):
            source, target = map(results.workspace.responses_folder, names)
            if source.is_dir():
                shutil.rmtree(target, ignore_errors=True)
                source.rename(target)
    return run


async def _review(job: _Assignment, caller: Caller) -> tuple[str, tuple[str, ...], list[Review]]:
    if isinstance(job.reviewer, ModelReviewer):
        asking = AttemptCaller(caller, job.attempt)
        return job.run, job.addresses, await job.reviewer.review_rounds(job.tasks, job.repeat, asking)
    [task] = job.tasks
    if caller.counts_only and not job.reviewer.identity.model:  # A dry run starts no program of the user's.
        return job.run, job.addresses, [made_up_review(job.run, task.task_id, job.repeat)]
    return job.run, job.addresses, [await job.reviewer.review(task, job.repeat, caller)]


class _Stage:
    def __init__(self, settings: ReviewerSettings, results: Results, reviewers: _Reviewers) -> None:
        self._settings, self._results, self._reviewers = settings, results, reviewers
        self._selected = results.dataset.chosen(settings.selection)
        self._slots: dict[str, list[_Slot]] = {}
        self._asked: set[str] = set()
        self._snapshots = {run.name: SnapshotLog(results, run) for run, _ in reviewers}
        # Under `own`, these are an assignment's later addresses, by its first.
        self._later_addresses: dict[str, Iterator[str | None]] = {}

    def ask(self, calls: Calls) -> None:
        """Each pass asks all that waits for nothing. Under `own`, later rounds may need further passes."""
        in_order = any(run.history == "own" for run, _ in self._reviewers)
        tasks, pulls = self._results.dataset.count(self._settings.selection), len(self._selected)
        total = sum(run.repeats * (pulls if self._takes_rounds(each) else tasks) for run, each in self._reviewers)
        while True:
            asked, crashes = len(self._asked), defaultdict[str, Crashes](Crashes)
            jobs = longest_first(self.assignments(), lambda job: len(job.tasks), self._settings.concurrency)
            for name, addresses, reviews in calls.map(_review, jobs, label=STAGE, total=None if in_order else total):
                for review in reviews:
                    self._snapshots[name].note(review, is_new=True)
                self._store_rounds(addresses, reviews, crashes[name])
            for name, of_run in crashes.items():
                for address, review in of_run.settle(partial(self._still_answers, name, calls)):
                    self._store(address, review)
            if not in_order or len(self._asked) == asked:
                return

    def _takes_rounds(self, reviewer: Reviewer | LookupReviewer) -> bool:
        """A batch runs its requests in no order, so none of them can count on the cache of another."""
        settings = self._settings
        in_batches = settings.batch or settings.write_requests or settings.read_answers
        return isinstance(reviewer, ModelReviewer) and not in_batches

    def _store_rounds(self, known: Sequence[str], reviews: Sequence[Review], crashes: Crashes) -> None:
        addresses = chain(known, self._later_addresses.pop(known[0], ()))
        for count, (review, address) in enumerate(zip(reviews, addresses, strict=False), 1):
            assert address
            self._asked.add(address)
            before = self._store(address, review)
            if review.status != "ok" or count == len(reviews):  # Only the last answer shows that it is up now.
                crashes.note(address, review, before)

    def _store(self, address: str, review: Review) -> Review | None:
        """Stores the review and returns the one that was there before.

        An answer is never replaced by the lack of one.
        """
        before = self._results.stored_review(address)
        if review.status != "unscored" or not before or before.status == "unscored":
            self._results.save_review(address, review)
        return before

    def assignments(self) -> Iterator[_Assignment]:
        """Yields the assignments that can be asked now. Lookups are answered on the way."""
        covered = {run.name: self._results.covered(run) for run, _ in self._reviewers}
        self._slots = {name: [] for name in covered}
        for rounds in self._results.dataset.pulls():
            cases = [Case(row) for row in rounds]
            for run, reviewer in self._reviewers:
                for repeat in range(run.repeats if rounds[0].pr in covered[run.name] else 0):
                    yield from self._of_pull(run, reviewer, cases, repeat)

    def _of_pull(
        self, run: Run, reviewer: Reviewer | LookupReviewer, cases: list[Case], repeat: int
    ) -> Iterator[_Assignment]:
        asked = [self._settings.has_task(case.row.task_id) and case.row.pr in self._selected for case in cases]
        last, waits = max((count for count, is_asked in enumerate(asked, 1) if is_asked), default=0), False
        tasks, addresses = list[Task](), list[str]()
        for count, case in enumerate(cases, 1):
            row, address = case.row, None if waits else self._results.review_address(run, case, repeat)
            # Under `own`, a round needs the reviews of the rounds before it.
            selected = count <= last if run.history == "own" else asked[count - 1]
            self._slots[run.name].append(_Slot(row.language, repeat, row.task_id, row.round, address, selected))
            self._snapshots[run.name].note(stored := self._stored(address), is_new=False)
            if not (address and selected and self._needs_asking(address, stored)):
                continue
            self._asked.add(address)
            task = self._task(run, cases[:count], repeat)
            if isinstance(reviewer, LookupReviewer):
                self._store(address, reviewer.answer(_showing(row, task)))
                continue
            waits = run.history == "own"
            if not self._takes_rounds(reviewer):
                yield _Assignment(run.name, reviewer, repeat, (task,), (address,), run.reviewer.attempt)
                continue
            tasks.append(task)
            addresses.append(address)
            # After a failed review, the later ones may be stored already.
            if waits and self._stored(address).status == "unscored":
                tasks += list(shown_tasks([each.row for each in cases], run.history))[count:last]
                address_of = partial(self._results.review_address, run, repeat=repeat)
                self._later_addresses[address] = map(address_of, cases[count:])
        if tasks and not isinstance(reviewer, LookupReviewer):
            yield _Assignment(run.name, reviewer, repeat, tuple(tasks), tuple(addresses), run.reviewer.attempt)

    def _task(self, run: Run, cases: Sequence[Case], repeat: int) -> Task:
        task = shown_task([case.row for case in cases], run.history)
        if run.history != "own":
            return task
        earlier = ((case.row.round, self._results.review(run, case, repeat) or _NOT_ASKED) for case in cases[:-1])
        return with_findings(task, earlier)

    def _needs_asking(self, address: str, stored: Review) -> bool:
        status = stored.status
        again = status == "unscored" or (status == "failed" and self._settings.retry_failed)
        return again and address not in self._asked

    def _stored(self, address: str | None) -> Review:
        return (self._results.stored_review(address) or _NOT_ASKED) if address else HELD_BACK

    def _still_answers(self, name: str, calls: Calls) -> bool:
        """Ask for a task that the reviewer has answered, as a repeat that no stored reply fits. It is not scored."""
        [(run, reviewer)] = [each for each in self._reviewers if each[0].name == name]
        assert not isinstance(reviewer, LookupReviewer)
        for rounds in self._results.dataset.pulls():
            cases = [Case(row) for row in rounds]
            for (count, case), repeat in product(enumerate(cases, 1), range(run.repeats)):
                if (self._results.review(run, case, repeat) or _NOT_ASKED).status == "ok":
                    task = self._task(run, cases[:count], repeat)
                    trial = _Assignment(name, reviewer, 1000 + secrets.randbelow(10**9), (task,), ())
                    [(_, _, [review])] = calls.map(_review, [trial], label=STAGE)
                    return review.status != "unscored"
        return False

    def finish(self) -> Iterator[ReviewedRun]:
        for run, _ in self._reviewers:
            slots = sorted(self._slots[run.name], key=lambda slot: (slot.language, slot.repeat))
            holder = self._results.merge_repeats(run)
            if holder.name != run.name:
                for name in responses_names(holder, run.name).values():
                    shutil.rmtree(self._results.workspace.responses_folder(name), ignore_errors=True)
            if holder.same_run(run):
                stored = self._results.find_run(holder.name) or holder  # It names the snapshots that just answered.
                for snapshot, name in responses_names(stored).items():
                    self._write_responses(name, slots, partial(response_of, stored, snapshot))
            selected = [slot.address for slot in slots if slot.selected]
            reused = sum(one not in self._asked and self._stored(one).status != "unscored" for one in selected)
            yield _counted(holder, map(self._stored, selected), reused)

    def _write_responses(self, name: str, slots: Sequence[_Slot], shown: Callable[[Review], Review]) -> None:
        workspace, written = self._results.workspace, []
        for (language, repeat), of_file in groupby(slots, lambda slot: (slot.language, slot.repeat)):
            path = workspace.responses_file(name, language)
            written.append(path.with_suffix(f".repeat{repeat + 1}.jsonl") if repeat else path)
            with record_writer(written[-1]) as writer:
                for slot in of_file:
                    writer.write(ResponseRow.of(slot.task_id, slot.round, shown(self._stored(slot.address))))
        for path in workspace.responses_folder(name).glob("*/*_responses*.jsonl"):
            if path not in written:
                path.unlink()  # It is of another dataset, whose reviews the store holds.


def _showing(row: DatasetRow, task: Task) -> DatasetRow:
    """The row, with its task as the run's history shows it."""
    return row if task.history == "people" else row.replace(**{name: getattr(task, name) for name in Task.model_fields})


def _counted(run: Run, reviews: Iterator[Review], reused: int) -> ReviewedRun:
    statuses, errors, findings = Counter[str](), Counter[str](), 0
    for review in reviews:
        statuses[review.status] += 1
        findings += len(review.findings)
        errors.update([review.reason] if review.reason and review.status != "ok" else [])
    return ReviewedRun(
        reviewer=run.name,
        history=run.history,
        tasks=statuses.total(),
        reused=reused,
        findings=findings,
        failed=statuses["failed"],
        unscored=statuses["unscored"],
        errors=dict(errors.most_common(20)),
    )
