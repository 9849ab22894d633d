from pathlib import Path
from typing import TYPE_CHECKING

import click

from mcr.flows.cli.frame import command

if TYPE_CHECKING:
    from mcr.settings import Settings
    from mcr.summary import Summary

_SOURCES = "language from_ CrawlSettings"
_FILTERS = "FilterSettings BlameFilterSettings local_repo clone clone_url"
_ANNOTATION = "AnnotationSettings PromptSettings CallSettings"
BUILD_FLAGS = f"{_SOURCES} SelectSettings {_FILTERS} {_ANNOTATION}"


@command("build", BUILD_FLAGS, role="annotator")
def build(settings: "Settings") -> "Summary":
    """Build a dataset: select, crawl, filter, annotate."""
    from mcr.flows.running import run_flow

    return run_flow("build", settings)


@command("crawl", f"{_SOURCES} FilterSettings")
def crawl(settings: "Settings") -> "Summary":
    """Fetch pull requests from GitHub, or read saved ones."""
    from mcr.flows import pipelines

    return pipelines.crawl(settings)


@command("filter", f"language {_FILTERS}")
def filter_(settings: "Settings") -> "Summary":
    """Rebuild rounds, and keep the pull requests that qualify."""
    from mcr.flows import pipelines

    return pipelines.filter_crawled(settings)


@command(
    "annotate",
    f"language {_ANNOTATION}",
    click.Option(["--input", "source"], type=Path, help="A filtered_prs.jsonl to read in place of the workspace's."),
    click.Option(["--output", "copy_to"], type=Path, help="Also write the labelled rows to this file."),
    role="annotator",
)
def annotate(settings: "Settings", source: Path | None, copy_to: Path | None) -> "Summary":
    """Label each round's defects, and publish a dataset version."""
    from mcr.annotation import stage
    from mcr.calls.session import Calls

    with Calls(settings) as calls:
        return stage.annotate(settings, calls, source, copy_to)
