"""Discovery of new defects, apart from the tracking of those carried over. Both match one to one under every rule."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from mcr.evaluation.scoring.grades import TaskInfo
from mcr.evaluation.scoring.outcomes import Outcome
from mcr.evaluation.scoring.samples import Count, Sample, Share
from mcr.records.base import Record
from mcr.records.labels import State

MISSED = "missed"


class Discovery(Record):
    precision: Share  # of the findings that are not about a carried-over defect
    recall: Share
    f1: Share


class Tracking(Record):
    recall: Share
    state_accuracy: Share  # of those that were found
    tracked: Share  # found and in the right state, of all that were carried over
    confusion: dict[str, dict[str, Count]]  # true state: the answer, or "missed": count. New defects are in it too.


def discovery(sample: Sample) -> Discovery:
    def parts(_: TaskInfo, outcome: Outcome) -> Iterator[tuple[str, int, int]]:
        new = sum(target.is_new for target in outcome.targets)
        hits = sum(outcome.targets[place].is_new for place in outcome.pairs)
        claims = hits + len(outcome.kinds) - outcome.count("hit", "disputed")
        yield from [("precision", hits, claims), ("recall", hits, new), ("f1", 2 * hits, claims + new)]

    shares = sample.shares(parts)
    return Discovery(precision=shares["precision"], recall=shares["recall"], f1=shares["f1"])


def tracking(sample: Sample) -> Tracking:
    def parts(_: TaskInfo, outcome: Outcome) -> Iterator[tuple[str, int, int]]:
        for place, target in enumerate(outcome.targets):
            if not target.is_new:
                found, right = place in outcome.pairs, outcome.answers.get(place) == target.state
                yield from [("recall", found, 1), ("state", right, found), ("tracked", right, 1)]

    shares = sample.shares(parts)
    return Tracking(
        recall=shares["recall"], state_accuracy=shares["state"], tracked=shares["tracked"], confusion=_confusion(sample)
    )


def _confusion(sample: Sample) -> dict[str, dict[str, float]]:
    counts: dict[State, Counter[str]] = defaultdict(Counter)
    for _, outcome in sample.outcomes:
        for place, target in enumerate(outcome.targets):
            counts[target.state][outcome.answers.get(place, MISSED)] += 1
    return {
        truth: {answer: counts[truth][answer] / sample.repeats for answer in (*State, MISSED) if counts[truth][answer]}
        for truth in State
        if truth in counts
    }


def always_resolved(sample: Sample) -> Share:
    """The state accuracy on carried-over defects of a reviewer that always answers Resolved."""
    return sample.shares(
        lambda _, outcome: (("", target.state == State.RESOLVED, 1) for target in outcome.targets if not target.is_new)
    )[""]
