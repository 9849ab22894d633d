"""Stored runs, reviews and verdicts.

A review or verdict is stored under an address made of what it depends on. So a changed task, reviewer or defect is
never answered from the store, and all that did not change is shared between the versions of a dataset.
"""

import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

from mcr.datasets.dataset import Dataset, choose
from mcr.datasets.versions import open_dataset, versions
from mcr.errors import McrError, unknown
from mcr.evaluation.runs.history import shown_tasks
from mcr.evaluation.runs.pair_labels import PairLabel as PairLabel
from mcr.evaluation.runs.pair_labels import followed_labels
from mcr.evaluation.runs.versions import Identity as Identity
from mcr.evaluation.runs.versions import JudgeSeries, RunSeries, split_history
from mcr.evaluation.runs.versions import Run as Run
from mcr.labels.checks.stage import without_leaks
from mcr.records.hashing import digest
from mcr.records.listed_fields import hash_task, listed_fields
from mcr.records.reviews import Match, Review, Verdict
from mcr.records.tasks import DatasetRow, History
from mcr.settings.selection import Selection
from mcr.settings.workspace import DatasetSettings
from mcr.storage.backup import Backup
from mcr.storage.workspace import Workspace

log = logging.getLogger(__name__)

HELD_BACK = Review(status="unscored", reason="it waits for the review of an earlier round")


@dataclass(frozen=True)
class Case:
    """A row, with the hash of its task worked out once."""

    row: DatasetRow

    @cached_property
    def task_hash(self) -> str:
        return hash_task(self.row.task())


class _Shown(NamedTuple):
    """A task as a history shows it, and the round before it where that history depends on one."""

    task_hash: str
    earlier: "_Shown | None"


