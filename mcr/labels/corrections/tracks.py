"""One defect through all the rounds of its pull request."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Literal, get_args

from mcr.records.base import Sparse
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect

AnswerKeyList = Literal["defects", "disputed", "known_false"]  # These are the lists of an answer key.


class Track(Sparse):
    # The rounds are named by `round_ids`. A round has None where its answer key does not list the defect.
    rounds: dict[str, Defect | None]
    listed_in: AnswerKeyList = "defects"
    visibility_cleared: bool = False  # A labeller took the annotator's visibility away.

    @classmethod
    def of(cls, defect: Defect, rows: Sequence[DatasetRow], present: Iterable[bool]) -> "Track":
        return cls(rounds=dict.fromkeys(round_ids(rows), defect)).with_presence(present)

    @property
    def first(self) -> Defect:
        return next(entry for entry in self.rounds.values() if entry)

    @property
    def evidence(self) -> tuple[int, ...]:
        """Each round cites only the comments written by then."""
        return _distinct(*(entry.comment_ids for entry in self.rounds.values() if entry))

    @property
    def presence(self) -> list[bool]:
        """Whether the problem is in the code, round by round."""
        return [entry is not None and entry.state != State.RESOLVED for entry in self.rounds.values()]

    def with_presence(self, present: Iterable[bool]) -> "Track":
        """Returns the one legal lifecycle of a problem that is in the code in just these rounds."""
        rounds: dict[str, Defect | None] = {}
        defect, previous = self.first, State.NOT_PRESENT
        for (round_id, entry), is_there in zip(self.rounds.items(), present, strict=True):
            defect = entry or defect
            if entry is self.first and previous == State.NOT_PRESENT and defect.state != State.NEW:
                previous = defect.previous_state or previous  # It was raised in a round that the dataset lacks.
            state = _next_state(previous, is_there)
            rounds[round_id] = defect.replace(state=state, previous_state=previous) if state else None
            previous = state or previous
        return self.replace(rounds=rounds)

    def edited(self, **changes: Any) -> "Track":
        """The changes may add fields that Defect does not declare, such as who validated a pooled defect."""
        rounds = {round_id: entry and entry.model_copy(update=changes) for round_id, entry in self.rounds.items()}
        return self.replace(rounds=rounds)

    def with_visibility_of(self, other: "Track") -> "Track":
        """An unknown visibility contradicts nothing, so a known one fills it, unless it was cleared."""
        is_news = other.first.visibility and not (self.first.visibility or self.visibility_cleared)
        return self.edited(visibility=other.first.visibility) if is_news else self

    def fitted(self, rows: Sequence[DatasetRow]) -> "Track | None":
        """Fits the track to the rounds that the pull request has now.

        A further round goes on from the one before it.
        """
        ids = round_ids(rows)
        if ids == list(self.rounds):
            return self
        known, present = dict(zip(self.rounds, self.presence, strict=True)), [False]
        for round_id in ids:
            present.append(known.get(round_id, present[-1]))
        if not any(present):
            return None
        return self.replace(rounds={round_id: self.rounds.get(round_id) for round_id in ids}).with_presence(present[1:])

    def absorbing(self, duplicate: "Track") -> "Track":
        """Returns the track with a duplicate's evidence added, and in the code wherever either of them is."""
        ours, theirs = self.first.contributors, duplicate.first.contributors
        rounds: dict[str, Defect | None] = {}
        evidence: tuple[int, ...] = ()
        for (round_id, own), other in zip(self.rounds.items(), duplicate.rounds.values(), strict=True):
            evidence = _distinct(evidence, *(entry.comment_ids for entry in (own, other) if entry))
            entry = own or (other and self.first.replace(location=other.location))
            rounds[round_id] = entry.replace(comment_ids=evidence) if entry and evidence else entry
        joined = self.replace(rounds=rounds)
        if ours:  # What a person also raised is no reviewer's own.
            joined = joined.edited(contributors=theirs and tuple(sorted({*ours, *theirs})))
        present = [one or other for one, other in zip(self.presence, duplicate.presence, strict=True)]
        return joined.with_presence(present) if any(present) else joined


def _distinct(*comments: Iterable[int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(chain(*comments)))


def _next_state(previous: State, is_there: bool) -> State | None:
    if previous in (State.NOT_PRESENT, State.RESOLVED):
        return (State.NEW if previous == State.NOT_PRESENT else State.REOPENED) if is_there else None
    return State.OPEN if is_there else State.RESOLVED


def round_ids(rows: Sequence[DatasetRow]) -> list[str]:
    """A round's id is its head, where heads tell the rounds apart, because a refresh can renumber rounds."""
    heads = [row.head_sha for row in rows if row.head_sha]
    return heads if len(set(heads)) == len(rows) else [row.task_id for row in rows]


def tracks_of(rows: Sequence[DatasetRow]) -> dict[str, Track]:
    """The tracks are by defect id, in the order in which they first appear."""
    ids = round_ids(rows)
    tracks: dict[str, Track] = {}
    for round_id, row in zip(ids, rows, strict=True):
        for name in get_args(AnswerKeyList):
            for defect in getattr(row.ground_truth, name):
                track = tracks.setdefault(defect.defect_id, Track(rounds=dict.fromkeys(ids), listed_in=name))
                track.rounds[round_id] = track.rounds[round_id] or defect
    return tracks


def with_track(rows: Sequence[DatasetRow], defect_id: str, track: Track | None) -> list[DatasetRow]:
    """Returns the rows with this track in the place of the defect's own, or without the defect.

    Nothing else changes.
    """
    changed = []
    for round_id, row in zip(round_ids(rows), rows, strict=True):
        key = row.ground_truth
        for name in get_args(AnswerKeyList):
            before: tuple[Defect, ...] = getattr(key, name)
            entry = track.rounds[round_id] if track and track.listed_in == name else None
            place = next((place for place, old in enumerate(before) if old.defect_id == defect_id), len(before))
            later = (old for old in before[place:] if old.defect_id != defect_id)
            after = (*before[:place], *([entry] if entry else []), *later)
            if after != before:
                key = key.with_defects(after) if name == "defects" else key.replace(**{name: after})
        if key.control and key.defects:
            key = key.replace(control=False)
        changed.append(row if key is row.ground_truth else row.with_answer_key(key))
    return changed
