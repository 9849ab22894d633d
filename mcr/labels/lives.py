"""A pull request's whole answer key: each defect once, under one id, with the rounds in which it was in the code.

It is worked out from the rows alone, so built, stored and imported datasets all have it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import get_args

from mcr.changes.places import code_at, one_head_back
from mcr.labels.corrections.tracks import AnswerKeyList
from mcr.records.labels import State
from mcr.records.tasks import DatasetRow, Defect, Location

# For each defect, this is where its lines stood at the heads before it was raised.
EarlierPlaces = dict[str, tuple[Location, ...]]


@dataclass(frozen=True, eq=False)
class Life:
    """One entry of the answer key through all the rounds. A round is named by its place among the rows."""

    defect_id: str
    listed_in: AnswerKeyList
    # For each round, this is the entry that a judge is shown. Its lines move, but its id does not.
    entries: tuple[Defect, ...]
    entered: int  # This is the first head that held it.
    raised: int  # This is the first round whose answer key lists it.
    in_code: frozenset[int]
    fixes: tuple[int, ...]
    cited: frozenset[int]  # These are the people's comments on it.
    discussed: frozenset[int]  # The tasks of these rounds hold one of those comments.

    @property
    def first(self) -> Defect:
        return self.entries[self.raised]

    @property
    def could_be_early(self) -> bool:
        """Was it in the code before a person raised it?"""
        return self.entered < self.raised and self.first.source != "pool"

    def is_fixed(self, at: int) -> bool:
        return at >= self.raised and at not in self.in_code


@dataclass(frozen=True)
class WholeKey:
    rows: Sequence[DatasetRow]
    # These take most of the work, so they are noted here, and a later answer key of the same rows can be given them.
    earlier_places: EarlierPlaces = field(default_factory=dict)

    @cached_property
    def lives(self) -> tuple[Life, ...]:
        lives = []
        for name, (kind, listed) in _listings(self.rows).items():
            if name not in self.earlier_places:
                self.earlier_places[name] = _followed_back(listed[min(listed)], self.rows[: min(listed) + 1])
            lives.append(_life(name, kind, listed, self.earlier_places[name], self.rows))
        return tuple(lives)

    @cached_property
    def lives_by_hash(self) -> list[dict[str, list[Life]]]:
        """For each round, what the content hashes in its verdicts stand for. Two defects can read alike."""
        rounds: list[dict[str, list[Life]]] = [{} for _ in self.rows]
        for life in self.lives:
            for named, entry in zip(rounds, life.entries, strict=True):
                named.setdefault(entry.content_hash, []).append(life)
        return rounds

    def code_under(self, life: Life, at: int) -> str:
        """Returns the defect's code in this round, or else in the nearest round that has the defect."""
        at = max((held for held in life.in_code if held <= at), default=life.entered)
        return code_at(life.entries[at].location, self.rows[: at + 1])


_Listings = dict[str, tuple[AnswerKeyList, dict[int, Defect]]]


def _listings(rows: Sequence[DatasetRow]) -> _Listings:
    """Returns, for each defect, the list that holds it and its entry in each round that lists it."""
    found: _Listings = {}
    for at, row in enumerate(rows):
        for kind in get_args(AnswerKeyList):
            for entry in getattr(row.ground_truth, kind):
                name = _known_as(entry, at, found) or entry.defect_id
                while name in found and not _goes_on(entry, at, found[name][1]):
                    name += "+"
                found.setdefault(name, (kind, {}))[1][at] = entry
    return found


def _goes_on(entry: Defect, at: int, listed: Mapping[int, Defect]) -> bool:
    """An imported dataset may give one id to two defects, or number each round's defects afresh."""
    return at not in listed and (entry.state != State.NEW or _text(entry) == _text(listed[max(listed)]))


def _known_as(entry: Defect, at: int, found: _Listings) -> str | None:
    """The id under which a carried-over entry was listed before in the same words. Its own id comes first."""
    if entry.state == State.NEW:
        return None
    same = [name for name, (_, seen) in found.items() if at not in seen and _text(seen[max(seen)]) == _text(entry)]
    return entry.defect_id if entry.defect_id in same else next(iter(same), None)


def _text(entry: Defect) -> tuple[str, str]:
    return entry.title, entry.description


def _life(
    defect_id: str,
    kind: AnswerKeyList,
    listed: Mapping[int, Defect],
    earlier: Sequence[Location],
    rows: Sequence[DatasetRow],
) -> Life:
    raised = min(listed)
    entries = [*(listed[raised].replace(location=place) for place in earlier), listed[raised]]
    entered = raised - len(earlier)
    entries[:0] = entries[:1] * entered
    for at in range(raised + 1, len(rows)):
        entries.append(listed.get(at, entries[-1]))
    in_code = frozenset(at for at in range(entered, len(rows)) if entries[at].state != State.RESOLVED)
    cited = frozenset(comment for entry in listed.values() for comment in entry.comment_ids)
    return Life(
        defect_id=defect_id,
        listed_in=kind,
        entries=tuple(entries),
        entered=entered,
        raised=raised,
        in_code=in_code,
        fixes=tuple(at for at in range(1, len(rows)) if at - 1 in in_code and at not in in_code),
        cited=cited,
        discussed=_discussed(listed[raised], raised, set(map(str, cited)), rows),
    )


def _followed_back(first: Defect, rows: Sequence[DatasetRow]) -> tuple[Location, ...]:
    """Returns the defect's place at each head before the last of these, from the first whose diff showed its lines
    as they are.
    """
    places: tuple[Location, ...] = ()
    location = first.location
    for at in range(len(rows) - 1, 0, -1) if first.state != State.RESOLVED else ():
        location = location and one_head_back(location, rows[at - 1], rows[at])
        if not (location and code_at(location, rows[:at])):
            break
        places = (location, *places)
    return places


def _discussed(first: Defect, raised: int, cited: set[str], rows: Sequence[DatasetRow]) -> frozenset[int]:
    """A comment written after the next push is not in that round's task. Official rows cite no comments."""
    if cited:
        shown = (any(event.github_id in cited for event in row.events_up_to_round) for row in rows)
        return frozenset(at for at, is_shown in enumerate(shown) if is_shown)
    return frozenset(() if first.source else range(raised + (first.state == State.NEW), len(rows)))
