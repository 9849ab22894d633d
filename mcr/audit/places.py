"""Following a place in the code from one round to the others."""

from collections.abc import Sequence
from itertools import accumulate

from mcr.annotation.answer_keys import locations_by_round
from mcr.audit.tracks import Track
from mcr.diffs import parse_diff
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
    """A first guess at the life of a defect seen in `rows[at]`: it lasts until a push touches its file."""
    file = defect.location.file if defect.location else None
    kept = (all(file and file != each.path for each in parse_diff(row.code_diff.diff)) for row in rows[at + 1 :])
    present = [False] * at + list(accumulate(kept, min, initial=True))
    return placed(Track.of(defect, rows, present), rows, defect.location, at)
