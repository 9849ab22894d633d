"""Figures for a part of the tasks or of the defects."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from mcr.evaluation.scoring.grades import TaskInfo
from mcr.evaluation.scoring.intervals import Interval
from mcr.evaluation.scoring.outcomes import Outcome
from mcr.evaluation.scoring.samples import Count, Sample, Share, ratio
from mcr.records.base import Record
from mcr.records.labels import Category, Severity, State

_LABEL_ORDER = [label.lower() for label in (*State, *Category, "Low", "Medium", "High", *Severity)]


class Figures(Record):
    precision: float | None
    recall: float | None
    f1: float | None
    f_beta: float | None
    intervals: dict[str, Interval | None]
    tp: Count
    fp: Count
    fn: Count
    state_accuracy: float | None  # over matched defects, new ones included, as MCR-Bench has it
    scored: int  # the tasks that these figures cover


class Slices(Record):
    """A false alarm has no severity, category or true state, so those slices give recall alone."""

    language: dict[str, Figures]
    round: dict[str, Figures]
    severity: dict[str, Share]
    category: dict[str, Share]
    state: dict[str, Share]


def figures(sample: Sample, chosen: Sequence[int] | None = None) -> Figures:
    """`chosen` are places in the sample's tasks."""
    estimate = sample.estimate if chosen is None else sample.rates.estimate(sample.settings.seed, chosen)
    places = range(len(sample.tasks)) if chosen is None else chosen
    tp, fp, fn, _ = sample.rates.tallies[list(places)].mean(1).sum(0).tolist()
    outcomes = [outcome for place in places for outcome in sample.graded.outcomes[sample.tasks[place].task_id]]
    return Figures(
        **estimate.values(),
        intervals=estimate.intervals(),
        tp=tp,
        fp=fp,
        fn=fn,
        state_accuracy=ratio(sum(one.right_states for one in outcomes), sum(len(one.pairs) for one in outcomes)),
        scored=len(places),
    )


def in_order(labels: Iterable[str]) -> list[str]:
    """Rounds by number, known labels in their own order, and the rest by name."""

    def position(label: str) -> tuple[int, str]:
        known = _LABEL_ORDER.index(label.lower()) if label.lower() in _LABEL_ORDER else len(_LABEL_ORDER)
        return int(label) if label.isdecimal() else known, label

    return sorted(set(labels), key=position)


def slices(sample: Sample) -> Slices:
    def parts(_: TaskInfo, outcome: Outcome) -> Iterator[tuple[tuple[str, str], int, int]]:
        found = sample.rule.found(outcome)
        for place, target in enumerate(outcome.targets):
            for key in ("severity", target.severity), ("category", target.category), ("state", target.state):
                yield key, place in found, 1

    recalls = sample.shares(parts)

    def by_label(kind: str) -> dict[str, Share]:
        return {label: recalls[kind, label] for label in in_order(label for of, label in recalls if of == kind)}

    return Slices(
        language=_by_task(sample, lambda task: task.language),
        round=_by_task(sample, lambda task: str(task.round)),
        severity=by_label("severity"),
        category=by_label("category"),
        state=by_label("state"),
    )


def _by_task(sample: Sample, label_of: Callable[[TaskInfo], str]) -> dict[str, Figures]:
    places = defaultdict(list)
    for place, task in enumerate(sample.tasks):
        places[label_of(task)].append(place)
    return {label: figures(sample, places[label]) for label in in_order(places)}
