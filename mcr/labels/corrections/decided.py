"""A pull request's answer key with decisions and pooled defects laid over it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from mcr.labels.corrections.decisions import Decision, merged_into, settled_by_subject
from mcr.labels.corrections.hand_edits import EditedPull
from mcr.labels.corrections.pool import Pooled
from mcr.labels.corrections.tracks import Track, tracks_of, with_track
from mcr.records.tasks import DatasetRow


def decision_marks(defect_id: str, decisions: Iterable[Decision], pool: Iterable[Pooled]) -> tuple[str, ...]:
    """Returns a mark for each thing that the audit and the pool say of a defect."""
    given = (each.fingerprint for each in decisions if defect_id in (each.subject, each.into))
    return *given, *(entry.status for entry in pool if entry.defect_id == defect_id)


@dataclass(frozen=True)
class Decided:
    """Where a defect was both edited by hand and decided on, the later of the two holds."""

    undecided: list[DatasetRow]  # These are the annotator's rows, with the hand edits.
    edits: EditedPull
    decisions: Sequence[Decision]
    pool: Sequence[Pooled]

    @cached_property
    def settled(self) -> dict[str, Decision]:
        return settled_by_subject(each for each in self.decisions if not self.edits.overrules(each))

    @cached_property
    def rows(self) -> list[DatasetRow]:
        rows = self.undecided
        for defect_id, track in self._changes().items() if rows else ():
            before_edit = self.edits.overruled.get(defect_id)
            if before_edit is None or set(decision_marks(defect_id, self.decisions, self.pool)) - set(before_edit):
                rows = with_track(rows, defect_id, track)
        return rows

    def _changes(self) -> dict[str, Track | None]:
        """The new track of each defect that changes; None removes it."""
        rows, pool = self.undecided, {entry.defect_id: entry for entry in self.pool}
        annotated = tracks_of(rows)
        accepted = (name for name, entry in pool.items() if entry.status == "accepted")
        changes = {name: pool[name].track.fitted(rows) for name in accepted if name not in self.edits.tracks}
        duplicates = {}
        for subject, decision in self.settled.items():
            track = decision.track and decision.track.fitted(rows)
            if track and subject in pool:  # More reviewers may have reported it since.
                track = track.edited(contributors=pool[subject].track.first.contributors)
            if track and subject in annotated:
                track = track.with_visibility_of(annotated[subject])
            is_known_false = subject in annotated and annotated[subject].listed_in == "known_false"
            if decision.outcome == "merge":
                duplicates[subject] = track
            elif decision.outcome == "accept" and track:
                changes[subject] = track
            elif decision.outcome == "reject" and not is_known_false:
                changes[subject] = None
        for subject, track in duplicates.items():
            tracks, target = annotated | changes, merged_into(subject, self.settled)
            if target in tracks and target != subject:
                kept, duplicate = tracks[target], track or tracks.get(subject)
                changes |= {target: kept.absorbing(duplicate) if kept and duplicate else kept, subject: None}
        return changes
