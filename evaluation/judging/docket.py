"""The stored reviews that a command covers, and getting a verdict on each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from mcr.calls.session import Calls
from mcr.errors import McrError
from mcr.evaluation.judging.hearing import Hearing, hear
from mcr.evaluation.judging.model import STAGE
from mcr.evaluation.judging.protocol import Judge
from mcr.evaluation.results import Case, Results, Run
from mcr.evaluation.reviewers import run_name
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow
from mcr.settings import Settings


@dataclass(frozen=True)
class Docket:
    settings: Settings
    results: Results
    runs: Sequence[Run]
    with_rulings: bool = False

    def reviews(self) -> Iterator[tuple[Run, DatasetRow, Review | None]]:
        """One for each repeat of each task. None stands for a review that has yet to be made."""
        covered = {run.name: self.results.covered(run) for run in self.runs}
        for case in map(Case, self.results.dataset.rows(self.settings.selection)):
            for run in self.runs:
                for repeat in range(run.repeats if case.row.pr in covered[run.name] else 0):
                    review = self.results.review(run, case, repeat)
                    yield run, case.row, review if review and review.status != "unscored" else None

    def hearing(self, judge: Judge, row: DatasetRow, review: Review) -> Hearing:
        return Hearing(
            self.results.verdict_key(judge.identity, row.task_id, review),
            judge,
            row,
            review,
            self.results.verdict(judge.identity, row.task_id, review),
            self.with_rulings,
            tuple(self.results.pair_labels(row.task_id)) if self.with_rulings else (),
        )

    def settle(self, hearings: Callable[[], Iterable[Hearing]], calls: Calls) -> None:
        """Hear all that is still open, and store each verdict as it arrives."""
        if total := sum(1 for _ in _open(hearings)):
            for key, verdict in calls.map(hear, partial(_open, hearings), label=STAGE, total=total):
                if not self.settings.dry_run:
                    self.results.save_verdict(key, verdict)


def _open(hearings: Callable[[], Iterable[Hearing]]) -> Iterator[Hearing]:
    """Reviewers or repeats that gave the same findings share a verdict."""
    seen: set[str] = set()
    for hearing in hearings():
        if hearing.key not in seen and not hearing.settled:
            seen.add(hearing.key)
            yield hearing


def stored_runs(settings: Settings, results: Results) -> list[Run]:
    """Those of `--reviewer`, or else all."""
    if runs := results.runs([run_name(spec) for spec in settings.reviewer]):
        return runs
    raise McrError(f"nothing has reviewed {results.dataset.label} yet; run `mcr review --reviewer NAME`")
