"""Laying hand edits, people's settled decisions and the pool's accepted defects over an annotator's rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import latest, open_dataset, publish
from mcr.labels.corrections.decided import Decided, decision_marks
from mcr.labels.corrections.decisions import Decisions, pull_prefix, tally
from mcr.labels.corrections.hand_edits import HandEdits
from mcr.labels.corrections.pool import Pool, Pooled
from mcr.labels.corrections.stable_ids import with_known_ids
from mcr.labels.corrections.tracks import Track, tracks_of
from mcr.records.base import Sparse
from mcr.records.hashing import digest
from mcr.records.listed_fields import listed_fields
from mcr.records.tasks import AnswerKey, DatasetRow
from mcr.storage.workspace import Workspace


class _Originals(Sparse):
    keys: tuple[AnswerKey, ...]


class Corrections:
    def __init__(self, workspace: Workspace, dataset_name: str) -> None:
        self.decisions, self.pool = Decisions(workspace, dataset_name), Pool(workspace, dataset_name)
        self._originals, self._name = workspace.table("uncorrected_keys", _Originals), dataset_name
        self.hand_edits = HandEdits(workspace, dataset_name)
        self.hand_edits.adopt(self._learn)

    def _address(self, rows: list[DatasetRow]) -> str:
        """Visibility is hashed only where some defect has one, so that earlier addresses stay as they are."""
        listed = [(row.task_id, listed_fields(row.ground_truth)) for row in rows]
        seen = [entry.visibility for row in rows for entry in row.ground_truth.entries()]
        return pull_prefix(self._name, rows[0].pr) + (digest(listed, seen) if any(seen) else digest(listed))

    def uncorrected(self, rows: list[DatasetRow]) -> list[DatasetRow]:
        """Returns a pull request before any decision, so that a second labeller starts afresh and a decision can be
        undone.
        """
        originals = self._originals.get(self._address(rows))
        return [row.with_answer_key(key) for row, key in zip(rows, originals.keys, strict=True)] if originals else rows

    def _remember(self, corrected: list[DatasetRow], original: list[DatasetRow]) -> None:
        self._originals.put(self._address(corrected), _Originals(keys=tuple(row.ground_truth for row in original)))

    def _learn(self, pr: str, old: list[DatasetRow], new: list[DatasetRow]) -> None:
        """The edited rows still hold published decisions, so the uncorrected rows under those are remembered for
        them too.
        """
        said = partial(decision_marks, decisions=self.decisions.of(pr), pool=self.pool.of(pr))
        edits = self.hand_edits.of(pr).after(old, new, said)
        self.hand_edits.save(edits)
        if old and new and (original := self.uncorrected(old)) != old:
            original = edits.applied(original)
            if [row.task_id for row in original] == [row.task_id for row in new]:
                self._remember(new, original)

    def decided(self, pr: str, uncorrected: list[DatasetRow]) -> Decided:
        edits = self.hand_edits.of(pr)
        return Decided(edits.applied(uncorrected), edits, self.decisions.of(pr), self.pool.of(pr))

    def corrected(self, pr: str, rows: list[DatasetRow], known: dict[str, Track] | None = None) -> list[DatasetRow]:
        """`known` is this pull request's part of `known_defects`."""
        decided = self.decided(pr, rows and with_known_ids(self.uncorrected(rows), known or {}))
        if decided.rows != decided.undecided:
            self._remember(decided.rows, decided.undecided)
        return decided.rows

    def known_defects(self, last: Dataset | None) -> dict[str, dict[str, Track]]:
        """For each pull request that has corrections, the defects under whose ids they are filed."""
        known: dict[str, dict[str, Track]] = defaultdict(dict, {edits.pr: {} for edits in self.hand_edits.all()})
        for decision in self.decisions.of():
            known[decision.pr] |= {decision.subject: decision.track} if decision.track else {}
        if last:
            intact = {pr for pr, entry in last.manifest.pulls.items() if entry.language not in last.damage}
            for pr, rounds in groupby(last.rows_of(intact & known.keys()), key=lambda row: row.pr):
                known[pr] |= tracks_of(self.uncorrected(list(rounds)))
        return dict(known)

    def tallies(self) -> dict[str, dict[str, int]]:
        edited = Counter("removed" if each.removed else "changed" for each in self.hand_edits.all())
        return {
            "Audit": tally(self.decisions.of()),
            "Pooled findings": self.pool.tally(),
            "Pull requests edited by hand": edited,
        }

    def awaiting(self, pr: str) -> list[Pooled]:
        """The pooled problems that neither a model nor people have ruled on."""
        settled = self.decisions.settled(pr)
        return [entry for entry in self.pool.of(pr) if entry.status == "queued" and entry.defect_id not in settled]


def apply_corrections(workspace: Workspace, dataset_name: str, rows: Iterable[DatasetRow]) -> Iterator[DatasetRow]:
    """Correct a stream in which each pull request's rows come together. Applying it twice changes nothing more."""
    corrections, seen = Corrections(workspace, dataset_name), set()
    known = corrections.known_defects(latest(workspace, dataset_name))
    for pr, rounds in groupby(rows, key=lambda row: row.pr):
        seen.add(pr)
        yield from corrections.corrected(pr, list(rounds), known.get(pr))
    for added in (each.pr for each in corrections.hand_edits.all() if each.pr not in seen):
        yield from corrections.corrected(added, [])


def publish_corrected(
    workspace: Workspace, dataset_name: str, rows: Iterable[DatasetRow], made: Provenance, *, draft: bool = False
) -> Dataset:
    """Every command that makes a version publishes through this, so that none undoes a correction."""
    with workspace.lock("publish"):
        tallies = Corrections(workspace, dataset_name).tallies()
        corrected = apply_corrections(workspace, dataset_name, rows)
        return publish(workspace, dataset_name, corrected, made, draft=draft, tallies=tallies)


def publish_corrections(workspace: Workspace, dataset_name: str) -> Dataset:
    """Correct the latest version, whichever one was audited. If that changes nothing, it stays the latest."""
    with workspace.lock("publish"):
        last = open_dataset(workspace, dataset_name)
        made = last.manifest.provenance
        details = {name: value for name, value in made.details.items() if name not in ("edited", "edited_from")}
        made = made.replace(details=details | {"corrected_from": last.label})
        return publish_corrected(workspace, dataset_name, last.rows(), made, draft=last.manifest.draft)
