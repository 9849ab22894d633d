"""The order of the stages that make a dataset: `build` and `mine`."""

from typing import TYPE_CHECKING

from mcr import registry
from mcr.building.filters.stage import FilterFunnel, FilterStageSettings, built_languages, filter_pulls
from mcr.datasets.versions import BUILT
from mcr.display.summary import Summary
from mcr.errors import McrError
from mcr.flows.pipelines.summary import PipelineSummary, StageRunner, directly
from mcr.settings import Settings
from mcr.settings.base import at_home
from mcr.sources.repo_list import named_repositories

if TYPE_CHECKING:
    from mcr.models.session import Calls


def searches_github(settings: Settings) -> bool:
    return bool(settings.language) and not (settings.from_ or settings.repo or settings.repo_file)


def select(settings: Settings) -> Summary:
    from mcr.sources.github.access import GitHubSourceSettings
    from mcr.sources.github.selecting import select_repositories

    return select_repositories(GitHubSourceSettings.of(settings))


def crawl(settings: Settings) -> Summary:
    if (settings.dir / "sample").is_dir():
        from mcr.flows.pipelines.after_demo import clear_demo_data

        clear_demo_data(settings)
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
    from mcr.flows.pipelines.calling import run_or_count
    from mcr.flows.pipelines.roles import check_models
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
    from mcr.flows.pipelines.calling import run_or_count
    from mcr.flows.pipelines.roles import check_models
    from mcr.sources.mining import stage
    from mcr.sources.mining.annotators import MineSettings

    def mine_history(settings: Settings, calls: "Calls") -> Summary:
        return stage.mine(MineSettings.of(settings), [at_home(path) for path in settings.mine], calls)

    check_mine(settings)
    check_models(settings, calls, ("annotator",))
    return PipelineSummary(
        stages={"mine": run("mine", lambda: run_or_count(settings, calls, mine_history))}, main="mine"
    )
