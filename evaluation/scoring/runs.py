"""Every figure of one run."""

from collections import Counter
from statistics import stdev

from mcr.evaluation.scoring.lifecycle import Discovery, Tracking, discovery, tracking
from mcr.evaluation.scoring.noise_and_cost import Controls, Cost, Noise, controls, cost, noise
from mcr.evaluation.scoring.ranking import Standing
from mcr.evaluation.scoring.samples import Sample, number
from mcr.evaluation.scoring.slices import Figures, Slices, figures, slices
from mcr.records.base import Record

MOST_REASONS = 5
MOST_NOTES = 20


class Repeats(Record):
    f_beta: tuple[float | None, ...]  # of each repeat
    deviation: float | None


class _Named(Record):
    reviewer: str
    judge: str | None


class RunScore(Standing, Figures, _Named):
    tasks: int  # all that it was asked to review
    unscored: int
    failed: int
    unscored_reasons: dict[str, int]
    failed_reasons: dict[str, int]
    notes: dict[str, int]  # each with its number of tasks
    on_own_tasks: Figures | None  # where it has more scored tasks than it is ranked on
    variants: dict[str, Figures]  # the rule's other figures
    repeats: Repeats | None
    discovery: Discovery
    tracking: Tracking
    noise: Noise
    controls: Controls | None
    cost: Cost
    slices: Slices


def run_score(sample: Sample, standing: Standing, own: Sample, variants: dict[str, Sample]) -> RunScore:
    graded = sample.graded
    unscored = Counter(graded.unscored(sample.rule).values())
    return RunScore(
        reviewer=sample.name,
        judge=graded.judge and graded.judge.name,
        **dict(figures(sample)),
        **dict(standing),
        tasks=len(graded.outcomes) + len(graded.missing),
        unscored=unscored.total(),
        failed=graded.failures.total(),
        unscored_reasons=_commonest(unscored),
        failed_reasons=_commonest(graded.failures),
        notes=dict(Counter(note for notes in graded.notes.values() for note in sorted(notes)).most_common(MOST_NOTES)),
        on_own_tasks=None if own is sample else figures(own),
        variants={name: figures(variant) for name, variant in variants.items()},
        repeats=_repeats(sample) if sample.repeats > 1 else None,
        discovery=discovery(sample),
        tracking=tracking(sample),
        noise=noise(sample),
        controls=controls(sample),
        cost=cost(sample),
        slices=slices(sample),
    )


def _commonest(reasons: Counter[str]) -> dict[str, int]:
    """A server's messages can differ for each task."""
    shown = dict(reasons.most_common(MOST_REASONS))
    rest = reasons.total() - sum(shown.values())
    return shown | {"for other reasons": rest} if rest else shown


def _repeats(sample: Sample) -> Repeats:
    each = [number(value) for value in sample.rates.by_repeat()[:, -1]]
    defined = [value for value in each if value is not None]
    return Repeats(f_beta=each, deviation=stdev(defined) if len(defined) > 1 else None)
