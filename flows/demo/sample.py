"""The whole job on the bundled sample, whose pull requests, people and reviewers are all made up."""

import json

from mcr.datasets.versions import BUILT
from mcr.display.summary import Summary, paragraphs
from mcr.errors import McrError
from mcr.evaluation.oracles.human.provenance import MADE_UP_OWNER
from mcr.evaluation.runs.versions import with_history
from mcr.flows.demo import SAMPLE
from mcr.flows.demo.reviewers import early, nagging
from mcr.flows.pipelines.dispatch import run_directly
from mcr.flows.pipelines.summary import PipelineSummary
from mcr.settings import Settings
from mcr.settings.loading import load_settings
from mcr.settings.reviewing import PassedFunction
from mcr.storage.files import write_text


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
        from mcr.flows.demo.tests_oracle import run_example

        return run_example(given)
    settings = _with_sample(given)
    built, evaluated = run_directly("build", settings), run_directly("evaluate", settings)
    return DemoSummary(stages=built.stages | evaluated.stages, main=evaluated.main)
