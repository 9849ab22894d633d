"""All that a labeller can decide about one pull request's answer keys."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Literal

from mcr.labels.corrections.decisions import ADDED, Decision
from mcr.labels.corrections.edits import proposed
from mcr.labels.corrections.pool import Pooled
from mcr.labels.corrections.tracks import Track, tracks_of
from mcr.labels.threads import cited, may_raise_a_defect, threads_by_id
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect, Event, Location

Origin = Literal["defects", "disputed", "known_false", "thread", "pooled", "queued", "added"]
_TITLE_LENGTH = 100


@dataclass(frozen=True)
class Subject:
    origin: Origin
    track: Track  # Accepting the subject puts this track in the answer key.
    note: str = ""


def subjects_of(
    rows: Sequence[DatasetRow], pool: Iterable[Pooled], decisions: Iterable[Decision]
) -> dict[str, Subject]:
    """`rows` are uncorrected. A reviewer's thread that became no defect is a subject too: it may have been missed."""
    found = {
        name: Subject(track.listed_in, track.replace(listed_in="defects")) for name, track in tracks_of(rows).items()
    }
    threads = threads_by_id(rows) if any(row.ground_truth.discussion for row in rows) else {}
    used = cited(threads, (comment for subject in found.values() for comment in subject.track.evidence))
    for number, thread in threads.items():
        if may_raise_a_defect(thread) and number not in used:
            found.setdefault(f"DEFECT-{number}", Subject("thread", _from_comment(number, thread[0], rows)))
    for entry in pool:
        if entry.status in ("accepted", "queued") and (track := entry.track.fitted(rows)):
            track = found[entry.defect_id].track if entry.defect_id in found else track  # It was edited by hand.
            found[entry.defect_id] = Subject("queued" if entry.status == "queued" else "pooled", track, entry.reason)
    for decision in decisions:
        is_gone = decision.outcome == "reject" and not decision.subject.startswith(ADDED)
        if decision.track and not is_gone and (track := decision.track.fitted(rows)):
            found.setdefault(decision.subject, Subject("added", track))
    return found


def _from_comment(number: int, first: Event, rows: Sequence[DatasetRow]) -> Track:
    """It has the id that an annotator would give it, so a refresh that finds it adds no second one."""
    defect = Defect(
        defect_id=f"DEFECT-{number}",
        title=title_from(first.body or ""),
        description=first.body or "",
        state=State.NEW,
        location=Location.at(first.file_path, first.line_start, first.line_end),
        comment_ids=(number,),
        source="audit",
    )
    return proposed(defect, rows, next((at for at, row in enumerate(rows) if row.round >= first.round_id), 0))


def title_from(text: str) -> str:
    short = shorten(text, _TITLE_LENGTH, placeholder="")
    return short or text.strip()[:_TITLE_LENGTH]
