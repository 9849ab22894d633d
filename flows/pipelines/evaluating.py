"""The order of the stages of `evaluate`."""

from functools import partial
from typing import TYPE_CHECKING

from mcr.datasets.versions import dataset_names, open_dataset
from mcr.display.summary import Summary
from mcr.errors import McrError, require_extra
from mcr.flows.pipelines.summary import PipelineSummary, StageRunner, directly
from mcr.settings import Settings

if TYPE_CHECKING:
    from mcr.models.session import Calls


def check_evaluate(settings: Settings) -> None:
    """Refuse what is sure to fail, before Prefect starts or any review is paid for."""
    from mcr.evaluation.oracles import load_oracle
    from mcr.evaluation.reviewers import build_reviewers
    from mcr.evaluation.reviewers.protocol import ReviewerSettings
    from mcr.evaluation.runs.results import Results
    from mcr.flows.pipelines.until_decided import is_contender

    if settings.until_decided and len(set(filter(is_contender, settings.reviewer))) < 2:
        raise McrError("--until-decided needs two or more reviewers that are not baselines")
    if settings.parquet:
        require_extra("tables", "--parquet", "pyarrow")
    oracle = load_oracle(settings.oracle)
    if settings.reviewer or oracle.needs_runs:
        results = Results.open(settings)
        results.dataset.chosen(settings.selection)
        if settings.reviewer or not results.runs():
            build_reviewers(ReviewerSettings.of(settings), results.dataset)
    oracle.check(oracle.settings.of(settings))


def review(settings: Settings, calls: "Calls") -> Summary:
    from mcr.evaluation.reviewers.protocol import ReviewerSettings
    from mcr.evaluation.reviewers.stage import review_tasks

    return review_tasks(ReviewerSettings.of(settings), calls)


def _on_reviewed_runs(settings: Settings, stages: dict[str, Summary]) -> Settings:
    """The later stages take the very runs that were reviewed, whose names tell their history and repeats."""
    from mcr.evaluation.reviewers.summary import ReviewSummary

    if not isinstance(reviewed := stages.get("review"), ReviewSummary):
        return settings
    return settings.replace(reviewer=tuple(run.reviewer for run in reviewed.runs))


def _review_and_judge(settings: Settings, calls: "Calls", run: StageRunner) -> dict[str, Summary]:
    """The stages of `evaluate` that can call a model."""
    from mcr.evaluation.oracles import load_oracle

    oracle = load_oracle(settings.oracle)
    if settings.reviewer and not calls.counts_only and oracle.check(oracle.settings.of(settings)) is True:
        # A judge that cannot go on says so in the rehearsal, before any review is paid for.
        calls.quote(lambda copy, counting: _review_and_judge(settings.replace(dir=copy), counting, directly))
    stages = {"review": run("review", lambda: review(settings, calls))} if settings.reviewer else {}
    if decide := oracle.decide:
        name = oracle.stage or settings.oracle
        stages[name] = run(name, lambda: decide(oracle.settings.of(_on_reviewed_runs(settings, stages)), calls))
    return stages


def evaluate(settings: Settings, calls: "Calls", run: StageRunner = directly) -> PipelineSummary:
    from mcr.evaluation.oracles import score
    from mcr.evaluation.report.stage import PageSettings, report
    from mcr.evaluation.reviewers.task_prompt import PromptsStageSettings, write_prompts
    from mcr.evaluation.scoring.leaderboard import Leaderboard
    from mcr.evaluation.scoring.settings import ScoringSettings
    from mcr.flows.pipelines.calling import estimate
    from mcr.flows.pipelines.roles import check_models
    from mcr.flows.pipelines.until_decided import RaceSummary, until_decided

    check_evaluate(settings)
    others = ("annotator", "fixer") if settings.oracle == "tests" else ("judge",)
    check_models(settings, calls, ("reviewer", *others))
    has_dataset = bool(dataset_names(settings.workspace))
    if has_dataset:  # A refresh in the middle must not change what is being evaluated.
        settings = settings.replace(dataset=open_dataset(settings.workspace, settings.dataset).label)
    if settings.dry_run:
        quoted = estimate(settings, calls, lambda on_copy, counting: _review_and_judge(on_copy, counting, directly))
        return PipelineSummary(stages={"estimate": quoted}, main="estimate")
    stages = {}
    if settings.reviewer and settings.history != "own":  # Under `own`, each reviewer has prompts of its own.
        stages["prompts"] = run("prompts", lambda: write_prompts(PromptsStageSettings.of(settings)))
    if settings.until_decided:
        work = partial(_review_and_judge, calls=calls, run=directly)
        stages["decide"] = decision = run("decide", lambda: until_decided(settings, calls, work))
        assert isinstance(decision, RaceSummary)
        names = tuple(each.reviewer for each in decision.reviewers)
        settings = settings.replace(reviewer=names, limit=decision.pull_requests or None)
    else:
        stages |= _review_and_judge(settings, calls, run)
        settings = _on_reviewed_runs(settings, stages)
    main = settings.oracle if isinstance(stages.get(settings.oracle), Leaderboard) else "score"
    if main == "score":
        stages["score"] = run("score", lambda: score(settings.oracle, ScoringSettings.of(settings)))
    stages["report"] = run("report", lambda: report(PageSettings.of(settings)))
    return PipelineSummary(stages=stages, main=main)
