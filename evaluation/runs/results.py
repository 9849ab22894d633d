"""Stored reviews and verdicts.

Each is filed under a hash of what it depends on. So a changed task, reviewer or defect is never answered from the
store, and all that did not change is shared between the versions of a dataset.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mcr import __version__
from mcr.datasets.dataset import Dataset, choose
from mcr.datasets.versions import open_dataset
from mcr.errors import McrError, unknown
from mcr.records.base import Record
from mcr.records.hashing import digest
from mcr.records.reviews import Finding, Match, Review, Verdict
from mcr.records.tasks import DatasetRow, Defect
from mcr.settings import Settings
from mcr.settings.selection import Selection
from mcr.storage.workspace import Workspace


class Identity(Record):
    """A reviewer or a judge, and all that shapes its answers."""

    name: str
    model: str | None = None
    prompt_hash: str | None = None
    settings: dict[str, Any] = {}

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.name, self.model, self.prompt_hash, self.settings)


class Run(Record):
    """One reviewer on one dataset."""

    reviewer: Identity
    repeats: int = 1
    scopes: tuple[Selection, ...] = (Selection(),)  # each selection that it was run on
    reads_key: bool = False
    tool_version: str = __version__

    @property
    def name(self) -> str:
        return self.reviewer.name

    @property
    def is_control(self) -> bool:
        """A floor or a ceiling, as opposed to a contender."""
        return self.reads_key or self.name == "baseline:silent"


class PairLabel(Record):
    """A person's ruling on whether a finding and a defect are the same problem. It overrides every judge."""

    task_id: str
    finding: Finding
    defect: Defect
    same: bool

    @property
    def key(self) -> str:
        return f"{self.task_id} {self.finding.content_key} {self.defect.content_key}"


@dataclass(frozen=True)
class Case:
    """A row, with the hash of its task worked out once."""

    row: DatasetRow

    @cached_property
    def task_hash(self) -> str:
        return digest(self.row.task())


class Results:
    def __init__(self, workspace: Workspace, dataset: Dataset) -> None:
        self.dataset = dataset
        self._prefix = f"{dataset.name}/"
        self._runs = workspace.table("runs", Run)
        self._judges = workspace.table("judges", Identity)
        self._reviews = workspace.table("reviews", Review)
        self._verdicts = workspace.table("verdicts", Verdict)
        self._pair_labels = workspace.table("pair_labels", PairLabel)

    @classmethod
    def open(cls, settings: Settings) -> "Results":
        """On the dataset that the settings choose."""
        return cls(settings.workspace, open_dataset(settings.workspace, settings.dataset))

    def runs(self, names: Iterable[str] = ()) -> list[Run]:
        """The named runs, or else all of them."""
        stored = {run.name: run for run in self._runs.values(self._prefix)}
        for name in (wanted := dict.fromkeys(names)).keys() - stored.keys():
            raise McrError(f"{unknown('reviewer', name, stored)} (`mcr review` runs a new one)")
        return [stored[name] for name in wanted] or list(stored.values())

    def chosen_runs(self, names: Iterable[str] = ()) -> list[Run]:
        """As `runs`, for a command that needs at least one."""
        if runs := self.runs(names):
            return runs
        raise McrError(f"nothing has reviewed {self.dataset.label} yet; run `mcr review` or `mcr evaluate` first")

    def save_run(self, run: Run) -> Run:
        """The same reviewer on a further selection extends its run; a changed reviewer replaces it."""
        earlier = self._runs.get(self._prefix + run.name)
        if earlier and earlier.reviewer.fingerprint == run.reviewer.fingerprint:
            run = run.replace(scopes=tuple(dict.fromkeys(earlier.scopes + run.scopes)))
        self._runs.put(self._prefix + run.name, run)
        return run

    def forget_runs(self) -> None:
        """Their reviews and verdicts stay, so running one again costs nothing."""
        for table in (self._runs, self._judges):
            for key, _ in table.items(self._prefix):
                table.delete(key)

    def covered(self, run: Run) -> set[str]:
        """The pull requests that a run was asked to review. A task of these with no review is unscored."""
        return {pr for scope in run.scopes for pr in choose(self.dataset.manifest.pulls, scope)}

    def judges(self) -> list[Identity]:
        return list(self._judges.values(self._prefix))

    def chosen_judges(self, names: Sequence[str] = ()) -> list[Identity]:
        """The named judges, or else the only one. Empty where no judge has run: reviews without findings need none."""
        stored = {judge.name: judge for judge in self.judges()}
        if not stored:
            return []
        if not names and len(stored) > 1:
            raise McrError(f"several judges have run; choose one or more with --judge: {', '.join(stored)}")
        for name in set(names) - set(stored):
            raise McrError(f"{unknown('judge', name, stored)} (`mcr judge` runs a new one)")
        return [stored[name] for name in dict.fromkeys(names or stored)]

    def save_judge(self, judge: Identity) -> None:
        self._judges.put(self._prefix + judge.name, judge)

    def review_key(self, run: Run, case: Case, repeat: int = 0) -> str:
        key = case.row.ground_truth.defects if run.reads_key else None
        return digest(run.reviewer.fingerprint, case.task_hash, repeat, key)

    def review(self, run: Run, case: Case, repeat: int = 0) -> Review | None:
        return self.stored_review(self.review_key(run, case, repeat))

    def stored_review(self, key: str) -> Review | None:
        return self._reviews.get(key)

    def save_review(self, key: str, review: Review) -> None:
        self._reviews.put(key, review)

    def verdict_key(self, judge: Identity, task_id: str, review: Review) -> str:
        return digest(judge.fingerprint, task_id, [finding.content_key for finding in review.findings])

    def verdict(self, judge: Identity, task_id: str, review: Review) -> Verdict:
        """All that is known so far; `unjudged` says what it lacks."""
        return self._verdicts.get(self.verdict_key(judge, task_id, review)) or Verdict()

    def save_verdict(self, key: str, verdict: Verdict) -> None:
        self._verdicts.put(key, verdict)

    def save_pair_label(self, label: PairLabel) -> None:
        self._pair_labels.put(label.key, label)

    def forget_pair_label(self, label: PairLabel) -> None:
        """Withdraw the ruling on this label's pair, whichever way it went."""
        self._pair_labels.delete(label.key)

    def pair_labels(self, task_id: str | None = None) -> Iterator[PairLabel]:
        return self._pair_labels.values(f"{task_id} " if task_id else "")


def corrected(verdict: Verdict, review: Review, labels: Iterable[PairLabel]) -> Verdict:
    """The verdict with people's rulings on its task in place of the judge's."""
    same = {(label.finding.content_key, label.defect.content_key): label.same for label in labels}
    if not same:
        return verdict
    keys = [finding.content_key for finding in review.findings]
    kept = [match for match in verdict.matches if (keys[match.finding], match.defect) not in same]
    added = [
        Match(finding=place, defect=defect, reason="Corrected in an audit.")
        for (finding, defect), is_same in same.items()
        for place, key in enumerate(keys)
        if is_same and key == finding
    ]
    return verdict.replace(matches=(*kept, *added))


def unjudged(row: DatasetRow, review: Review, verdict: Verdict) -> set[str]:
    """Content keys of the key's entries that the findings have yet to be compared with. While any is, no score."""
    if not review.findings:
        return set()
    return {entry.content_key for entry in row.ground_truth.entries()} - set(verdict.judged)
