"""Laying people's settled decisions and the pool's accepted defects over an annotator's answer keys."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from mcr.audit.decisions import Decision, Decisions, pull_prefix
from mcr.audit.pool import Pool, Pooled
from mcr.audit.tracks import Sparse, Track, tracks_of, with_track
from mcr.hashing import digest
from mcr.records.tasks import AnswerKey, DatasetRow
from mcr.workspace import Workspace


class _Originals(Sparse):
    keys: tuple[AnswerKey, ...]


class Corrections:
    def __init__(self, workspace: Workspace, dataset_name: str) -> None:
        self.decisions, self.pool = Decisions(workspace, dataset_name), Pool(workspace, dataset_name)
        self._originals, self._name = workspace.table("uncorrected_keys", _Originals), dataset_name

    def _key(self, rows: list[DatasetRow]) -> str:
        return pull_prefix(self._name, rows[0].pr) + digest([(row.task_id, row.ground_truth) for row in rows])

    def uncorrected(self, rows: list[DatasetRow]) -> list[DatasetRow]:
        """A pull request as the annotator left it. So a second labeller starts afresh, and a decision can be undone."""
        originals = self._originals.get(self._key(rows))
        return [row.with_key(key) for row, key in zip(rows, originals.keys, strict=True)] if originals else rows

    def corrected(self, rows: list[DatasetRow]) -> list[DatasetRow]:
        original = rows = self.uncorrected(rows)
        for defect_id, track in self._changes(original).items():
            rows = with_track(rows, defect_id, track)
        if rows != original:
            self._originals.put(self._key(rows), _Originals(keys=tuple(row.ground_truth for row in original)))
        return rows

    def awaiting(self, pr: str) -> list[Pooled]:
        """The pooled problems that neither a model nor people have ruled on."""
        words = self.decisions.settled(pr)
        return [entry for entry in self.pool.of(pr) if entry.status == "queued" and entry.defect_id not in words]

    def _changes(self, rows: list[DatasetRow]) -> dict[str, Track | None]:
        """The new track of each defect that changes; None removes it."""
        pool = {entry.defect_id: entry for entry in self.pool.of(rows[0].pr)}
        words, annotated = self.decisions.settled(rows[0].pr), tracks_of(rows)
        changes = {name: entry.track.fitted(rows) for name, entry in pool.items() if entry.status == "accepted"}
        decided = {subject: word.track.fitted(rows) for subject, word in words.items() if word.track}
        for subject in decided.keys() & pool.keys():  # more reviewers may have reported it since
            decided[subject] = (track := decided[subject]) and track.edited(
                contributors=pool[subject].track.first.contributors
            )
        for subject, word in words.items():
            if word.outcome == "accept" and decided.get(subject):
                changes[subject] = decided[subject]
            elif word.outcome == "reject" and not (subject in annotated and annotated[subject].shelf == "known_false"):
                changes[subject] = None
        for subject in (subject for subject, word in words.items() if word.outcome == "merge"):
            tracks, target = annotated | changes, _merged_into(subject, words)
            if target in tracks and target != subject:
                kept, duplicate = tracks[target], decided.get(subject) or tracks.get(subject)
                changes |= {target: kept.absorbing(duplicate) if kept and duplicate else kept, subject: None}
        return changes


def _merged_into(subject: str, words: dict[str, Decision]) -> str:
    """Where a chain of merges ends. A circle of them merges nothing."""
    chain = [subject]
    while (word := words.get(chain[-1])) and word.into:
        if word.into in chain:
            return subject
        chain.append(word.into)
    return chain[-1]


def apply_corrections(workspace: Workspace, dataset_name: str, rows: Iterable[DatasetRow]) -> Iterator[DatasetRow]:
    """Correct a stream in which each pull request's rows come together. Applying it twice changes nothing more."""
    corrections = Corrections(workspace, dataset_name)
    for _, rounds in groupby(rows, key=lambda row: row.pr):
        yield from corrections.corrected(list(rounds))
