"""Laying hand edits, people's settled decisions and the pool's accepted defects over an annotator's rows."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import open_dataset, publish
from mcr.labels.corrections.decisions import Decision, Decisions, pull_prefix
from mcr.labels.corrections.hand_edits import HandEdits
from mcr.labels.corrections.pool import Pool, Pooled
from mcr.labels.corrections.tracks import Track, tracks_of, with_track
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
        self.hand_edits.adopt(self._decided)

    def _address(self, rows: list[DatasetRow]) -> str:
        """Visibility counts only where some defect has one, so that earlier addresses stay as they are."""
        listed = [(row.task_id, listed_fields(row.ground_truth)) for row in rows]
        seen = [entry.visibility for row in rows for entry in row.ground_truth.entries()]
        return pull_prefix(self._name, rows[0].pr) + (digest(listed, seen) if any(seen) else digest(listed))

    def uncorrected(self, rows: list[DatasetRow]) -> list[DatasetRow]:
        """A pull request before any decision, so that a second labeller starts afresh and a decision can be undone."""
        originals = self._originals.get(self._address(rows))
        return [row.with_key(key) for row, key in zip(rows, originals.keys, strict=True)] if originals else rows

    def corrected(self, pr: str, rows: list[DatasetRow]) -> list[DatasetRow]:
        """Where a defect was both edited by hand and decided on, the later of the two holds."""
        edits, rows = self.hand_edits.of(pr), rows and self.uncorrected(rows)
        original = rows = edits.applied(rows) if edits else rows
        overruled = edits.overruled if edits else {}
        for defect_id, track in self._changes(original).items() if original else ():
            if defect_id not in overruled or overruled[defect_id] != self._decided(pr, defect_id):
                rows = with_track(rows, defect_id, track)
        if rows != original:
            self._originals.put(self._address(rows), _Originals(keys=tuple(row.ground_truth for row in original)))
        return rows

    def _decided(self, pr: str, defect_id: str) -> str:
        """A hash of what the audit and the pool say of a defect."""
        decisions = (each for each in self.decisions.settled(pr).values() if defect_id in (each.subject, each.into))
        pooled = [entry.status for entry in self.pool.of(pr) if entry.defect_id == defect_id]
        return digest([each.to_json() for each in decisions], pooled)

    def tallies(self) -> dict[str, dict[str, int]]:
        edited = Counter("removed" if each.removed else "changed" for each in self.hand_edits.all())
        return {
            "Audit": self.decisions.tally(),
            "Pooled findings": self.pool.tally(),
            "Pull requests edited by hand": edited,
        }

    def awaiting(self, pr: str) -> list[Pooled]:
        """The pooled problems that neither a model nor people have ruled on."""
        settled = self.decisions.settled(pr)
        return [entry for entry in self.pool.of(pr) if entry.status == "queued" and entry.defect_id not in settled]

    def _changes(self, rows: list[DatasetRow]) -> dict[str, Track | None]:
        """The new track of each defect that changes; None removes it."""
        pool = {entry.defect_id: entry for entry in self.pool.of(rows[0].pr)}
        settled, annotated = self.decisions.settled(rows[0].pr), tracks_of(rows)
        changes = {name: entry.track.fitted(rows) for name, entry in pool.items() if entry.status == "accepted"}
        duplicates = {}
        for subject, decision in settled.items():
            track = decision.track and decision.track.fitted(rows)
            if track and subject in pool:  # more reviewers may have reported it since
                track = track.edited(contributors=pool[subject].track.first.contributors)
            is_known_false = subject in annotated and annotated[subject].listed_in == "known_false"
            if decision.outcome == "merge":
                duplicates[subject] = track
            elif decision.outcome == "accept" and track:
                changes[subject] = track
            elif decision.outcome == "reject" and not is_known_false:
                changes[subject] = None
        for subject, track in duplicates.items():
            tracks, target = annotated | changes, _merged_into(subject, settled)
            if target in tracks and target != subject:
                kept, duplicate = tracks[target], track or tracks.get(subject)
                changes |= {target: kept.absorbing(duplicate) if kept and duplicate else kept, subject: None}
        return changes


def _merged_into(subject: str, settled: dict[str, Decision]) -> str:
    """Where a chain of merges ends. A circle of them merges nothing."""
    chain = [subject]
    while (decision := settled.get(chain[-1])) and decision.into:
        if decision.into in chain:
            return subject
        chain.append(decision.into)
    return chain[-1]


def apply_corrections(workspace: Workspace, dataset_name: str, rows: Iterable[DatasetRow]) -> Iterator[DatasetRow]:
    """Correct a stream in which each pull request's rows come together. Applying it twice changes nothing more."""
    corrections, seen = Corrections(workspace, dataset_name), set()
    for pr, rounds in groupby(rows, key=lambda row: row.pr):
        seen.add(pr)
        yield from corrections.corrected(pr, list(rounds))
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