class Results:
    def __init__(self, workspace: Workspace, dataset: Dataset) -> None:
        self.workspace, self._whole = workspace, dataset
        self._prefix, self._version = f"{dataset.name}/", dataset.manifest.version
        self._runs = workspace.table("runs", RunSeries)
        self._judges = workspace.table("judges", JudgeSeries)
        self._reviews = workspace.table("reviews", Review)
        self._verdicts = workspace.table("verdicts", Verdict)
        self._pair_labels = workspace.table("pair_labels", PairLabel)
        self._shown: dict[History, dict[str, _Shown]] = {}

    @cached_property
    def dataset(self) -> Dataset:
        """Leaves out each task that leaks its answer, so that it is not reviewed, judged or scored."""
        return without_leaks(self.workspace, self._whole)

    @classmethod
    def open(cls, settings: DatasetSettings) -> "Results":
        """Opens the results of the dataset that the settings choose. A lost store is first restored."""
        results = cls(settings.workspace, open_dataset(settings.workspace, settings.dataset))
        Backup(settings.workspace).restore()
        return results

    def runs(self, names: Iterable[str] = ()) -> list[Run]:
        """The named runs, or else all that this version of the dataset lists."""
        named = {}
        for name in names:
            if not (run := self.find_run(name)):
                known = (run.name for run in self.all_runs())
                raise McrError(f"{unknown('reviewer', name, known)} (`mcr review --reviewer NAME` runs a new one)")
            named[run.name] = run
        listed = (run for series in self._runs.values(self._prefix) for run in series.listed_on(self._version))
        return list(named.values()) or sorted(listed, key=lambda run: run.name)

    def all_runs(self) -> list[Run]:
        """Includes the runs that can only be asked for by name."""
        return [run for series in self._runs.values(self._prefix) for run in series.all_on(self._version)]

    def find_run(self, name: str) -> Run | None:
        """A name may spell out more than it must, as in `bot@people@v2`, or leave out the only history that ran."""
        runs = self.all_runs()
        if exact := next((run for run in runs if run.name == name), None):
            return exact
        fitting: dict[History, Run] = {}
        for run, version, repeats in product(runs, (False, True), (False, True)):
            if version or not run.superseded:
                suffix = run.spelt(version=version, repeats=repeats).removeprefix(run.series_name)
                if name.endswith(suffix) and split_history(name.removesuffix(suffix)) in (
                    (run.reviewer.name, run.history),
                    (run.reviewer.name, None),
                ):
                    fitting.setdefault(run.history, run)
        if len(fitting) > 1 and "people" not in fitting:
            raise McrError(f"{name} has several runs; choose one: {', '.join(run.name for run in fitting.values())}")
        return fitting.get("people") or next(iter(fitting.values()), None)

    def chosen_runs(self, names: Iterable[str] = ()) -> list[Run]:
        """Works like `runs`, for a command that needs at least one run."""
        if runs := self.runs(names):
            return runs
        raise McrError(
            f"nothing has reviewed {self.dataset.label} yet; run `mcr evaluate --reviewer NAME --judge NAME` first"
        )

    def names_under(self, history: History, names: Sequence[str]) -> list[str]:
        """Returns the runs that have this history, among those of the named reviewers or else of all."""
        if names:
            return [run.name for run in self.runs(n if split_history(n)[1] else f"{n}@{history}" for n in names)]
        if found := [run.name for run in self.chosen_runs() if run.history == history]:
            return found
        raise McrError(f"nothing has reviewed {self.dataset.label} with --history {history}")

    def series(self, name: str) -> RunSeries:
        return self._runs.get(self._prefix + name) or RunSeries()

    def recognise_run(self, run: Run, *, redo: bool = False) -> Run:
        """The run under the stored version of its reviewer, or under a new one. See `Identity.matching_version`."""
        series = self.series(run.series_name)
        stored = [each.reviewer for each in reversed([*series.runs, *series.listed_on(self._version)])]
        renamed = [each.reviewer for each in self.all_runs() if each.history == run.history]
        return run.replace(reviewer=run.reviewer.under_former_name(renamed, stored, redo=redo))

    def save_series(self, name: str, series: RunSeries) -> None:
        if series.runs:
            self._runs.put(self._prefix + name, series)
        else:
            self._runs.delete(self._prefix + name)

    def save_run(self, run: Run) -> Run:
        """A further selection extends a run. Another version or number of repeats is a run of its own.

        The reviewer's earlier runs stay listed if they were finished. The others can still be asked for by name.
        """
        run, series = self.recognise_run(run, redo=True), self.series(run.series_name)
        listed = series.listed_on(self._version)
        earlier = next((each for each in listed if each.same_run(run)), None)
        asked_for = self.covered(run)
        run = run.replace(scopes=tuple(dict.fromkeys((earlier.scopes if earlier else ()) + run.scopes)))
        kept = [
            run if each is earlier else each
            for each in listed
            if each is earlier
            or each.superseded
            or (each.same_version(run) and not self.covered(each) <= asked_for)
            or any(self._has_answered(each, scope) for scope in each.scopes)
        ]
        return self._list(run, kept if earlier else [*kept, run])

    def merge_repeats(self, run: Run) -> Run:
        """Drop each run that a finished one with more repeats holds whole. Gives the run that now holds this one."""
        listed = self.series(run.series_name).listed_on(self._version)
        for larger in sorted(filter(run.same_version, listed), key=lambda each: each.repeats):
            held = [
                each
                for each in filter(run.same_version, listed)
                if each.repeats < larger.repeats
                and self.covered(each) <= self.covered(larger)
                and self.unasked(larger) <= self.unasked(each)
            ]
            if held and all(self._has_answered(larger, scope) for scope in larger.scopes):
                listed = [each for each in listed if each not in held]
                run = self._list(larger if any(map(run.same_run, held)) else run, listed)
        return run

    def _list(self, latest: Run, runs: Sequence[Run]) -> Run:
        """List these runs on this version of the dataset, and leave every other version as it reads now."""
        series = self.series(latest.series_name)
        others = versions(self.workspace, self.dataset.name) if series.listed else ()
        listed = {version: tuple(series.listed_on(version)) for version in others}
        listed[self._version] = tuple(sorted(runs, key=latest.same_version))
        series = RunSeries(runs=(*(each for each in series.runs if not each.same_run(latest)), latest), listed=listed)
        self.save_series(latest.series_name, series)
        return next(filter(latest.same_run, series.listed_on(self._version)))

    def _has_answered(self, run: Run, scope: Selection) -> bool:
        chosen = choose(self.dataset.manifest.pulls, scope)
        cases = (Case(row) for row in self.dataset.rows() if row.pr in chosen and scope.has_task(row.task_id))
        reviews = (self.review(run, case, repeat) for case in cases for repeat in range(run.repeats))
        return bool(chosen) and all(review and review.status != "unscored" for review in reviews)

    def forget_runs(self) -> None:
        """Their reviews and verdicts stay, so running one again costs nothing."""
        for run in self.all_runs():
            shutil.rmtree(self.workspace.responses_folder(run.name), ignore_errors=True)
        for table in (self._runs, self._judges):
            for address, _ in table.items(self._prefix):
                table.delete(address)

    def covered(self, run: Run) -> set[str]:
        """The pull requests that a run was asked to review. A task of these with no review is unscored."""
        return {pr for scope in run.scopes for pr in choose(self.dataset.manifest.pulls, scope)}

    def unasked(self, run: Run) -> frozenset[str]:
        """The other rounds of the pull requests from which the run was given single tasks."""
        if not (asked := {task for scope in run.scopes for task in scope.task}):
            return frozenset()
        whole = self.covered(run.replace(scopes=tuple(scope for scope in run.scopes if not scope.task)))
        return frozenset(row.task_id for row in self.dataset.rows_of(self.covered(run) - whole)) - asked

    def judges(self) -> list[Identity]:
        """Returns the version of each judge that ran last."""
        return [series.versions[-1] for series in self._judges.values(self._prefix)]

    def judge_versions(self) -> list[Identity]:
        return [judge for series in self._judges.values(self._prefix) for judge in series.versions]

    def chosen_judges(
        self, names: Sequence[str] = (), runs: Sequence[Run] = (), selection: Selection | None = None
    ) -> list[Identity]:
        """The named judges, or else the only one. Empty where no judge has run: reviews without findings need none.

        `NAME@v1` is that version of a judge. A plain name is the version with most verdicts on these runs and this
        selection, so a new version that has yet to catch up hides nothing.
        """
        stored = {series.versions[-1].name: series.versions for series in self._judges.values(self._prefix)}
        if not stored:
            return []
        if not names and len(stored) > 1:
            raise McrError(f"several judges have run; choose one or more with --judge: {', '.join(stored)}")
        spelt = {f"{name}@{judge.version}": judge for name, all_versions in stored.items() for judge in all_versions}
        chosen = []
        for name in dict.fromkeys(names or stored):
            if name not in stored and name not in spelt:
                raise McrError(f"{unknown('judge', name, [*stored, *spelt])} (`mcr judge --judge NAME` runs a new one)")
            judge = self._fullest(stored[name], runs, selection) if name in stored else spelt[name]
            is_earlier = judge.model and judge.version != stored[judge.name][-1].version
            chosen.append(judge.replace(name=f"{judge.name}@{judge.version}") if is_earlier else judge)
        return chosen

    def _fullest(self, judges: Sequence[Identity], runs: Sequence[Run], selection: Selection | None) -> Identity:
        if len(judges) == 1:
            return judges[0]
        counts, runs = [0] * len(judges), runs or self.runs()
        for case in map(Case, self.dataset.rows(selection)):
            reviews = (self.review(run, case, repeat) for run in runs for repeat in range(run.repeats))
            for review, (place, judge) in product(filter(None, reviews), enumerate(judges)):
                verdict = self.verdict(judge, case.row.task_id, review)
                counts[place] += not (verdict.error or unjudged(case.row, review, verdict))
        fullest = judges[max(range(len(judges)), key=lambda place: (counts[place], place))]
        if fullest is not judges[-1]:
            message = "%s@%s has judged less than %s@%s, so the earlier version's verdicts are used."
            log.warning(message, fullest.name, judges[-1].version, fullest.name, fullest.version)
        return fullest

    def recognise_judge(self, judge: Identity, *, redo: bool = False) -> Identity:
        """The stored version of this judge, or a new one. See `Identity.matching_version`."""
        series = self._judges.get(self._prefix + judge.name) or JudgeSeries()
        return judge.replace(own_prompt=()).matching_version(series.versions[::-1], redo=redo)

    def save_judge(self, judge: Identity) -> Identity:
        """Its earlier versions are kept. Verdicts belong under the identity that is given back."""
        judge = self.recognise_judge(judge, redo=True)
        series = self._judges.get(self._prefix + judge.name) or JudgeSeries()
        others = (each for each in series.versions if each.version != judge.version)
        self._judges.put(self._prefix + judge.name, JudgeSeries(versions=(*others, judge)))
        return judge

    def review_address(self, run: Run, case: Case, repeat: int = 0) -> str | None:
        """Returns None where the review depends on that of an earlier round, which is missing."""
        answer_key = listed_fields(case.row.ground_truth.defects) if run.reads_key else None
        if run.history == "people":
            return digest(run.reviewer.fingerprint, case.task_hash, repeat, answer_key)
        address = self._chained_address(run, self._shown_under(run.history)[case.row.task_id], repeat)
        return digest(address, answer_key) if address and answer_key is not None else address

    def _chained_address(self, run: Run, shown: _Shown, repeat: int) -> str | None:
        before: list[object] = []
        if shown.earlier and not run.reads_key:
            address = self._chained_address(run, shown.earlier, repeat)
            review = self.stored_review(address) if address else None
            if not review or review.status == "unscored":
                return None
            before = [address, [(finding.content_hash, finding.state) for finding in review.findings]]
        return digest(run.reviewer.fingerprint, shown.task_hash, repeat, run.history, before)

    def _shown_under(self, history: History) -> dict[str, _Shown]:
        if history not in self._shown:
            tasks = {}
            for rounds in self.dataset.pulls():
                shown = None
                for task in shown_tasks(rounds, history):
                    tasks[task.task_id] = shown = _Shown(hash_task(task), shown if history == "own" else None)
            self._shown[history] = tasks
        return self._shown[history]

    def review(self, run: Run, case: Case, repeat: int = 0) -> Review | None:
        address = self.review_address(run, case, repeat)
        return self.stored_review(address) if address else HELD_BACK

    def stored_review(self, address: str) -> Review | None:
        return self._reviews.get(address)

    def save_review(self, address: str, review: Review) -> None:
        self._reviews.put(address, review)

    def forget_review(self, address: str) -> None:
        self._reviews.delete(address)

    def add_review(self, run: Run, case: Case, review: Review, repeat: int = 0) -> None:
        """Store a review that was made elsewhere. Under `own`, the earlier rounds must be added first."""
        address = self.review_address(run, case, repeat)
        assert address
        self.save_review(address, review)

    def verdict_address(self, judge: Identity, task_id: str, review: Review) -> str:
        return digest(judge.fingerprint, task_id, [finding.content_hash for finding in review.findings])

    def verdict(self, judge: Identity, task_id: str, review: Review) -> Verdict:
        """Returns all that is known so far. `unjudged` says what the verdict lacks."""
        return self._verdicts.get(self.verdict_address(judge, task_id, review)) or Verdict()

    def save_verdict(self, address: str, verdict: Verdict) -> None:
        self._verdicts.put(address, verdict)

    def save_pair_label(self, label: PairLabel) -> None:
        self._pair_labels.put(label.address, label)
        self.__dict__.pop("_followed_labels", None)

    def forget_pair_label(self, label: PairLabel) -> None:
        self._pair_labels.delete(label.address)
        self.__dict__.pop("_followed_labels", None)

    def stored_pair_labels(self, task_id: str | None = None) -> list[PairLabel]:
        """Each defect is in the words that it had when a person ruled on it."""
        return list(self._pair_labels.values(f"{task_id} " if task_id else ""))

    def pair_labels(self, task_id: str | None = None) -> Iterator[PairLabel]:
        """Each defect is in the words that it has in this version of the dataset."""
        by_task = self._followed_labels
        return iter(by_task.get(task_id, ())) if task_id else chain(*by_task.values())

    @cached_property
    def _followed_labels(self) -> dict[str, list[PairLabel]]:
        return followed_labels(self.workspace, self._whole, self.stored_pair_labels())


def corrected(verdict: Verdict, review: Review, labels: Iterable[PairLabel]) -> Verdict:
    """The verdict with people's rulings on its task in place of the judge's."""
    same = {(label.finding.content_hash, label.defect.content_hash): label.same for label in labels}
    if not same:
        return verdict
    finding_hashes = [finding.content_hash for finding in review.findings]
    kept = [match for match in verdict.matches if (finding_hashes[match.finding], match.defect) not in same]
    added = [
        Match(finding=place, defect=defect, reason="Corrected in an audit.")
        for (finding, defect), is_same in same.items()
        for place, finding_hash in enumerate(finding_hashes)
        if is_same and finding_hash == finding
    ]
    return verdict.replace(matches=(*kept, *added))


def unjudged(row: DatasetRow, review: Review, verdict: Verdict) -> set[str]:
    """Returns the content hashes of the answer key's entries that the findings have yet to be compared with.

    The task has no score until none is left.
    """
    if not review.findings:
        return set()
    return {entry.content_hash for entry in row.ground_truth.entries()} - set(verdict.judged)
