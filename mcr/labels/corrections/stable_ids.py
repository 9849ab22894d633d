"""Keeping a defect's id when another annotator words and numbers the defects differently.

Corrections are filed by id. An id names the comment that raised the defect, but one comment can raise several
defects in any order, and several comments can raise one.
"""

from collections.abc import Mapping
from itertools import count, product
from typing import get_args

from mcr.labels.corrections.tracks import AnswerKeyList, Track, tracks_of
from mcr.labels.similarity import likeness
from mcr.records.tasks import DatasetRow

_LEAST_LIKENESS_UNDER_ANOTHER_COMMENT = 0.2
_WORTH_OF_THE_SAME_ID = 0.05  # It decides only between defects whose words are about equally alike.


def with_known_ids(rows: list[DatasetRow], known: Mapping[str, Track]) -> list[DatasetRow]:
    """Each defect gets the id of the known defect that it is, and no other defect gets that id."""
    if not known:
        return rows
    found = tracks_of(rows)
    fits = {(name, old): fit for name, old in product(found, known) if (fit := _fit(found[name], known[old]))}
    ids: dict[str, str] = {}
    for name, old in sorted(fits, key=fits.__getitem__, reverse=True):
        if name not in ids and old not in ids.values():
            ids[name] = old
    ids |= {name: name for name in found if name not in ids and name not in known}
    for name in [name for name in found if name not in ids]:
        stem = f"DEFECT-{found[name].evidence[0]}" if found[name].evidence else name
        numbered = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        ids[name] = next(each for each in numbered if each not in known and each not in ids.values())
    return rows if all(name == old for name, old in ids.items()) else [_renamed(row, ids) for row in rows]


def _fit(new: Track, old: Track) -> tuple[bool, float] | None:
    """How surely two defects are one, or None where they cannot be."""
    same_id = new.first.defect_id == old.first.defect_id
    if not (new.evidence and old.evidence):
        return (True, 2) if same_id else None
    alike = likeness(*(f"{track.first.title} {track.first.description}" for track in (new, old)))
    is_regrouped = new.evidence[0] in old.evidence or (
        old.evidence[0] in new.evidence and alike >= _LEAST_LIKENESS_UNDER_ANOTHER_COMMENT
    )
    if not (same_id or is_regrouped or new.evidence[0] == old.evidence[0]):
        return None
    return same_id or new.evidence[0] == old.evidence[0], alike + same_id * _WORTH_OF_THE_SAME_ID


def _renamed(row: DatasetRow, ids: Mapping[str, str]) -> DatasetRow:
    lists = {
        name: tuple(entry.replace(defect_id=ids[entry.defect_id]) for entry in entries)
        for name in get_args(AnswerKeyList)
        if (entries := getattr(row.ground_truth, name))
    }
    return row.with_answer_key(row.ground_truth.replace(**lists))
