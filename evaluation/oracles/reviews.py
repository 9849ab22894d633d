"""The stored reviews that an oracle scores."""

from collections.abc import Iterator

from mcr.datasets.dataset import Dataset
from mcr.evaluation.reviewers import run_name
from mcr.evaluation.runs.results import Case, Results
from mcr.records.labels import State
from mcr.records.reviews import Finding, Review
from mcr.settings import Settings

_MISSING = Review(status="unscored", reason="there is no review yet; run `mcr review`")


def requests(review: Review) -> list[Finding]:
    """A finding that reports a problem as gone asks for no change."""
    return [finding for finding in review.findings if finding.state not in (State.RESOLVED, State.NOT_PRESENT)]


class StoredReviews:
    """Those of the reviewers that the settings name, or else of all."""

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        self.dataset, self._results = dataset, Results(settings.workspace, dataset)
        named = set(map(run_name, settings.reviewer))
        self._runs = [run for run in self._results.runs() if not named or run.name in named]
        self._covered = {run.name: self._results.covered(run) for run in self._runs}
        self.reviewers = [run.name for run in self._runs]
        self.controls = {run.name for run in self._runs if run.is_control}

    def of(self, case: Case) -> Iterator[tuple[str, int, Review]]:
        """As (reviewer, repeat, review)."""
        for run in self._runs:
            for repeat in range(run.repeats if case.row.pr in self._covered[run.name] else 0):
                yield run.name, repeat, self._results.review(run, case, repeat) or _MISSING
