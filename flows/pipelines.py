"""The order of the stages. A flow runs each as a Prefect task; with no server, they are called directly."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from pydantic import SerializeAsAny

from mcr import registry
from mcr.building.filters.stage import FilterFunnel, FilterStageSettings, built_languages, filter_pulls
from mcr.datasets.versions import BUILT, dataset_names, open_dataset
from mcr.display.summary import Summary, paragraphs
from mcr.errors import McrError, require_extra
from mcr.settings import Settings
from mcr.settings.base import at_home
from mcr.sources.repo_list import named_repositories

if TYPE_CHECKING:
    from mcr.models.session import Calls

StageRunner = Callable[[str, Callable[[], Summary]], Summary]

_SHOWN_ONLY_IF_UNFINISHED = {"select", "check", "prompts", "review", "judge"}


class PipelineSummary(Summary):
    """As JSON: the fields of its main stage, and every stage under `stages`."""

    stages: dict[str, SerializeAsAny[Summary]]
    main: str

    @property
    def exit_status(self) -> int:
        return max(stage.exit_status for stage in self.stages.values())

    def markdown(self) -> str:
        """The outcome. Each stage's full account is its Prefect artifact, and what its own command prints."""
        scores_first = sorted(
            self.stages, key=lambda name: (name != "decide", not hasattr(self.stages[name], "opening"))
        )
        return paragraphs(*(_in_brief(name, self.stages[name]) for name in scores_first))

    def to_json(self, indent: int | None = None) -> str:
        stages: dict[str, Any] = {name: json.loads(stage.to_json()) for name, stage in self.stages.items()}
        return json.dumps(stages.pop(self.main) | {"stages": stages}, indent=indent)


def _in_brief(name: str, stage: Summary) -> str:
    if name in _SHOWN_ONLY_IF_UNFINISHED and not stage.exit_status:
        spend = getattr(stage, "spend", None)
        return paragraphs(getattr(stage, "reuse", None), spend.markdown() if spend else None)
    return stage.in_brief()


def directly(name: str, stage: Callable[[], Summary]) -> Summary:
    return stage()


def searches_github(settings: Settings) -> bool:
    return bool(settings.language) and not (settings.from_ or settings.repo or settings.repo_file)


def select(settings: Settings) -> Summary:
    from mcr.sources.github.access import GitHubSourceSettings
    from mcr.sources.github.selecting import select_repositories

    return select_repositories(GitHubSourceSettings.of(settings))


def crawl(settings: Settings) -> Summary:
    if (settings.dir / "sample").is_dir():
        from mcr.flows.demo import retire_demo

        retire_demo(settings)
    summary: Summary = registry.load("source", "saved" if settings.from_ else "github")(settings)
    return summary


def filter_crawled(settings: Settings) -> FilterFunnel:
    if not settings.drop_blamed:
        return filter_pulls(FilterStageSettings.of(settings))
    from mcr.evaluation.checkouts.source import CodeSource
    from mcr.sources.mining.blamed_pulls import blamed_filter

    return filter_pulls(
        FilterStageSettings.of(settings), blamed_filter(settings, CodeSource.of(settings, None).repository)
    )


def annotate(settings: Settings, calls: "Calls") -> Summary:
    from mcr.building.annotation import annotators, stage

    return stage.annotate(annotators.AnnotatorSettings.of(settings), calls)


def check_build(settings: Settings) -> None:
    """Refuse what is sure to fail, before Prefect starts or any request is spent."""
    from mcr.building.annotation.annotators import AnnotatorSettings, choose_annotator
    from mcr.sources.saved.stage import saved_files

    built_languages(settings)
    choose_annotator(AnnotatorSettings.of(settings))
    named_repositories(settings)
    if settings.from_:
        saved_files(settings.from_)
    elif not settings.github_app_id:  # An App's sign-in is a request.
        from mcr.sources.github.access import sign_in

        sign_in(settings)


def build(settings: Settings, calls: "Calls", run: StageRunner = directly) -> PipelineSummary:
    from mcr.building.annotation.stage import AnnotationSummary
    from mcr.flows.calling import run_or_count
    from mcr.flows.roles import check_models
    from mcr.labels.checks.stage import CheckSettings, check_dataset

    check_build(settings)
    check_models(settings, calls, ("annotator",), before_a_crawl=not settings.from_)
    stages = {}
    with settings.workspace.lock("build"):
        if searches_github(settings):
            stages["select"] = run("select", lambda: select(settings))
        stages["crawl"] = run("crawl", lambda: crawl(settings))
        stages["filter"] = run("filter", lambda: filter_crawled(settings))
        stages["annotate"] = annotated = run("annotate", lambda: run_or_count(settings, calls, annotate))
        if isinstance(annotated, AnnotationSummary) and annotated.tasks:
            stages["check"] = run("check", lambda: check_dataset(CheckSettings.of(settings).replace(dataset=BUILT)))
    return PipelineSummary(stages=stages, main="annotate")


def check_mine(settings: Settings) -> None:
    if not settings.mine:
        raise McrError(
            'name the git repositories: `mcr mine PATH...`, the field `path`, or mine = ["PATH"] in mcr.toml'
        )


def mine(settings: Settings, calls: "Calls", run: StageRunner = directly) -> PipelineSummary:
    from mcr.flows.calling import run_or_count
    from mcr.flows.roles import check_models
    from mcr.sources.mining import stage
    from mcr.sources.mining.annotators import MineSettings

    def mine_history(settings: Settings, calls: "Calls") -> Summary:
        return stage.mine(MineSettings.of(settings), [at_home(path) for path in settings.mine], calls)

    check_mine(settings)
    check_models(settings, calls, ("annotator",))
    return PipelineSummary(
        stages={"mine": run("mine", lambda: run_or_count(settings, calls, mine_history))}, main="mine"
    )


def check_evaluate(settings: Settings) -> None:
    """Refuse what is sure to fail, before Prefect starts or any review is paid for."""
    from mcr.evaluation.oracles import load_oracle
    from mcr.evaluation.reviewers import build_reviewers
    from mcr.evaluation.reviewers.protocol import ReviewerSettings
    from mcr.evaluation.runs.results import Results
    from mcr.flows.until_decided import is_contender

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
    from mcr.flows.calling import estimate
    from mcr.flows.roles import check_models
    from mcr.flows.until_decided import RaceSummary, until_decided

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
