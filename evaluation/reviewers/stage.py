"""The review stage: each reviewer on each task that it has not yet answered."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import NamedTuple

from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import open_dataset
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.reviewers import build_reviewer, run_name, run_of
from mcr.evaluation.reviewers.protocol import Lookup, Reviewer
from mcr.evaluation.runs.responses import ResponseRow
from mcr.evaluation.runs.results import Case, Results, Run
from mcr.models.caller import Caller
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.records.base import Record
from mcr.records.reviews import Review
from mcr.records.tasks import Task
from mcr.settings import Settings
from mcr.settings.selection import Selection
from mcr.storage.files import record_writer

_NOT_ASKED = Review(status="unscored", reason="not reviewed yet")


class ReviewedRun(Record):
    """Each repeat of a task counts as a task."""

    reviewer: str
    tasks: int
    findings: int
    failed: int
    unscored: int
    errors: dict[str, int]


class ReviewSummary(Summary):
    dataset: str
    runs: tuple[ReviewedRun, ...]
    dry_run: bool
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(run.unscored for run in self.runs) and not self.dry_run else 0

    def markdown(self) -> str:
        if self.dry_run:
            return paragraphs(f"{sum(run.unscored for run in self.runs)} reviews remain.", self.spend.markdown())
        rows = [(run.reviewer, run.tasks, run.findings, run.failed, run.unscored) for run in self.runs]
        causes = (
            f"- {plain(run.reviewer)}, on {count} of {run.tasks} tasks: {plain(error)}"
            for run in self.runs
            for error, count in Counter(run.errors).most_common(3)
        )
        return paragraphs(
            f"Reviews of {self.dataset}",
            table(["Reviewer", "Tasks", "Findings", "Failed", "Unscored"], rows),
            "\n".join(causes),
            self.spend.markdown(),
        )


class _Slot(NamedTuple):
    """Where one review is stored, and where it goes in the responses files."""

    language: str
    repeat: int
    task_id: str
    round: int
    key: str
    selected: bool  # by this command, and not only by an earlier one

    @property
    def file(self) -> tuple[str, int]:
        return self.language, self.repeat


_Reviews = Iterator[tuple[_Slot, Review]]


@dataclass(frozen=True)
class _Assignment:
    key: str
    reviewer: Reviewer
    task: Task
    repeat: int


def choose_reviewers(settings: Settings, dataset: Dataset) -> list[Reviewer | Lookup]:
    if not settings.reviewer:
        raise McrError("choose a reviewer: --reviewer openai/NAME, file:PATH, command:CMD or baseline:parrot")
    return [build_reviewer(name, settings, dataset) for name in dict.fromkeys(map(run_name, settings.reviewer))]


def review_tasks(settings: Settings, calls: Calls, own: Lookup | None = None) -> ReviewSummary:
    """`own` is a reviewer to run in place of those that the settings name."""
    dataset = open_dataset(settings.workspace, settings.dataset)
    reviewers = [own] if own else choose_reviewers(settings, dataset)
    # Two commands on one reviewer would each pay for the same reviews.
    with settings.workspace.locks("review by", (each.identity.name for each in reviewers if not settings.dry_run)):
        stage = _Stage(settings, Results(settings.workspace, dataset), reviewers)
        total = dataset.count(settings.selection) * sum(run.repeats for run, _ in stage.runs)
        for key, review in calls.map(_review, stage.assignments(), label="review", total=total):
            stage.store(key, review)
        runs = tuple(stage.finish(run) for run, _ in stage.runs)
    return ReviewSummary(dataset=dataset.label, runs=runs, dry_run=settings.dry_run, spend=calls.spend("review"))


async def _review(assignment: _Assignment, caller: Caller) -> tuple[str, Review]:
    return assignment.key, await assignment.reviewer.review(assignment.task, assignment.repeat, caller)


class _Stage:
    def __init__(self, settings: Settings, results: Results, reviewers: Sequence[Reviewer | Lookup]) -> None:
        self._settings, self._results = settings, results
        self._selected = results.dataset.chosen(settings.selection)
        self.runs = [(self._start(reviewer), reviewer) for reviewer in reviewers]
        self._slots: dict[str, list[_Slot]] = {run.name: [] for run, _ in self.runs}

    def _start(self, reviewer: Reviewer | Lookup) -> Run:
        run = run_of(reviewer, self._settings)
        return run if self._settings.dry_run else self._results.save_run(run)

    def store(self, key: str, review: Review) -> None:
        if not self._settings.dry_run:
            self._results.save_review(key, review)

    def assignments(self) -> Iterator[_Assignment]:
        """Answers the lookups on the way."""
        covered = {run.name: self._results.covered(run) for run, _ in self.runs}
        for row in self._results.dataset.rows(Selection(language=self._settings.language)):
            case, selected = Case(row), row.pr in self._selected
            for (run, reviewer), repeat in product(self.runs, range(self._settings.repeats)):
                if repeat >= run.repeats or row.pr not in covered[run.name]:
                    continue
                key = self._results.review_key(run, case, repeat)
                self._slots[run.name].append(_Slot(row.language, repeat, row.task_id, row.round, key, selected))
                if not (selected and self._needs_asking(key)):
                    continue
                if self._settings.dry_run and not reviewer.identity.model:
                    continue  # it starts no command, and calls no function of the user's
                if isinstance(reviewer, Lookup):
                    self.store(key, reviewer.answer(row))
                else:
                    yield _Assignment(key, reviewer, row.task(), repeat)

    def _needs_asking(self, key: str) -> bool:
        status = self._stored(key).status
        return status == "unscored" or (status == "failed" and self._settings.retry_failed)

    def _stored(self, key: str) -> Review:
        return self._results.stored_review(key) or _NOT_ASKED

    def finish(self, run: Run) -> ReviewedRun:
        slots = sorted(self._slots[run.name], key=lambda slot: slot.file)
        reviews: _Reviews = ((slot, self._stored(slot.key)) for slot in slots)
        if not self._settings.dry_run:
            reviews = self._writing_responses(run, reviews)
        statuses, errors, findings = Counter[str](), Counter[str](), 0
        for review in (review for slot, review in reviews if slot.selected):
            statuses[review.status] += 1
            findings += len(review.findings)
            errors.update([review.reason] if review.reason and review.status != "ok" else [])
        return ReviewedRun(
            reviewer=run.name,
            tasks=statuses.total(),
            findings=findings,
            failed=statuses["failed"],
            unscored=statuses["unscored"],
            errors=dict(errors.most_common(20)),
        )

    def _writing_responses(self, run: Run, reviews: _Reviews) -> _Reviews:
        """Passes each review on, so that one read serves the files and the counts."""
        workspace, written = self._settings.workspace, []
        for (language, repeat), of_file in groupby(reviews, lambda each: each[0].file):
            path = workspace.responses_file(run.name, language)
            written.append(path.with_suffix(f".repeat{repeat + 1}.jsonl") if repeat else path)
            with record_writer(written[-1]) as writer:
                for slot, review in of_file:
                    writer.write(ResponseRow.of(slot.task_id, slot.round, review))
                    yield slot, review
        in_dataset = self._results.dataset.manifest.files
        for path in workspace.responses_folder(run.name).glob("*/*_responses*.jsonl"):
            language = path.parent.name
            was_covered = not self._settings.language or language in self._settings.language
            if path not in written and (was_covered or language not in in_dataset):
                path.unlink()  # of another dataset, sample or number of repeats
