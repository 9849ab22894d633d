"""What reviewers find together and alone.

A defect counts once. Over whole pull requests it must be caught. Round by round it must be found in the round where
it is new: later on, the comments in the prompt give it away.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations

from mcr.evaluation.oracles.human.grades import Grades
from mcr.evaluation.oracles.human.rules import DEFECTS
from mcr.evaluation.scoring.measures import Counted
from mcr.evaluation.scoring.samples import Sample
from mcr.records.base import Record
from mcr.records.labels import State


class Finds(Record):
    reviewer: str
    found: int
    alone: int
    beyond_free: int  # It found this many defects that no free reviewer found.


class PairFinds(Record):
    reviewers: tuple[str, str]
    both: int
    either: int


class Overlap(Record):
    defects: int
    by_any: int
    by_all: int
    for_free: int | None  # The reviewers with no model cost found this many. It is None if there is no such reviewer.
    reviewers: tuple[Finds, ...]
    pairs: tuple[PairFinds, ...]  # The best team of two comes first.


def contenders(samples: Sequence[Sample], grades: Grades) -> list[Sample]:
    """Leaves out a baseline that reads the answer key, since it would leave nothing for anyone to find alone."""
    readers = {graded.run.name for graded in grades.runs if graded.run.reads_key}
    return [sample for sample in samples if sample.name not in readers]


def _new_defects(sample: Sample, counted: Counted) -> set[tuple[str, str]]:
    """Only the first repeat counts, so that a run gains nothing from having more."""
    return {
        (task.task_id, row.id)
        for task in sample.tasks
        for row in sample.run.scored[task.task_id][0].rows
        if (sample.table.by_pull or row.state == State.NEW) and counted(row)
    }


def overlap(ranked: Sequence[Sample], grades: Grades, free: Collection[str]) -> Overlap | None:
    found = {sample.name: _new_defects(sample, sample.table.found) for sample in contenders(ranked, grades)}
    if len(found) < 2:
        return None
    finders = Counter(defect for defects in found.values() for defect in defects)
    for_free = {defect for name in found if name in free for defect in found[name]}
    faced = ranked if grades.settings.without_own else ranked[:1]  # Otherwise all face the same answer key.
    pairs = [
        PairFinds(reviewers=(a, b), both=len(found[a] & found[b]), either=len(found[a] | found[b]))
        for a, b in combinations(found, 2)
    ]
    return Overlap(
        defects=len({defect for sample in faced for defect in _new_defects(sample, DEFECTS)}),
        by_any=len(finders),
        by_all=list(finders.values()).count(len(found)),
        for_free=len(for_free) if any(name in free for name in found) else None,
        reviewers=tuple(
            Finds(
                reviewer=name,
                found=len(defects),
                alone=sum(finders[defect] == 1 for defect in defects),
                beyond_free=len(defects - for_free),
            )
            for name, defects in found.items()
        ),
        pairs=tuple(sorted(pairs, key=lambda pair: -pair.either)),
    )
