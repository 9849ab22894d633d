"""All that a labeller can decide about one pull request's answer keys."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Literal

from mcr.audit.decisions import Decision
from mcr.audit.places import placed, proposed
from mcr.audit.pool import Pooled
from mcr.audit.threads import Thread, cited, threads_of
from mcr.audit.tracks import Track, tracks_of
from mcr.errors import McrError
from mcr.records.base import Record
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect, Location

Origin = Literal["defects", "disputed", "known_false", "thread", "pooled", "queued", "added"]
_TITLE_LENGTH = 100
_TEXTS = {"title", "description", "taxonomy", "severity"}


@dataclass(frozen=True)
class Subject:
    origin: Origin
    track: Track  # what accepting it puts in the key
    note: str = ""


def subjects_of(
    rows: Sequence[DatasetRow], pool: Iterable[Pooled], decisions: Iterable[Decision]
) -> dict[str, Subject]:
    """`rows` are uncorrected. A reviewer's thread that became no defect is a subject too: it may have been missed."""
    found = {name: Subject(track.shelf, track.replace(shelf="defects")) for name, track in tracks_of(rows).items()}
    evidence = {comment for subject in found.values() for comment in subject.track.evidence}
    if any(row.ground_truth.discussion for row in rows):
        for number, thread in threads_of(rows).items():
            if thread.may_raise_a_defect and not thread.ids & evidence:
                found.setdefault(f"DEFECT-{number}", Subject("thread", _from_thread(number, thread, rows)))
    for entry in pool:
        if entry.status in ("accepted", "queued") and (track := entry.track.fitted(rows)):
            found[entry.defect_id] = Subject("queued" if entry.status == "queued" else "pooled", track, entry.reason)
    for decision in decisions:
        if decision.track and (track := decision.track.fitted(rows)):
            found.setdefault(decision.subject, Subject("added", track))
    return found


def _from_thread(number: int, thread: Thread, rows: Sequence[DatasetRow]) -> Track:
    """It has the id that an annotator would give it, so a refresh that finds it adds no second one."""
    first = thread.events[0]
    defect = Defect(
        defect_id=f"DEFECT-{number}",
        title=title_from(first.body or ""),
        description=first.body or "",
        state=State.NEW,
        location=Location.at(first.file_path, first.line_start, first.line_end),
        comment_ids=(number,),
        source="audit",
    )
    return proposed(defect, rows, next((at for at, row in enumerate(rows) if row.round >= thread.round), 0))


def title_from(text: str) -> str:
    short = shorten(text, _TITLE_LENGTH, placeholder="")
    return short or text.strip()[:_TITLE_LENGTH]


class Edit(Record):
    """A labeller's changes to a defect. What is left out stays."""

    title: str | None = None
    description: str | None = None
    taxonomy: str | None = None
    severity: str | None = None
    location: Location | None = None
    at: int = 0  # the place of the round whose line numbers `location` has
    present: tuple[bool, ...] | None = None
    threads: tuple[int, ...] | None = None

    def applied(self, track: Track, rows: Sequence[DatasetRow]) -> Track:
        if not 0 <= self.at < len(rows) or (self.present is not None and len(self.present) != len(rows)):
            raise McrError("the rounds have changed; reload the page")
        # With all rounds there, deriving the states anew also mends an illegal lifecycle.
        if self.present is not None and (list(self.present) != track.presence or len(rows) == rows[-1].round):
            track = _with_presence(track, rows, self.present)
        if self.location:
            track = placed(track, rows, self.location, self.at)
        if self.threads is not None:
            track = _with_threads(track, rows, self.threads)
        track = track.edited(**self.model_dump(include=_TEXTS, exclude_none=True))
        if not (track.first.title + track.first.description).strip():
            raise McrError("a defect needs a title")
        return track


def _with_presence(track: Track, rows: Sequence[DatasetRow], present: Sequence[bool]) -> Track:
    """A round that it newly reaches gets the location followed to there; the others keep theirs."""
    if not any(present):
        raise McrError("a defect is in the code in at least one round; reject it if it never was")
    at = next(at for at, entry in enumerate(track.rounds.values()) if entry)
    moved = placed(track.with_presence(present), rows, track.first.location, at)
    kept = {key: track.rounds[key] or entry for key, entry in moved.rounds.items()}
    return track.replace(rounds=kept).with_presence(present)


def _with_threads(track: Track, rows: Sequence[DatasetRow], wanted: Sequence[int]) -> Track:
    threads = threads_of(rows)
    before = cited(threads, track.evidence)
    if set(wanted) == set(before):
        return track
    dropped = {comment for number in before if number not in wanted for comment in threads[number].ids}
    added = [number for number in threads if number in wanted and number not in before]

    def citing(entry: Defect, row: DatasetRow) -> Defect:
        kept = (comment for comment in entry.comment_ids if comment not in dropped)
        evidence = (*kept, *(number for number in added if threads[number].round <= row.round))
        return entry.replace(comment_ids=evidence, **{} if evidence or entry.source else {"source": "audit"})

    entries = zip(track.rounds.items(), rows, strict=True)
    return track.replace(rounds={key: entry and citing(entry, row) for (key, entry), row in entries})
