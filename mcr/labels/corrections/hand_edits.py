"""What people changed in the files of `dataset/`, learned by comparing each edited version with the one before."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

from mcr.datasets.dataset import Dataset
from mcr.datasets.versions import BUILT, latest, open_version, versions
from mcr.labels.corrections.decisions import Decision, pull_prefix
from mcr.labels.corrections.tracks import Track, tracks_of, with_track
from mcr.records.base import Record, Sparse
from mcr.records.tasks import DatasetRow
from mcr.storage.workspace import Workspace

_IN_ANSWER_KEY = "ground_truth."
_DEFECT_LISTS = {"defects", "defects_count", "disputed", "known_false"}

log = logging.getLogger(__name__)


class EditedPull(Sparse):
    pr: str
    removed: bool = False  # The whole pull request was removed, so a further round does not bring it back.
    # For each round, this is the row that was added, or None for one that was deleted.
    rows: dict[str, DatasetRow | None] = {}
    # For each round, these are the fields that were changed, apart from defects.
    values: dict[str, dict[str, Any]] = {}
    tracks: dict[str, Track | None] = {}  # Each track is under its defect's id. A deleted defect has None.
    # For each defect id, this is what was said of it before the edit. See `decision_marks`.
    overruled: dict[str, tuple[str, ...]] = {}

    def overrules(self, decision: Decision) -> bool:
        return decision.subject in self.overruled and decision.fingerprint in self.overruled[decision.subject]

    def applied(self, rows: list[DatasetRow]) -> list[DatasetRow]:
        if self.removed:
            return []
        kept = filter(None, (_by_round(rows) | self.rows).values())
        rows = sorted((_with_values(row, self.values.get(_round_id(row))) for row in kept), key=lambda row: row.round)
        for defect_id, track in self.tracks.items():
            rows = with_track(rows, defect_id, track and track.fitted(rows))
        return rows

    def after(
        self, old: list[DatasetRow], new: list[DatasetRow], said: Callable[[str], tuple[str, ...]]
    ) -> "EditedPull":
        """Returns a copy that also holds the edit from `old` to `new`."""
        before, now = _by_round(old), _by_round(new)
        rows = dict.fromkeys(each for each in before if each not in now)
        rows |= {each: row for each, row in now.items() if each not in before}
        values = {each: changed for each, changed in self.values.items() if each not in rows}
        for each in (each for each in now if each in before):
            was, is_now = _values(before[each]), _values(now[each])
            if changed := {name: is_now.get(name) for name in was | is_now if was.get(name) != is_now.get(name)}:
                values[each] = values.get(each, {}) | changed
        earlier, later = tracks_of([before.get(each, row) for each, row in now.items()]), tracks_of(new)
        tracks = {name: later.get(name) for name in earlier | later if earlier.get(name) != later.get(name)}
        return EditedPull(
            pr=self.pr,
            removed=not new,
            rows=self.rows | rows,
            values=values,
            tracks=self.tracks | tracks,
            overruled=self.overruled | {name: said(name) for name in tracks},
        )


def _round_id(row: DatasetRow) -> str:
    return f"{row.task_id} {row.head_sha}"


def _by_round(rows: list[DatasetRow]) -> dict[str, DatasetRow]:
    return {_round_id(row): row for row in rows}


def _values(row: DatasetRow) -> dict[str, Any]:
    in_key = row.ground_truth.model_dump(mode="json", exclude=_DEFECT_LISTS).items()
    return row.model_dump(mode="json", exclude={"ground_truth"}) | {_IN_ANSWER_KEY + name: it for name, it in in_key}


def _with_values(row: DatasetRow, values: dict[str, Any] | None) -> DatasetRow:
    if not values:
        return row
    now, fields = _values(row), row.model_dump(mode="json", exclude_unset=True)
    for name, value in values.items():
        if now.get(name) != value:
            holder = fields["ground_truth"] if name.startswith(_IN_ANSWER_KEY) else fields
            holder[name.removeprefix(_IN_ANSWER_KEY)] = value
    return DatasetRow.model_validate(fields)


class _Adopted(Record):
    """Marks an edited version whose edits are stored."""


class HandEdits:
    def __init__(self, workspace: Workspace, dataset_name: str) -> None:
        self._workspace, self._name = workspace, dataset_name
        self._table = workspace.table("hand_edits", EditedPull)

    def of(self, pr: str) -> EditedPull:
        return self._table.get(pull_prefix(self._name, pr)) or EditedPull(pr=pr)

    def save(self, edits: EditedPull) -> None:
        self._table.put(pull_prefix(self._name, edits.pr), edits)

    def all(self) -> Iterator[EditedPull]:
        return self._table.values(pull_prefix(self._name, None))

    def adopt(self, learn: Callable[[str, list[DatasetRow], list[DatasetRow]], None]) -> None:
        """Passes each edit since the last build to `learn` once, with its pull request's rows before and after."""
        adopted = self._workspace.table("adopted_edits", _Adopted)
        for edited in reversed(list(self._since_last_build())):
            manifest, made = edited.manifest, edited.manifest.provenance.details
            address = f"{edited.label}/{manifest.hash}"
            if not made.get("edited") or adopted.get(address):
                continue
            # An earlier release wrote the edit of a draft over that draft.
            if manifest.version - 1 not in versions(self._workspace, BUILT) or (
                manifest.draft and "edited_from" not in made
            ):
                log.warning("What %s was edited from is gone, so its edits stay in that version.", edited.label)
            else:
                before = open_version(self._workspace, BUILT, manifest.version - 1)
                touched = {*manifest.added, *manifest.changed, *manifest.removed}
                old, new = (
                    {rows[0].pr: rows for rows in it.pulls() if rows[0].pr in touched} for it in (before, edited)
                )
                for pr in sorted(touched):
                    learn(pr, old.get(pr, []), new.get(pr, []))
            adopted.put(address, _Adopted())

    def _since_last_build(self) -> Iterator[Dataset]:
        """The latest version comes first. Only the built dataset has files that are meant to be edited."""
        dataset = latest(self._workspace, BUILT) if self._name == BUILT else None
        while dataset and dataset.manifest.provenance.details.keys() & {"edited", "corrected_from"}:
            yield dataset
            earlier = [number for number in versions(self._workspace, BUILT) if number < dataset.manifest.version]
            dataset = open_version(self._workspace, BUILT, earlier[-1]) if earlier else None
