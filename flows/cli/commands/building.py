from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.flows.cli.frame import command
from mcr.flows.cli.groups import calibrate

if TYPE_CHECKING:
    from mcr.display.summary import Summary
    from mcr.settings import Settings

_SOURCES = "language from_ CrawlSettings SelectSettings"
_FILTERS = "FilterSettings BlameFilterSettings local_repo clone clone_url"
_ANNOTATION = "AnnotationSettings PromptSettings CallSettings redo"
BUILD_FLAGS = f"{_SOURCES} {_FILTERS} {_ANNOTATION}"


@command("build", BUILD_FLAGS, role="annotator")
def build(settings: "Settings") -> "Summary":
    """Build a dataset from the reviews of pull requests.

    It runs select, crawl, filter and annotate. Running it again finishes or refreshes the dataset.
    """
    from mcr.flows.running import run_flow

    return run_flow("build", settings)


@command("crawl", f"{_SOURCES} FilterSettings concurrency ca_bundle")
def crawl(settings: "Settings") -> "Summary":
    """Fetch pull requests from GitHub, or read saved ones."""
    from mcr.flows.pipelines import building

    if building.searches_github(settings) and (selection := building.select(settings)).exit_status:
        return selection
    return building.crawl(settings)


@command("filter", f"language {_FILTERS}")
def filter_(settings: "Settings") -> "Summary":
    """Rebuild rounds, and keep the pull requests that qualify."""
    from mcr.flows.pipelines import building

    return building.filter_crawled(settings)


@command(
    "annotate",
    f"language {_ANNOTATION}",
    click.Option(["--input", "source"], type=Path, help="Read this filtered_prs.jsonl, not the workspace's."),
    click.Option(["--output", "copy_to"], type=Path, help="Also write the labelled rows to this file."),
    role="annotator",
)
def annotate(settings: "Settings", source: Path | None, copy_to: Path | None) -> "Summary":
    """Label each round's defects, and publish a dataset version."""
    from mcr.building.annotation import stage
    from mcr.building.annotation.annotators import AnnotatorSettings
    from mcr.flows.pipelines.calling import with_calls

    copy_to = None if settings.dry_run else copy_to
    return with_calls(
        settings, lambda settings, calls: stage.annotate(AnnotatorSettings.of(settings), calls, source, copy_to)
    )


@command(
    "annotator",
    f"from_ dataset Selection bots {_ANNOTATION}",
    click.Option(["--labels"], type=Path, help="Read labelled threads from this JSON Lines file, not the audit."),
    role="annotator",
    group=calibrate,
)
def calibrate_annotator(settings: "Settings", labels: Path | None) -> "Summary":
    """Measure an annotator against labelled threads."""
    from mcr.building.annotation import calibration
    from mcr.flows.pipelines.calling import with_calls
    from mcr.sources.saved.stage import numbered_pulls

    own = calibration.AnnotatorCalibrationSettings.of
    saved = partial(numbered_pulls, settings.from_) if settings.from_ else None
    return with_calls(
        settings, lambda settings, calls: calibration.calibrate_annotator(own(settings), calls, labels, saved)
    )
