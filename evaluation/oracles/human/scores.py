"""Every figure of each run, and of all together, as one record."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import stdev
from typing import Literal, NamedTuple

from mcr.datasets.coverage import Coverage
from mcr.evaluation.oracles.human.filtering import AtThreshold, by_confidence, by_rule, rules_table, thresholds_table
from mcr.evaluation.oracles.human.grades import WHOLE_PR, GradedRun, Grades
from mcr.evaluation.oracles.human.judge_agreement import JudgeAgreement, judge_agreement
from mcr.evaluation.oracles.human.lifecycle import ALWAYS_RESOLVED, Discovery, Tracking, discovery, tracking
from mcr.evaluation.oracles.human.noise import HITS, Controls, Noise, controls, noise
from mcr.evaluation.oracles.human.overlap import Overlap, overlap
from mcr.evaluation.oracles.human.provenance import ScoreManifest, manifest_of
from mcr.evaluation.oracles.human.rules import RULES
from mcr.evaluation.oracles.human.slices import Figures, Slices, figures, slices
from mcr.evaluation.oracles.human.trend import TrendPoint, trend
from mcr.evaluation.oracles.human.whole_pr import WholePr
from mcr.evaluation.runs.snapshots import moved_notices
from mcr.evaluation.scoring.costs import Cost, cost
from mcr.evaluation.scoring.cut_off import CutOff
from mcr.evaluation.scoring.leaderboard import on_size
from mcr.evaluation.scoring.opening import opening
from mcr.evaluation.scoring.outcome_table import OutcomeTable
from mcr.evaluation.scoring.ranking import Ranking, Standing, kendall_tau
from mcr.evaluation.scoring.samples import Sample, Share
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.evaluation.scoring.tables import FigureTable
from mcr.labels.checks.stage import leak_notice
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record

MOST_REASONS = 5
MOST_NOTES = 20


class Repeats(Record):
    f_beta: tuple[float | None, ...]  # There is one for each repeat.
    deviation: float | None


class _Named(Record):
    reviewer: str
    history: str
    served_by: str | None  # This is the exact model that answered.
    unsandboxed: bool
    judge: str | None


class RunScore(Standing, Figures, _Named):
    """Its own figures are counted round by round."""

    whole_pr: WholePr | None
    ranked_on: float | None = None  # This figure decides its rank.
    tasks: int  # This counts all the tasks that it was asked to review.
    unscored: int
    failed: int
    unscored_reasons: dict[str, int]
    failed_reasons: dict[str, int]
    notes: dict[str, int]  # Each note has its number of tasks.
    on_own_tasks: Figures | None  # This is given where it has more scored tasks than it is ranked on.
    variants: dict[str, Figures]  # These are the rule's other figures.
    repeats: Repeats | None
    discovery: Discovery
    tracking: Tracking
    noise: Noise
    controls: Controls | None
    cost: Cost
    slices: Slices
    # These two are counted as the figure that ranks is.
    by_rule: dict[str, Share] = {}  # This is the precision of each rule that its findings name.
    by_confidence: tuple[AtThreshold, ...] = ()


def _run_score(
    graded: GradedRun,
    sample: Sample,
    standing: Standing,
    whole: Sample | None,
    own: Sample,
    variants: dict[str, Sample],
    settings: ScoringSettings,
) -> RunScore:
    unscored = Counter(sample.run.unscored.values())
    return RunScore(
        reviewer=sample.name,
        history=sample.run.history,
        served_by=graded.run.served_by,
        unsandboxed=sample.run.unsandboxed,
        judge=sample.run.judge,
        whole_pr=WholePr.of(whole) if whole else None,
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
        cost=cost(sample, settings.prs_per_day, HITS),
        slices=slices(sample, RULES[settings.round_rule]),
    )


def _commonest(reasons: Counter[str]) -> dict[str, int]:
    """Keeps only the commonest reasons, because a server's messages can differ for each task."""
    shown = dict(reasons.most_common(MOST_REASONS))
    rest = reasons.total() - sum(shown.values())
    return shown | {"for other reasons": rest} if rest else shown


def _repeats(sample: Sample) -> Repeats:
    each = sample.by_repeat(sample.table.measures["f_beta"])
    defined = [value for value in each if value is not None]
    return Repeats(f_beta=each, deviation=stdev(defined) if len(defined) > 1 else None)


class Baselines(Record):
    """What can be scored without reading the code, on the ranked tasks. Most need defects that are carried over."""

    parrot: RunScore | None = None
    parrot_source: Literal["run", "evidence"] | None = None
    always_resolved: Share | None = None
    parrot_whole_pr: WholePr | None = None  # It needs neither a run nor evidence, since the parrot raises nothing.


