"""Changing a defect in all the rounds at once."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise
from typing import Literal

from mcr.changes.diffs import files_by_path, patch_lines, touched_lines
from mcr.errors import McrError
from mcr.labels.corrections.tracks import Track
from mcr.labels.locations import fault_in_lines, locations_by_round
from mcr.labels.threads import cited, comment_id, threads_by_id
from mcr.records.base import Record
from mcr.records.labels import Category, Severity, Visibility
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
    """Guesses the track of a defect seen in `rows[at]`. It is taken to last until a push touches its lines."""
    locations = locations_by_round(defect.location, rows[at:])
    kept = (not _touches(after, locations[before.round]) for before, after in pairwise(rows[at:]))
    present = [False] * at + list(accumulate(kept, min, initial=True))
    return _placed(Track.of(defect, rows, present), rows, defect.location, at)


def _touches(row: DatasetRow, location: Location | None) -> bool:
    if not (location and (file := files_by_path(row.code_diff.diff).get(location.file or ""))):
        return False
    spans = location.spans()
    return not spans or any(start <= line <= end + 1 for line in touched_lines(file.patch) for start, end in spans)


class EditRefused(McrError):
    """Says what is wrong with each field of the editor."""

    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__(" ".join(fields.values()))
        self.fields = fields


class DefectEdit(Record):
    """A labeller's changes to a defect. What is left out stays, and an empty severity or visibility is unknown."""

    title: str | None = None
    description: str | None = None
    taxonomy: str | None = None
    severity: str | None = None
    visibility: Visibility | Literal[""] | None = None
    location: Location | None = None
    at: int = 0  # This is the index of the round whose line numbers `location` has.
    present: tuple[bool, ...] | None = None
    threads: tuple[int, ...] | None = None

    def applied(self, track: Track, rows: Sequence[DatasetRow], *, is_new: bool = False) -> Track:
        """A defect that `is_new` to the answer key needs a title and a category. An imported one may lack them."""
        if not 0 <= self.at < len(rows) or (self.present is not None and len(self.present) != len(rows)):
            raise McrError("the rounds have changed; reload the page")
        if faults := dict(self._faults(track.first, rows, is_new)):
            raise EditRefused(faults)
        if self.present is not None and len(rows) == rows[-1].round:  # Deriving all anew mends an illegal lifecycle.
            track = _with_presence(track.edited(previous_state=None), rows, self.present)
        elif self.present is not None and list(self.present) != track.presence:
            track = _with_presence(track, rows, self.present)
        if self.location:
            track = _placed(track, rows, self.location, self._round_with_file(self.location, rows))
        if self.threads is not None:
            track = _with_threads(track, rows, self.threads)
        texts = self.model_dump(mode="json", include=_TEXTS, exclude_none=True)
        return track.edited(**texts | {name: None for name in ("severity", "visibility") if texts.get(name) == ""})

    def _faults(self, before: Defect, rows: Sequence[DatasetRow], is_new: bool) -> Iterator[tuple[str, str]]:
        may_lack_title = self.title is None and not is_new and before.description.strip()
        if not (before.title if self.title is None else self.title).strip() and not may_lack_title:
            yield "title", "Give it a title."
        if self.taxonomy not in (None, *Category) or (is_new and not (self.taxonomy or before.taxonomy)):
            yield "taxonomy", "Choose a category."
        if self.severity not in (None, "", *Severity):
            yield "severity", "Choose a severity."
        if self.present is not None and not any(self.present):
            yield "present", "Tick at least one round. If the code never had the problem, it is not a defect."
        if self.location:
            yield from _faults_in_place(self.location, rows[self._round_with_file(self.location, rows)])

    def _round_with_file(self, location: Location, rows: Sequence[DatasetRow]) -> int:
        """The round in view, unless only other rounds change the file."""
        having = (at for at in (self.at, *range(len(rows))) if location.file in files_by_path(rows[at].whole_diff))
        return next(having, self.at)


def _faults_in_place(location: Location, row: DatasetRow) -> Iterator[tuple[str, str]]:
    """An imported task may have no diff, or only that of its own push, and so less to check against."""
    files = files_by_path(row.whole_diff)
    if not location.file and location.spans():
        yield "file", "Name the file that these lines are in."
    elif location.file and files and location.file not in files:
        yield "file", f"This pull request does not change {location.file}. Click a line of the diff."
    if fault := fault_in_lines(location.lines):
        yield "lines", f"{fault}."
    elif (file := files.get(location.file or "")) and (row.cumulative_diff or row.round == 1):
        lines = patch_lines(file.patch)
        shown = sorted({line.new for line in lines if line.kind != "-"} or {line.old for line in lines})
        if shown and any(start not in shown or end not in shown for start, end in location.spans()):
            yield "lines", f"Round {row.round}'s diff shows lines {_as_ranges(shown)}. Choose among them, or give none."


def _as_ranges(numbers: Sequence[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), key=lambda it: it[1] - it[0]))
    return ", ".join(str(Location.at(None, run[0], run[-1]).lines) for run in runs)


def _with_presence(track: Track, rows: Sequence[DatasetRow], present: Sequence[bool]) -> Track:
    """A round that it newly reaches gets the location followed to there; the others keep theirs."""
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
