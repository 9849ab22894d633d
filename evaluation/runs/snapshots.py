"""A server may answer for one name with one model this month and another the next. No score blends the two."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set

from mcr.display.summary import plain
from mcr.evaluation.runs.results import Case, Results, Run
from mcr.evaluation.runs.versions import Identity, RunPart, RunSeries
from mcr.models.served import ServedModels
from mcr.records.reviews import Review, Verdict

log = logging.getLogger(__name__)

# This holds each task's snapshot, by a run's reviews and a pull request's hash. The versions of a dataset can share it.
KnownSnapshots = dict[tuple[object, str], dict[str, str]]


def by_snapshot(results: Results, runs: Iterable[Run], known: KnownSnapshots | None = None) -> list[Run]:
    """The newest snapshot's run keeps the reviewer's name, and each earlier one is `NAME@SNAPSHOT`."""
    parts = (
        part
        for run in runs
        for part in _parts(results, run.replace(unasked=results.unasked(run)), {} if known is None else known)
    )
    return list({part.name: part for part in parts}.values())


def find_snapshot(results: Results, name: str) -> Run | None:
    """Reads `NAME@SNAPSHOT`. A snapshot's own name may hold an `@`."""
    for place in (place for place, character in enumerate(name) if character == "@"):
        run, snapshot = results.find_run(name[:place]), name[place + 1 :]
        if run and set(snapshot.split("+")) <= set(run.reviewer.served_by):
            return run.replace(served_by=snapshot, names_snapshot=True)
    return None


def named_runs(results: Results, names: Iterable[str]) -> list[Run]:
    """Works like `Results.runs`, but a name may be that of one snapshot."""
    return [find_snapshot(results, name) or results.runs([name])[0] for name in names] or results.runs()


def pulls_of(results: Results, run: Run) -> Set[str]:
    return run.part.pulls if run.part else results.covered(run)


def _parts(results: Results, run: Run, known: KnownSnapshots) -> Iterator[Run]:
    served = run.reviewer.served_by
    if len(served) < 2:
        yield run.replace(served_by=served[0] if served else None)
        return
    entries, covered = results.dataset.manifest.pulls, results.covered(run)
    for rounds in results.dataset.pulls_of({pr for pr in covered if (run.answers, entries[pr].hash) not in known}):
        known[run.answers, entries[rounds[0].pr].hash] = _of_pull(results, run, [Case(row) for row in rounds])
    tasks, pulls = defaultdict(set), defaultdict(set)
    for pr in covered:
        for task_id, snapshot in known.get((run.answers, entries[pr].hash), {}).items():
            tasks[snapshot].add(task_id)
            pulls[snapshot].add(pr)
    newest_first = sorted(tasks, key=lambda name: (served.index(name) if name in served else -1, name), reverse=True)
    for place, snapshot in enumerate([run.served_by] if run.served_by else newest_first or served[-1:]):
        part = RunPart(frozenset(pulls[snapshot]), frozenset(tasks[snapshot]))
        yield run.replace(served_by=snapshot, names_snapshot=run.names_snapshot or place > 0, part=part)


def _of_pull(results: Results, run: Run, cases: Sequence[Case]) -> dict[str, str]:
    """A task whose repeats differ has a snapshot such as `a+b`. One with no answer yet awaits the newest."""
    served, found = run.reviewer.served_by, {}
    for case in cases:
        reviews = (results.review(run, case, repeat) for repeat in range(run.repeats))
        names = {review.served_by or served[0] for review in reviews if review and review.status != "unscored"}
        found[case.row.task_id] = "+".join(sorted(names)) or served[-1]
    return found


def moved_notices(runs: Sequence[Run]) -> Iterator[str]:
    for first in (run for run in runs if run.part and not run.names_snapshot):
        if earlier := [run.name for run in runs if run.answers == first.answers and run is not first]:
            yield (
                f"The model behind {first.name} has changed, so each snapshot's answers are a run of their own: "
                f"{first.name} is {first.served_by}, beside {', '.join(earlier)}. Evaluating it with --redo asks the "
                "new snapshot the tasks that only an earlier one answered."
            )


