"""The stored reviews whose findings people audit and answer keys grow from."""

from collections.abc import Iterator, Sequence

from mcr.evaluation.runs.results import Case, Results, Run
from mcr.records.reviews import Review
from mcr.records.tasks import DatasetRow
from mcr.settings.parts import names_a_baseline


def non_baseline_runs(results: Results, names: Sequence[str] = ()) -> list[Run]:
    """Leaves out the baselines, which only repeat the threads or the answer key."""
    return [run for run in results.runs(names) if not (run.reads_key or names_a_baseline(run.name))]


def reviews_of(results: Results, runs: Sequence[Run], row: DatasetRow) -> Iterator[tuple[str, Review]]:
    """Each stored review of a task, with its reviewer."""
    case = Case(row)
    for run in runs:
        reviews = (results.review(run, case, repeat) for repeat in range(run.repeats))
        yield from ((run.name, review) for review in reviews if review)