class Scores(Record):
    format_version: FormatVersion = FORMAT_VERSION
    opening: str
    runs: tuple[RunScore, ...]  # These are under the first judge, and the best comes first.
    dataset: str
    dataset_hash: str
    covers: Coverage
    judge: str | None
    rule: str  # The round-by-round figures follow this rule.
    ranked_by: str  # This is "whole-pr", or a rule.
    beta: float
    prs_per_day: float
    ranked_tasks: int
    ranked_prs: int
    leaking: int  # This many tasks are left out because they give away their answer.
    offline: bool  # The annotator or a judge was not a model.
    caveats: tuple[str, ...]
    cut_off: CutOff | None
    baselines: Baselines
    overlap: Overlap | None
    other_judges: dict[str, tuple[RunScore, ...]]
    judge_agreement: tuple[JudgeAgreement, ...]
    trend: tuple[TrendPoint, ...]  # There is a point for each version of the dataset, ending with this one.
    manifest: ScoreManifest

    @property
    def measure(self) -> str:
        """The name of the figure that ranks."""
        return f"F{self.beta:g}"

    @property
    def heading(self) -> str:
        judged = f"judged by {self.judge}" if self.judge else "with no judge"
        size = f"{self.ranked_tasks} tasks of {self.ranked_prs} pull requests"
        ranked = "over whole pull requests" if self.ranked_by == WHOLE_PR else f"by the {self.ranked_by} rule"
        dataset = f"{self.dataset} ({self.dataset_hash[:8]})"
        return f"Scores on {dataset}, {size}, {judged}, ranked {ranked}. {self.covers.sentence}"

    def filtering_tables(self) -> list[FigureTable]:
        by_pull = self.ranked_by == WHOLE_PR
        return [
            rules_table({run.reviewer: run.by_rule for run in self.runs}, by_pull=by_pull),
            thresholds_table({run.reviewer: run.by_confidence for run in self.runs}, self.measure, by_pull=by_pull),
        ]

    @property
    def work_missing(self) -> bool:
        runs = [run for runs in (self.runs, *self.other_judges.values()) for run in runs]
        unscored_pulls = any(run.whole_pr and run.whole_pr.unscored_prs for run in runs)
        return any(run.unscored for run in runs) or (unscored_pulls and self.ranked_by == WHOLE_PR)


def _as_pooled(table: OutcomeTable) -> OutcomeTable:
    """The table's F-score is shown beside that of a rule, so it needs a name of its own."""
    headline = replace(table.headline, label=f"Pooled {table.headline.label}")
    return replace(table, measures={**table.measures, "f_beta": headline})


class Rankings(NamedTuple):
    """The rankings of one judge's runs."""

    by_round: Ranking
    whole: Ranking | None
    deciding: Ranking

    @classmethod
    def of(cls, grades: Grades, runs: Sequence[GradedRun]) -> "Rankings":
        whole = Ranking(table) if (table := grades.whole_table(runs)) else None
        # A run with no rank must not narrow the tasks on which the others' figures are given.
        by_round = Ranking(grades.table(runs), whole.unfinished if whole and grades.settings.rule == WHOLE_PR else None)
        deciding = (
            by_round if grades.settings.rule != WHOLE_PR else whole or Ranking(_as_pooled(grades.ranked_table(runs)))
        )
        places = {sample.name: place for place, sample in enumerate(deciding.samples)}
        by_round.samples.sort(key=lambda sample: places[sample.name])
        return cls(by_round, whole, deciding)


def compute(grades: Grades) -> tuple[Scores, Rankings]:
    """The scores, and the first judge's rankings."""
    rankings = [Rankings.of(grades, graded_runs) for graded_runs in grades.by_judge]
    (ranking, whole, deciding), dataset, settings = rankings[0], grades.results.dataset, grades.settings
    runs, *others = (_run_scores(*each, grades) for each in zip(rankings, grades.by_judge, strict=True))
    leaking = len(dataset.left_out(settings.selection))
    return Scores(
        opening=opening(deciding),
        runs=runs,
        dataset=dataset.label,
        dataset_hash=dataset.manifest.hash,
        covers=deciding.coverage,
        cut_off=CutOff.of(deciding),
        judge=runs[0].judge,
        rule=settings.round_rule,
        ranked_by=deciding.table.rule,
        beta=settings.beta,
        prs_per_day=settings.prs_per_day,
        ranked_tasks=len(ranking.tasks),
        ranked_prs=len({task.pr for task in ranking.tasks}),
        leaking=leaking,
        offline=ranking.table.offline,
        caveats=(
            *deciding.table.caveats,
            *filter(None, [leak_notice(leaking)]),
            *on_size(deciding.table, deciding.tasks),
            *deciding.caveats(),
            *_on_whole_pulls(grades, whole),
            *_on_pooling(grades),
            *moved_notices([graded.run for graded in grades.runs]),
        ),
        baselines=_baselines(grades, ranking, whole).replace(parrot_whole_pr=_parrot_over_pulls(grades, whole)),
        overlap=overlap(
            (deciding if deciding is whole else ranking).ranked,
            grades,
            free={run.reviewer for run in runs if run.cost.free},
        ),
        other_judges={judge.name: scores for judge, scores in zip(grades.judges[1:], others, strict=True)},
        judge_agreement=[_agreement(*pair) for pair in combinations(rankings, 2)],
        trend=trend(grades, deciding),
        manifest=manifest_of(dataset, [graded.run for graded in grades.runs], grades.judges, settings),
    ), rankings[0]


