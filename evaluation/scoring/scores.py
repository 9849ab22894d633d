"""All the figures of all the runs, as one record."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Literal

from mcr.evaluation.judging.offline import OFFLINE
from mcr.evaluation.scoring.grades import Grades, TaskInfo
from mcr.evaluation.scoring.lifecycle import always_resolved
from mcr.evaluation.scoring.overlap import Overlap, overlap
from mcr.evaluation.scoring.provenance import ScoreManifest, caveats, manifest_of
from mcr.evaluation.scoring.ranking import JudgeAgreement, Ranking, Standing, judge_agreement
from mcr.evaluation.scoring.rules import RULES
from mcr.evaluation.scoring.runs import RunScore, run_score
from mcr.evaluation.scoring.samples import Sample, Share
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.settings import Settings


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
        run_score(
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
            parrot = run_score(sample, Standing(), sample, {})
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
