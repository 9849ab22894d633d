"""Following a place in the code from one round to the others."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from mcr.annotation.answer_keys import locations_by_round
from mcr.audit.tracks import Track
from mcr.diffs import files_by_path, touched_lines
from mcr.records.tasks import DatasetRow, Defect, Location


def placed(track: Track, rows: Sequence[DatasetRow], location: Location | None, at: int) -> Track:
    """The track at a location that is given in the line numbers of `rows[at]`."""
    locations = locations_by_round(location, rows[at::-1]) | locations_by_round(location, rows[at:])
    rounds = {
        key: entry and entry.replace(location=locations[row.round])
        for (key, entry), row in zip(track.rounds.items(), rows, strict=True)
    }
    return track.replace(rounds=rounds)


def proposed(defect: Defect, rows: Sequence[DatasetRow], at: int) -> Track:
    """A first guess at the life of a defect seen in `rows[at]`: it lasts until a push touches its lines."""
    locations = locations_by_round(defect.location, rows[at:])
    kept = (not _touches(after, locations[before.round]) for before, after in pairwise(rows[at:]))
    present = [False] * at + list(accumulate(kept, min, initial=True))
    return placed(Track.of(defect, rows, present), rows, defect.location, at)


def _touches(row: DatasetRow, location: Location | None) -> bool:
    if not (location and (file := files_by_path(row.code_diff.diff).get(location.file or ""))):
        return False
    spans = location.spans()
    return not spans or any(start <= line <= end + 1 for line in touched_lines(file.patch) for start, end in spans)