def with_served_models(results: Results, judges: Sequence[Identity]) -> list[Identity]:
    """The judges, each with the exact models that gave its verdicts on this version of the dataset."""
    served, found = [each for each in ServedModels(results.workspace).all() if each.stage == "judge"], []
    for judge in judges:
        names = dict.fromkeys([*judge.served_by, *(each.served_by for each in served if each.model == judge.model)])
        used = {verdict.served_by for *_, verdict in _verdicts(results, judge)} if len(names) > 1 else {None}
        shown = (name for name in names if None in used or any(name in (each or ()) for each in used))
        found.append(judge.replace(served_by=tuple(shown)))
    return found


def _verdicts(results: Results, judge: Identity) -> Iterator[tuple[str, Review, Verdict]]:
    runs = results.runs()
    for case in map(Case, results.dataset.rows()):
        for review in filter(None, (results.review(run, case, each) for run in runs for each in range(run.repeats))):
            if (verdict := results.verdict(judge, case.row.task_id, review)).judged or verdict.served_by:
                yield case.row.task_id, review, verdict


def judge_anew(results: Results, judge: Identity) -> Identity | None:
    """For `--redo`: where several models gave a judge's verdicts, its next version, with those of the newest."""
    [stored] = with_served_models(results, [judge])
    if len(stored.served_by) < 2:
        return None
    later = stored.on_newest_snapshot([each for each in results.judge_versions() if each.name == judge.name] or [judge])
    for task_id, review, verdict in _verdicts(results, judge):
        if verdict.served_by == later.served_by:
            results.save_verdict(results.verdict_address(later, task_id, review), verdict)
    return later


def responses_names(run: Run, name: str | None = None) -> dict[str | None, str]:
    """The name that each snapshot's responses are written under, if the run is called `name`."""
    name, served = name or run.name, run.reviewer.served_by
    return {(served[-1] if served else None): name} | {each: f"{name}@{each}" for each in served[:-1]}


def response_of(run: Run, snapshot: str | None, review: Review) -> Review:
    """Another snapshot's answer is written as unscored, since a task that is left out would count as failed."""
    served = run.reviewer.served_by
    if len(served) < 2 or review.status == "unscored" or (review.served_by or served[0]) == snapshot:
        return review
    return Review(status="unscored", reason=f"{review.served_by or served[0]} answered this task")


class SnapshotLog:
    """Notes on the stored reviewer each exact model that answers for it, before the answer itself is stored."""

    def __init__(self, results: Results, run: Run) -> None:
        self._results, self._run, self._served = results, run, run.reviewer.served_by

    def note(self, review: Review, *, is_new: bool) -> None:
        if not (snapshot := review.served_by) or snapshot in self._served:
            return
        if is_new and self._served:
            message = "%s now answers as %s, and no longer as %s. Each is scored as a run of its own."
            log.warning(message, self._run.name, plain(snapshot), plain(self._served[-1]))
        self._served = (*self._served, snapshot) if is_new else (snapshot, *self._served)
        series = self._results.series(self._run.series_name)
        listed = {version: tuple(map(self._noted, runs)) for version, runs in series.listed.items()}
        address = f"{self._results.dataset.name}/{self._run.series_name}"
        noted = RunSeries(runs=tuple(map(self._noted, series.runs)), listed=listed)
        self._results.workspace.table("runs", RunSeries).put(address, noted)

    def _noted(self, run: Run) -> Run:
        return (
            run.replace(reviewer=run.reviewer.replace(served_by=self._served)) if run.same_version(self._run) else run
        )


def begin_anew(results: Results, run: Run) -> Run:
    """Makes the reviewer's next version for `--redo`. It starts with all that the newest snapshot has answered."""
    stored = run.reviewer
    taken = [each.reviewer for each in results.series(run.series_name).runs]
    later = run.replace(reviewer=stored.on_newest_snapshot(taken))
    for case in map(Case, results.dataset.rows()):
        for repeat in range(run.repeats):
            review, address = results.review(run, case, repeat), results.review_address(later, case, repeat)
            if address and review and review.served_by == stored.served_by[-1]:
                results.save_review(address, review)
    return later
