"""What reviewers find together and alone.

A defect counts once, in the round where it is new: later on, the comments in the prompt give it away.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations

from mcr.evaluation.scoring.samples import Sample
from mcr.records.base import Record


class Finds(Record):
    reviewer: str
    found: int
    alone: int
    beyond_free: int  # of those found, the ones that no free reviewer found


class PairFinds(Record):
    reviewers: tuple[str, str]
    both: int
    either: int


class Overlap(Record):
    defects: int
    by_any: int
    by_all: int
    for_free: int | None  # by the reviewers with no model cost; None if there is none
    reviewers: tuple[Finds, ...]
    pairs: tuple[PairFinds, ...]  # the best team of two first


def contenders(samples: Sequence[Sample]) -> list[Sample]:
    """Without a baseline that reads the key, which would leave nothing for anyone to find alone."""
    return [sample for sample in samples if not sample.graded.run.reads_key]


def _new_defects(sample: Sample, *, found_only: bool) -> set[tuple[str, str]]:
    """By the first repeat, so that a run gains nothing from having more."""
    firsts = ((task.task_id, sample.graded.outcomes[task.task_id][0]) for task in sample.tasks)
    return {
        (task_id, target.defect_id)
        for task_id, outcome in firsts
        for place, target in enumerate(outcome.targets)
        if target.is_new and (not found_only or place in sample.rule.found(outcome))
    }


def overlap(ranked: Sequence[Sample], free: Collection[str]) -> Overlap | None:
    found = {sample.name: _new_defects(sample, found_only=True) for sample in contenders(ranked)}
    if len(found) < 2:
        return None
    finders = Counter(defect for defects in found.values() for defect in defects)
    for_free = {defect for name in found if name in free for defect in found[name]}
    keys = ranked if ranked[0].settings.without_own else ranked[:1]  # otherwise all face the same key
    pairs = [
        PairFinds(reviewers=(a, b), both=len(found[a] & found[b]), either=len(found[a] | found[b]))
        for a, b in combinations(found, 2)
    ]
    return Overlap(
        defects=len({defect for sample in keys for defect in _new_defects(sample, found_only=False)}),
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
