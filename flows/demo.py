"""The whole job on the bundled sample, whose pull requests, people and reviewers are all made up."""

import json
import logging
import shutil
from pathlib import Path

from mcr.datasets.versions import BUILT, latest
from mcr.display.summary import Summary, paragraphs
from mcr.errors import McrError
from mcr.evaluation.oracles.human.provenance import MADE_UP_OWNER
from mcr.evaluation.runs.results import Results
from mcr.evaluation.runs.versions import with_history
from mcr.flows.demo_reviewers import early, nagging
from mcr.flows.dispatch import run_directly
from mcr.flows.pipelines import PipelineSummary
from mcr.settings import Settings
from mcr.settings.loading import load_settings
from mcr.settings.reviewing import PassedFunction
from mcr.sources.saved.stage import saved_files
from mcr.storage.files import write_text

SAMPLE = Path(__file__).parent.parent / "dataset" / "sample"

log = logging.getLogger(__name__)


def _holds_only_the_sample(settings: Settings) -> bool:
    return all(path.parent.name.startswith(f"{MADE_UP_OWNER}__") for path in settings.workspace.pull_files())


def _with_sample(settings: Settings) -> Settings:
    """Copy the sample into the workspace, where it also shows the formats."""
    if not _holds_only_the_sample(settings):
        raise McrError(f"{settings.dir} holds real pull requests; give the demo a workspace of its own with --dir")
    sample = settings.dir / "sample"
    for source in (*SAMPLE.rglob("*.json"), *SAMPLE.rglob("*.jsonl")):
        write_text(sample / source.relative_to(SAMPLE), source.read_text(encoding="utf-8"))
    reviewers = {f"{MADE_UP_OWNER}-{path.stem}": path for path in sorted(sample.glob("responses/*.jsonl"))}
    tables = (f"[reviewers.{name}]\nmodel = {json.dumps(f'file:{path}')}\n" for name, path in reviewers.items())
    write_text(sample / "mcr.toml", "\n".join(tables))
    own = load_settings(
        dir=settings.dir,
        config=sample / "mcr.toml",
        from_=sample / "pulls",
        dataset=BUILT,
        undated_text="show",
        annotator="offline",
        judge="offline",
        oracle=settings.oracle,
    )
    functions = {f"{MADE_UP_OWNER}-{each.__name__}": PassedFunction(each, None) for each in (early, nagging)}
    chosen = (*(with_history(name, "own") for name in functions), *reviewers, "baseline:parrot")
    return own.replace(reviewer=chosen, functions=functions)


class DemoSummary(PipelineSummary):
    def markdown(self) -> str:
        return paragraphs(
            "This demo scores made-up reviewers on made-up pull requests, to show how to read a result.",
            self.stages[self.main].in_brief(),
            "`early` and `nagging` search the diff for the same patterns, which were written for this sample. The "
            "first says each thing once and at once; the second adds nits, holds points back and repeats itself. "
            "`careful` and `hasty` are files of prepared answers. `@own` after a name means that it ran with "
            "`--history own`, as a deployed reviewer does.",
            self.stages["report"].markdown(),
            "Open that file in a browser. `mcr score` prints more tables. To learn which real reviewer to run, use "
            "`mcr build --repo OWNER/NAME --annotator PROVIDER/NAME`, and then "
            "`mcr evaluate --reviewer A --reviewer B --history own --judge PROVIDER/NAME`.",
        )


def run_demo(given: Settings) -> Summary:
    if given.oracle == "tests":
        from mcr.flows.demo_of_tests import run_example

        return run_example(given)
    settings = _with_sample(given)
    built, evaluated = run_directly("build", settings), run_directly("evaluate", settings)
    return DemoSummary(stages=built.stages | evaluated.stages, main=evaluated.main)


def retire_demo(settings: Settings) -> None:
    """Made-up pull requests must not end up in a real dataset, so another source clears them out."""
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
