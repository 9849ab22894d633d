"""Every figure of each run, and of all together, as one record."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import stdev
from typing import Literal

from mcr.evaluation.oracles.human.grades import GradedRun, Grades
from mcr.evaluation.oracles.human.judge_agreement import JudgeAgreement, judge_agreement
from mcr.evaluation.oracles.human.lifecycle import ALWAYS_RESOLVED, Discovery, Tracking, discovery, tracking
from mcr.evaluation.oracles.human.noise_and_cost import Controls, Cost, Noise, controls, cost, noise
from mcr.evaluation.oracles.human.overlap import Overlap, overlap
from mcr.evaluation.oracles.human.provenance import ScoreManifest, manifest_of
from mcr.evaluation.oracles.human.rules import RULES
from mcr.evaluation.oracles.human.slices import Figures, Slices, figures, slices
from mcr.evaluation.scoring.leaderboard import on_size
from mcr.evaluation.scoring.ranking import Ranking, Standing
from mcr.evaluation.scoring.samples import Sample, Share
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record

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


def _run_score(
    graded: GradedRun,
    sample: Sample,
    standing: Standing,
    own: Sample,
    variants: dict[str, Sample],
    settings: ScoringSettings,
) -> RunScore:
    unscored = Counter(sample.run.unscored.values())
    return RunScore(
        reviewer=sample.name,
        judge=sample.run.judge,
        **sample.figures(),
        **dict(standing),
        tasks=len(sample.run.scored) + unscored.total(),
        unscored=unscored.total(),
        failed=graded.failures.total(),
        unscored_reasons=_commonest(unscored),
        failed_reasons=_commonest(graded.failures),
        notes=dict(Counter(note for notes in graded.notes.values() for note in sorted(notes)).most_common(MOST_NOTES)),
        on_own_tasks=None if len(own.tasks) == len(sample.tasks) else figures(own),
        variants={name: figures(variant) for name, variant in variants.items()},
        repeats=_repeats(sample) if sample.run.repeats > 1 else None,
        discovery=discovery(sample),
        tracking=tracking(sample),
        noise=noise(sample),
        controls=controls(sample),
        cost=cost(sample, settings.prs_per_day),
        slices=slices(sample, RULES[settings.rule]),
    )


def _commonest(reasons: Counter[str]) -> dict[str, int]:
    """A server's messages can differ for each task."""
    shown = dict(reasons.most_common(MOST_REASONS))
    rest = reasons.total() - sum(shown.values())
    return shown | {"for other reasons": rest} if rest else shown


def _repeats(sample: Sample) -> Repeats:
    each = sample.by_repeat(sample.table.measures["f_beta"])
    defined = [value for value in each if value is not None]
    return Repeats(f_beta=each, deviation=stdev(defined) if len(defined) > 1 else None)


class Baselines(Record):
    """What can be scored without reading the code, on the ranked tasks. They need defects that are carried over."""

    parrot: RunScore | None = None
    parrot_source: Literal["run", "evidence"] | None = None
    always_resolved: Share | None = None


class Scores(Record):
    format_version: FormatVersion = FORMAT_VERSION
    runs: tuple[RunScore, ...]  # under the first judge, best first
    dataset: str
    dataset_hash: str
    judge: str | None
    rule: str
    beta: float
    prs_per_day: float
    ranked_tasks: int
    ranked_prs: int
    offline: bool  # the annotator or a judge was no model
    caveats: tuple[str, ...]
    baselines: Baselines
    overlap: Overlap | None
    other_judges: dict[str, tuple[RunScore, ...]]
    judge_agreement: tuple[JudgeAgreement, ...]
    manifest: ScoreManifest

    @property
    def measure(self) -> str:
        """The name of the figure that ranks."""
        return f"F{self.beta:g}"

    @property
    def heading(self) -> str:
        judged = f"judged by {self.judge}" if self.judge else "with no judge"
        size = f"{self.ranked_tasks} tasks of {self.ranked_prs} pull requests"
        return f"Scores on {self.dataset} ({self.dataset_hash[:8]}), {size}, {judged}, by the {self.rule} rule."

    @property
    def work_missing(self) -> bool:
        return any(run.unscored for runs in (self.runs, *self.other_judges.values()) for run in runs)


def compute(grades: Grades) -> tuple[Scores, Ranking]:
    """The scores, and the first judge's ranking that they came from."""
    rankings = [Ranking(grades.table(graded_runs)) for graded_runs in grades.by_judge]
    ranking, dataset, settings = rankings[0], grades.results.dataset, grades.settings
    runs, *others = (_run_scores(*each, grades) for each in zip(rankings, grades.by_judge, strict=True))
    return Scores(
        runs=runs,
        dataset=dataset.label,
        dataset_hash=dataset.manifest.hash,
        judge=runs[0].judge,
        rule=settings.rule,
        beta=settings.beta,
        prs_per_day=settings.prs_per_day,
        ranked_tasks=len(ranking.tasks),
        ranked_prs=len({task.pr for task in ranking.tasks}),
        offline=ranking.table.offline,
        caveats=(
            *ranking.table.caveats,
            *on_size(ranking.table, ranking.tasks),
            *ranking.caveats(),
            *_on_pooling(grades),
        ),
        baselines=_baselines(grades, ranking),
        overlap=overlap(ranking.ranked, grades, free={run.reviewer for run in runs if run.cost.free}),
        other_judges={judge.name: scores for judge, scores in zip(grades.judges[1:], others, strict=True)},
        judge_agreement=[judge_agreement(*pair) for pair in combinations(rankings, 2)],
        manifest=manifest_of(dataset, [graded.run for graded in grades.runs], grades.judges, settings),
    ), ranking


def _run_scores(ranking: Ranking, graded_runs: Sequence[GradedRun], grades: Grades) -> list[RunScore]:
    graded = {one.run.name: one for one in graded_runs}
    variants = {
        name: {sample.name: sample for sample in Ranking(grades.table(graded_runs, rule)).samples}
        for name, rule in RULES[grades.settings.rule].variants.items()
    }
    return [
        _run_score(
            graded[sample.name],
            sample,
            ranking.standing(sample.name),
            ranking.own[sample.name],
            {name: samples[sample.name] for name, samples in variants.items()},
            grades.settings,
        )
        for sample in ranking.samples
    ]


def _baselines(grades: Grades, ranking: Ranking) -> Baselines:
    if not ranking.ranked or not (resolved := ranking.ranked[0].share(ALWAYS_RESOLVED)).of:
        return Baselines()
    ranked = {task.task_id for task in ranking.tasks}
    for graded in grades.parrots:
        if (outcomes := graded.outcomes(RULES[grades.settings.rule])).scored.keys() >= ranked:
            sample = Sample(grades.table([graded]), outcomes).on(ranked)
            parrot = _run_score(graded, sample, Standing(), sample, {}, grades.settings)
            source = "evidence" if graded is grades.parrots[-1] else "run"
            return Baselines(parrot=parrot, parrot_source=source, always_resolved=resolved)
    return Baselines(always_resolved=resolved)


def _on_pooling(grades: Grades) -> Iterator[str]:
    favoured = grades.sole_contributors & {graded.run.name for graded in grades.runs}
    if favoured and not grades.settings.without_own:
        yield f"The key holds defects pooled from {', '.join(sorted(favoured))} alone; --without-own leaves them out."
