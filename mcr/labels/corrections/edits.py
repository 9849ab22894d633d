"""Changing a defect in all the rounds at once."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from mcr.changes.diffs import files_by_path, touched_lines
from mcr.errors import McrError
from mcr.labels.corrections.tracks import Track
from mcr.labels.locations import locations_by_round
from mcr.labels.threads import cited, comment_id, threads_by_id
from mcr.records.base import Record
from mcr.records.labels import Visibility
from mcr.records.tasks import DatasetRow, Defect, Location

_TEXTS = {"title", "description", "taxonomy", "severity", "visibility"}


def _placed(track: Track, rows: Sequence[DatasetRow], location: Location | None, at: int) -> Track:
    """The track at a location that is given in the line numbers of `rows[at]`."""
    locations = locations_by_round(location, rows[at::-1]) | locations_by_round(location, rows[at:])
    rounds = {
        round_id: entry and entry.replace(location=locations[row.round])
        for (round_id, entry), row in zip(track.rounds.items(), rows, strict=True)
    }
    return track.replace(rounds=rounds)


def proposed(defect: Defect, rows: Sequence[DatasetRow], at: int) -> Track:
    """A first guess at the life of a defect seen in `rows[at]`: it lasts until a push touches its lines."""
    locations = locations_by_round(defect.location, rows[at:])
    kept = (not _touches(after, locations[before.round]) for before, after in pairwise(rows[at:]))
    present = [False] * at + list(accumulate(kept, min, initial=True))
    return _placed(Track.of(defect, rows, present), rows, defect.location, at)


def _touches(row: DatasetRow, location: Location | None) -> bool:
    if not (location and (file := files_by_path(row.code_diff.diff).get(location.file or ""))):
        return False
    spans = location.spans()
    return not spans or any(start <= line <= end + 1 for line in touched_lines(file.patch) for start, end in spans)


class DefectEdit(Record):
    """A labeller's changes to a defect. What is left out stays."""

    title: str | None = None
    description: str | None = None
    taxonomy: str | None = None
    severity: str | None = None
    visibility: Visibility | None = None
    location: Location | None = None
    at: int = 0  # the place of the round whose line numbers `location` has
    present: tuple[bool, ...] | None = None
    threads: tuple[int, ...] | None = None

    def applied(self, track: Track, rows: Sequence[DatasetRow]) -> Track:
        if not 0 <= self.at < len(rows) or (self.present is not None and len(self.present) != len(rows)):
            raise McrError("the rounds have changed; reload the page")
        if self.present is not None and len(rows) == rows[-1].round:  # deriving all anew mends an illegal lifecycle
            track = _with_presence(track.edited(previous_state=None), rows, self.present)
        elif self.present is not None and list(self.present) != track.presence:
            track = _with_presence(track, rows, self.present)
        if self.location:
            track = _placed(track, rows, self.location, self.at)
        if self.threads is not None:
            track = _with_threads(track, rows, self.threads)
        texts = self.model_dump(mode="json", include=_TEXTS, exclude_none=True)
        track = track.edited(**texts)
        if not (track.first.title + track.first.description).strip():
            raise McrError("a defect needs a title")
        return track


def _with_presence(track: Track, rows: Sequence[DatasetRow], present: Sequence[bool]) -> Track:
    """A round that it newly reaches gets the location followed to there; the others keep theirs."""
    if not any(present):
        raise McrError("a defect is in the code in at least one round; reject it if it never was")
    at = next(at for at, entry in enumerate(track.rounds.values()) if entry)
    moved = _placed(track.with_presence(present), rows, track.first.location, at)
    kept = {round_id: track.rounds[round_id] or entry for round_id, entry in moved.rounds.items()}
    return track.replace(rounds=kept).with_presence(present)


def _with_threads(track: Track, rows: Sequence[DatasetRow], wanted: Sequence[int]) -> Track:
    threads = threads_by_id(rows)
    before = cited(threads, track.evidence)
    if set(wanted) == set(before):
        return track
    dropped = {comment_id(event) for number in before if number not in wanted for event in threads[number]}
    added = [number for number in threads if number in wanted and number not in before]

    def citing(entry: Defect, row: DatasetRow) -> Defect:
        kept = (comment for comment in entry.comment_ids if comment not in dropped)
        evidence = (*kept, *(number for number in added if threads[number][0].round_id <= row.round))
        return entry.replace(comment_ids=evidence, **{} if evidence or entry.source else {"source": "audit"})

    entries = zip(track.rounds.items(), rows, strict=True)
    return track.replace(rounds={round_id: entry and citing(entry, row) for (round_id, entry), row in entries})
