"""`mcr runs`: the stored runs of a dataset, listed, renamed and removed."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from mcr.datasets.versions import open_version, versions
from mcr.display.summary import Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.runs.progress import progress_of
from mcr.evaluation.runs.results import Case, Results, Run
from mcr.evaluation.runs.snapshots import responses_names
from mcr.evaluation.runs.versions import RunSeries, split_history
from mcr.records.base import Record
from mcr.records.tasks import History
from mcr.settings.parts import is_built_in, names_a_baseline
from mcr.settings.workspace import DatasetSettings
from mcr.storage.backup import Backup
from mcr.storage.workspace import folder_name


class StoredRun(Record):
    """Each repeat of a task counts as a task."""

    reviewer: str
    version: str | None
    history: History
    repeats: int
    model: str | None
    listed: bool  # This is False for a run that is scored only when it is named.
    prs: int
    tasks: int
    failed: int
    unscored: int
    cost: float | None  # Its reviews cost this many US dollars. It is None where none has a price.


class RunList(Summary):
    dataset: str
    runs: tuple[StoredRun, ...]

    def markdown(self) -> str:
        if not self.runs:
            return f"Nothing has reviewed {self.dataset} yet."
        headers = ["Run", "Version", "Model", "PRs", "Tasks", "Failed", "Unscored", "Cost ($)"]
        rows = [
            (run.reviewer, run.version, run.model, run.prs, run.tasks, run.failed, run.unscored, run.cost)
            for run in self.runs
        ]
        apart = ", ".join(plain(run.reviewer) for run in self.runs if not run.listed)
        note = apart and f"Scored only when named, being unfinished or of another version of the dataset: {apart}."
        return paragraphs(f"Runs on {self.dataset}", table(headers, rows), note)


class Renaming(Summary):
    renamed: dict[str, str]  # This maps each run's earlier name to its name now.

    def markdown(self) -> str:
        return paragraphs(_lines(self.renamed, "is now"), "Their reviews and verdicts are kept.")


class RunRemoval(Summary):
    removed: bool  # This is False where the command only says what would go.
    runs: tuple[StoredRun, ...]
    reviews: int  # This counts the reviews that no other run shares, on every version of the dataset.
    folders: tuple[str, ...]
    renamed: dict[str, str]  # These runs take a name that becomes free.

    def markdown(self) -> str:
        names = ", ".join(plain(run.reviewer) for run in self.runs)
        return paragraphs(
            f"{'Removed' if self.removed else 'This would remove'} {names} from every version of the dataset, with:",
            "\n".join(
                [f"- Reviews that no other run shares: {self.reviews}", *(f"- {plain(one)}" for one in self.folders)]
            ),
            _lines(self.renamed, "is now" if self.removed else "would become"),
            "Verdicts and the replies of models stay, so the same model and prompt would not be paid for again. "
            "A command or a function would have to run again.",
            None if self.removed else "Nothing has been removed. Add --yes to do it.",
        )


def _lines(renamed: dict[str, str], verb: str) -> str:
    return "\n".join(f"- {plain(old)} {verb} {plain(new)}." for old, new in renamed.items())


def list_runs(settings: DatasetSettings) -> RunList:
    results = Results.open(settings)
    return RunList(dataset=results.dataset.label, runs=_described(results, results.all_runs()))


def _described(results: Results, runs: Sequence[Run]) -> list[StoredRun]:
    listed = {run.name for run in results.runs()}
    return [
        StoredRun(
            reviewer=run.name,
            version=run.reviewer.version,
            history=run.history,
            repeats=run.repeats,
            model=run.reviewer.model,
            listed=run.name in listed,
            prs=len(progress.pulls),
            tasks=progress.statuses.total(),
            failed=progress.statuses["failed"],
            unscored=progress.statuses["unscored"],
            cost=progress.cost,
        )
        for run, progress in zip(runs, progress_of(results, runs), strict=True)
    ]


def _identity(run: Run) -> tuple[str, str | None, int]:
    return run.series_name, run.reviewer.version, run.repeats


class _Change:
    """The series that result where each run is replaced by `becomes(run)`, or dropped if that is None."""

    def __init__(self, results: Results, becomes: Callable[[Run], Run | None]) -> None:
        self._results, self._becomes, self.series = results, becomes, dict[str, RunSeries]()
        version, runs = results.dataset.manifest.version, results.all_runs()
        for name in dict.fromkeys(run.series_name for run in runs if becomes(run) != run):
            stored = results.series(name)
            targets = [new.series_name for run in stored.runs if (new := becomes(run))]
            for target in dict.fromkeys([*targets, name]):  # The new name is written first, so a crash loses nothing.
                listed = {number: self._under(target, some) for number, some in stored.listed.items()}
                series = RunSeries(runs=self._under(target, stored.runs), listed=listed)
                if series.runs and not series.listed_on(version):
                    series = series.replace(listed=listed | {version: series.runs[-1:]})
                self.series[target] = series
        named = {_identity(run): run.name for series in self.series.values() for run in series.all_on(version)}
        touched = [(run, becomes(run)) for run in runs if run.series_name in self.series]
        self.moves = [(run, named[_identity(new)] if new else None) for run, new in touched]

    def _under(self, name: str, runs: Sequence[Run]) -> tuple[Run, ...]:
        return tuple(new for run in runs if (new := self._becomes(run)) and new.series_name == name)

    @property
    def renamed(self) -> dict[str, str]:
        return {run.name: name for run, name in self.moves if name and name != run.name}

    def carry_out(self) -> None:
        workspace = self._results.workspace
        for name, series in self.series.items():
            self._results.save_series(name, series)
        # A name is given up before another run takes it.
        for run, now in sorted(self.moves, key=lambda move: (move[0].superseded, move[0].extra)):
            for snapshot, name in responses_names(run).items():
                if now != run.name and (folder := workspace.responses_folder(name)).is_dir():
                    if not now:
                        shutil.rmtree(folder)
                    elif not (target := workspace.responses_folder(responses_names(run, now)[snapshot])).exists():
                        folder.rename(target)


def rename_run(settings: DatasetSettings, old: str, new: str) -> Renaming:
    """`bot` takes all its versions and histories along. `bot@own` is one history, and `bot@v1` one version."""
    results, new = Results.open(settings), new.strip()
    [chosen] = results.runs([old])
    _check_renaming(results, chosen, new)
    is_whole, is_history = old == chosen.reviewer.name, split_history(old)[0] == chosen.reviewer.name
    is_one_version = not is_history and (chosen.superseded or f"@{chosen.reviewer.version}" in old)

    def becomes(run: Run) -> Run:
        reviewer = run.reviewer
        is_chosen = run.series_name == chosen.series_name and (not is_one_version or run.same_version(chosen))
        if not (is_chosen or (is_whole and reviewer.name == old)):
            return run
        pinned = {"stored_fingerprint": reviewer.fingerprint, "former_names": (*reviewer.former_names, reviewer.name)}
        return run.replace(reviewer=reviewer.replace(name=new, **pinned))

    with settings.workspace.locks("review by", _Change(results, becomes).series):
        change = _Change(results, becomes)
        _refuse_if_pooled(results, set(change.renamed))
        change.carry_out()
    Backup(settings.workspace).save()
    return Renaming(renamed=change.renamed)


def _check_renaming(results: Results, run: Run, new: str) -> None:
    if names_a_baseline(run.name):
        raise McrError(f"{run.name} keeps its name, which tells readers that it is a baseline")
    if not new or "@" in new or not new.isprintable() or is_built_in(new):
        raise McrError(f"{new!r} cannot name a run; use a plain name such as my-bot, with no @")
    if any(folder_name(each.reviewer.name).lower() == folder_name(new).lower() for each in results.all_runs()):
        raise McrError(f"there is already a run named {new}; rename or remove that one first")
    if (folder := results.workspace.responses_folder(new)).exists():
        raise McrError(f"{folder} is in the way; move it, or choose another name")


def _refuse_if_pooled(results: Results, names: set[str]) -> None:
    defects = (defect for row in results.dataset.rows() for defect in row.ground_truth.defects)
    if pooled := next((name for defect in defects for name in defect.contributors if name in names), None):
        raise McrError(f"{results.dataset.label} credits defects to {pooled} by name, so --without-own needs that name")


def remove_runs(settings: DatasetSettings, names: Sequence[str], *, confirmed: bool) -> RunRemoval:
    results, workspace = Results.open(settings), settings.workspace
    chosen = results.runs(names)
    going = set(map(_identity, chosen))
    with workspace.locks("review by", {run.series_name for run in chosen}):
        change = _Change(results, lambda run: None if _identity(run) in going else run)
        addresses = set(_own_reviews(results, chosen))
        folders = (workspace.responses_folder(name) for run in chosen for name in responses_names(run).values())
        summary = RunRemoval(
            removed=confirmed,
            runs=_described(results, chosen),
            reviews=len(addresses),
            folders=[str(folder) for folder in folders if folder.is_dir()],
            renamed=change.renamed,
        )
        if confirmed:
            change.carry_out()
            for address in addresses:
                results.forget_review(address)
            Backup(workspace).save()
    return summary


def _own_reviews(results: Results, runs: Sequence[Run]) -> Iterator[str]:
    """Yields the addresses of the runs' reviews, except those that a remaining run on any dataset may share."""
    workspace, name = results.workspace, results.dataset.name
    going, shared = {(f"{name}/{run.series_name}", *_identity(run)) for run in runs}, Counter[object]()
    for address, series in workspace.table("runs", RunSeries).items():
        for other in (each for each in series.runs if (address, *_identity(each)) not in going):
            shared[other.answers[:2]] = max(shared[other.answers[:2]], other.repeats)
    for version in versions(workspace, name):
        on_version = Results(workspace, open_version(workspace, name, version))
        for case in map(Case, () if on_version.dataset.damage else on_version.dataset.rows()):
            for run in runs:
                for repeat in range(shared[run.answers[:2]], run.repeats):
                    if (stored := on_version.review_address(run, case, repeat)) and on_version.stored_review(stored):
                        yield stored