def _agreement(first: Rankings, second: Rankings) -> JudgeAgreement:
    """Tau is of the rankings that decide, provided that both judges' verdicts allow the same kind."""
    agreement = judge_agreement(first.by_round, second.by_round)
    if first.deciding.table.rule != second.deciding.table.rule:
        return agreement
    values = ({one.name: each.values[one.name] for one in each.ranked} for each in (first.deciding, second.deciding))
    return agreement.replace(tau=kendall_tau(*values))


def _run_scores(rankings: Rankings, graded_runs: Sequence[GradedRun], grades: Grades) -> list[RunScore]:
    ranking, whole = rankings.by_round, {one.name: one for one in rankings.whole.samples} if rankings.whole else {}
    graded = {one.run.name: one for one in graded_runs}
    deciding = {one.name: one for one in rankings.deciding.samples}
    variants = {
        name: {sample.name: sample for sample in Ranking(grades.table(graded_runs, rule)).samples}
        for name, rule in RULES[grades.settings.round_rule].variants.items()
    }
    return [
        _run_score(
            graded[sample.name],
            sample,
            rankings.deciding.standing(sample.name),
            whole.get(sample.name),
            ranking.own[sample.name],
            {name: samples[sample.name] for name, samples in variants.items()},
            grades.settings,
        ).replace(
            ranked_on=rankings.deciding.values[sample.name],
            by_rule=by_rule(deciding[sample.name]),
            by_confidence=tuple(by_confidence(graded[sample.name], deciding[sample.name])),
        )
        for sample in ranking.samples
    ]


def _baselines(grades: Grades, ranking: Ranking, whole: Ranking | None) -> Baselines:
    if not ranking.ranked or not (resolved := ranking.ranked[0].share(ALWAYS_RESOLVED)).of:
        return Baselines()
    ranked = {task.task_id for task in ranking.tasks}
    for graded in grades.parrots:
        if (outcomes := graded.outcomes(RULES[grades.settings.round_rule])).scored.keys() >= ranked:
            sample = Sample(grades.table([graded]), outcomes).on(ranked)
            whole_tasks = {task.task_id for task in whole.tasks} if whole else set()
            of_pulls = Sample(whole.table, graded.whole_outcomes()).on(whole_tasks) if whole else None
            parrot = _run_score(graded, sample, Standing(), of_pulls, sample, {}, grades.settings)
            source = "evidence" if graded is grades.parrots[-1] else "run"
            return Baselines(parrot=parrot, parrot_source=source, always_resolved=resolved)
    return Baselines(always_resolved=resolved)


def _parrot_over_pulls(grades: Grades, whole: Ranking | None) -> WholePr | None:
    if not (whole and whole.tasks):
        return None
    sample = Sample(whole.table, grades.parrots[-1].whole_outcomes())
    return WholePr.of(sample.on({task.task_id for task in whole.tasks}))


def _on_whole_pulls(grades: Grades, whole: Ranking | None) -> Iterator[str]:
    if not whole and grades.settings.rule != WHOLE_PR:
        yield grades.why_no_whole_table()
    for run in whole.table.runs if whole and grades.settings.rule == WHOLE_PR else ():
        if pulls := {task.pr for task in grades.tasks if task.task_id in run.unscored}:
            [(reason, _)] = Counter(run.unscored.values()).most_common(1)
            yield f"Pull requests of {run.name} that are left out whole for an unscored round: {len(pulls)} ({reason})."


def _on_pooling(grades: Grades) -> Iterator[str]:
    favoured = grades.sole_contributors & {graded.run.name for graded in grades.runs}
    if favoured and not grades.settings.without_own:
        yield f"The key holds defects pooled from {', '.join(sorted(favoured))} alone; --without-own leaves them out."
