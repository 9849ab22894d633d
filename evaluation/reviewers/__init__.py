"""Reviewers. A new kind is a module with `build(name, argument, settings, dataset)`, and a prefix below."""

from importlib import import_module

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError, unknown
from mcr.evaluation.reviewers.protocol import Lookup, Reviewer
from mcr.evaluation.runs.results import Run
from mcr.settings import Settings

KINDS = {"openai/": "model", "file:": "file", "command:": "command", "baseline:": "baselines"}
_FORMS = ("openai/NAME", "file:PATH", "command:CMD", "baseline:silent", "baseline:parrot", "baseline:answer-key")


def run_name(spec: str) -> str:
    """The name under which a reviewer's results are stored and shown."""
    name = spec.strip()
    return name.lower().replace("_", "-") if name.lower().startswith("baseline:") else name


def build_reviewer(spec: str, settings: Settings, dataset: Dataset) -> Reviewer | Lookup:
    name = run_name(spec)
    if named := settings.reviewers.get(name):
        settings = settings.replace(**named.model_dump(include={"max_prompt_tokens", "context"}, exclude_none=True))
    spec = run_name(named.model) if named else name
    for prefix, module in KINDS.items():
        if spec.startswith(prefix):
            build = import_module(f"{__name__}.{module}").build
            reviewer: Reviewer | Lookup = build(name, spec.removeprefix(prefix), settings, dataset)
            return reviewer
    raise McrError(unknown("reviewer", spec, [*_FORMS, *settings.reviewers]))


def run_of(reviewer: Reviewer | Lookup, settings: Settings) -> Run:
    run = Run(reviewer=reviewer.identity, repeats=settings.repeats, scopes=(settings.selection,))
    return run.replace(repeats=1, reads_key=reviewer.reads_key) if isinstance(reviewer, Lookup) else run
