"""Every figure of each run, and of all together, as one record."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import stdev
from typing import Literal

from mcr.evaluation.judges.offline import OFFLINE
from mcr.evaluation.scoring.grades import Grades, TaskInfo
from mcr.evaluation.scoring.lifecycle import Discovery, Tracking, always_resolved, discovery, tracking
from mcr.evaluation.scoring.noise_and_cost import Controls, Cost, Noise, controls, cost, noise
from mcr.evaluation.scoring.overlap import Overlap, overlap
from mcr.evaluation.scoring.provenance import ScoreManifest, caveats, manifest_of
from mcr.evaluation.scoring.ranking import JudgeAgreement, Ranking, Standing, judge_agreement
from mcr.evaluation.scoring.rules import RULES
from mcr.evaluation.scoring.samples import Sample, Share, number
from mcr.evaluation.scoring.slices import Figures, Slices, figures, slices
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.settings import Settings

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


def _run_score(sample: Sample, standing: Standing, own: Sample, variants: dict[str, Sample]) -> RunScore:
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


def compute(grades: Grades, settings: Settings) -> tuple[Scores, Ranking]:
    """The scores, and the first judge's ranking that they came from."""
    rankings = [Ranking(graded_runs, grades.tasks, RULES[settings.rule], settings) for graded_runs in grades.by_judge]
    ranking, dataset = rankings[0], grades.results.dataset
    runs, *others = (_run_scores(each, grades.tasks, settings) for each in rankings)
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
        offline=dataset.manifest.provenance.offline or any(judge.name == OFFLINE for judge in grades.judges),
        caveats=(
            *caveats(dataset.manifest, grades.judges, ranking.tasks, settings),
            *_ranking_caveats(ranking, runs, settings),
        ),
        baselines=_baselines(grades, ranking),
        overlap=overlap(ranking.ranked, free={run.reviewer for run in runs if run.cost.free}),
        other_judges={judge.name: scores for judge, scores in zip(grades.judges[1:], others, strict=True)},
        judge_agreement=[judge_agreement(*pair) for pair in combinations(rankings, 2)],
        manifest=manifest_of(grades, settings),
    ), ranking


def _run_scores(ranking: Ranking, tasks: Sequence[TaskInfo], settings: Settings) -> list[RunScore]:
    graded_runs = [sample.graded for sample in ranking.samples]
    variants = {
        name: {sample.name: sample for sample in Ranking(graded_runs, tasks, rule, settings).samples}
        for name, rule in RULES[settings.rule].variants.items()
    }
    return [
        _run_score(
            sample,
            ranking.standing(sample),
            sample.widened(tasks),
            {name: samples[sample.name] for name, samples in variants.items()},
        )
        for sample in ranking.samples
    ]


def _baselines(grades: Grades, ranking: Ranking) -> Baselines:
    if not ranking.ranked or not (resolved := always_resolved(first := ranking.ranked[0])).of:
        return Baselines()
    for graded in grades.parrots:
        if graded.scored(first.rule) >= {task.task_id for task in ranking.tasks}:
            sample = Sample(graded, ranking.tasks, first.rule, first.settings)
            parrot = _run_score(sample, Standing(), sample, {})
            source = "evidence" if graded is grades.parrots[-1] else "run"
            return Baselines(parrot=parrot, parrot_source=source, always_resolved=resolved)
    return Baselines(always_resolved=resolved)


def _ranking_caveats(ranking: Ranking, runs: Sequence[RunScore], settings: Settings) -> Iterator[str]:
    if (most := max((run.on_own_tasks.scored for run in runs if run.on_own_tasks), default=0)) > len(ranking.tasks):
        yield (
            f"Reviewers are ranked on the {len(ranking.tasks)} tasks that are scored for all of them; one has {most}. "
            "Choose reviewers with --reviewer to rank on more."
        )
    for sample in ranking.samples[len(ranking.ranked) :]:
        yield f"{sample.name} is not ranked: {_why_unranked(sample, ranking)}."
    contributors = {
        target.contributors[0]
        for sample in ranking.ranked[:1]
        for _, outcome in sample.outcomes
        for target in outcome.targets
        if len(set(target.contributors)) == 1
    }
    if not settings.without_own and (favoured := contributors & {run.reviewer for run in runs}):
        yield f"The key holds defects pooled from {', '.join(sorted(favoured))} alone; --without-own leaves them out."


def _why_unranked(sample: Sample, ranking: Ranking) -> str:
    if not sample.tasks:
        return "it has no scored task here"
    if sample.graded.awaits_judge:
        return "this judge has given it no verdict, so its figures are of its empty reviews alone"
    if sample.tasks != ranking.tasks:
        return "it has no scored task in common with the others, so its figures are of its own tasks"
    return "its tasks hold no defect"
