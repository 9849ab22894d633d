"""Clearing the demo's made-up data out of a workspace that is about to get real pull requests."""

import logging
import shutil

from mcr.datasets.versions import BUILT, latest
from mcr.evaluation.oracles.human.provenance import MADE_UP_OWNER
from mcr.evaluation.runs.results import Results
from mcr.settings import Settings
from mcr.sources.saved.stage import saved_files

log = logging.getLogger(__name__)


def clear_demo_data(settings: Settings) -> None:
    """Made-up pull requests must not end up in a real dataset, so crawling another source clears them out."""
    workspace, sample = settings.workspace, settings.dir / "sample"
    made_up = list(workspace.crawled.glob(f"{MADE_UP_OWNER}__*"))
    is_the_sample = settings.from_ and sample.resolve() in settings.from_.resolve().parents
    has_source = settings.from_ or settings.repo or settings.repo_file or settings.language
    if not (made_up and sample.is_dir() and has_source) or is_the_sample:
        return
    if settings.from_:
        saved_files(settings.from_)  # A mistyped folder clears nothing.
    log.info("Clearing the demo's made-up dataset out of %s.", settings.dir)
    if dataset := latest(workspace, BUILT):
        results = Results(workspace, dataset)
        made_up += [workspace.responses_folder(run.name) for run in results.runs() if MADE_UP_OWNER in run.name]
        made_up.append(dataset.folder.parent)
        results.forget_runs()
    for path in (*workspace.datasets.glob("*.*"), settings.dir / "scores.json", settings.dir / "report.html"):
        if path.is_file():
            path.unlink()
    for folder in (workspace.rejected_file.parent, *made_up, sample):
        shutil.rmtree(folder, ignore_errors=True)
