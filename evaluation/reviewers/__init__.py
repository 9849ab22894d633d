"""Reviewers. A kind of reviewer is a `Builder`, which the registry finds by the word before the colon."""

import re

from mcr import registry
from mcr.datasets.dataset import Dataset
from mcr.errors import McrError, unknown
from mcr.evaluation.reviewers.protocol import Builder, LookupReviewer, Reviewer, ReviewerSettings
from mcr.evaluation.runs.results import Run
from mcr.evaluation.runs.versions import split_history
from mcr.models.models import model_forms
from mcr.settings.parts import names_a_baseline
from mcr.storage.masking import masked_command, revealed

_MODEL = re.compile(r"[\w.-]+/")
_FORMS = {
    "model": model_forms(),
    "file": ("file:PATH",),
    "command": ("command:CMD",),
    "python": ("python:MODULE:FUNCTION",),
    "baseline": ("baseline:silent", "baseline:parrot", "baseline:answer-key"),
}


def run_name(spec: str) -> str:
    """The name under which a reviewer's results are stored and shown."""
    name = spec.strip()
    if name.lower().startswith("command:"):
        return masked_command(name)
    return name.lower().replace("_", "-") if names_a_baseline(name.lower()) else name


def can_build(spec: str, settings: ReviewerSettings) -> bool:
    """Returns False for a name that can only be that of a stored run, such as an imported one."""
    spec, _ = split_history(spec)
    return spec.strip() in (*settings.reviewers, *settings.functions) or _kind_and_argument(spec)[0] in registry.names(
        "reviewer"
    )


def build_reviewers(settings: ReviewerSettings, dataset: Dataset) -> list[tuple[Run, Reviewer | LookupReviewer]]:
    """Each reviewer with its run. The history in `NAME@own` wins over that of its table, and that over the flag."""
    if not settings.reviewer:
        raise McrError("choose a reviewer: --reviewer PROVIDER/NAME, file:PATH, command:CMD or baseline:parrot")
    built, typed = {}, dict[str, str]()
    for spec, history in (split_history(revealed(each.strip())) for each in settings.reviewer):
        if spec.startswith("command:") and typed.setdefault(run_name(spec), spec) != spec:
            raise McrError(f"two reviewers differ only in a key, so both are {run_name(spec)!r}; name them in mcr.toml")
        named = settings.reviewers.get(run_name(spec))
        own = settings.replace(history=history or (named and named.history) or settings.history)
        reviewer = build_reviewer(spec, own, dataset)
        built[reviewer.identity.name, own.history] = run_of(reviewer, own), reviewer
    return list(built.values())


def build_reviewer(spec: str, settings: ReviewerSettings, dataset: Dataset) -> Reviewer | LookupReviewer:
    name = run_name(spec)
    if name in settings.functions:
        from mcr.evaluation.reviewers.function import function_reviewer  # Most commands need only `run_name`.

        return function_reviewer(name, settings.functions[name], settings, dataset)
    if named := settings.reviewers.get(name):
        settings = settings.replace(**named.model_dump(include={"max_prompt_tokens", "context"}, exclude_none=True))
        spec = named.model
    kind, argument = _kind_and_argument(spec)
    if kind not in (kinds := registry.names("reviewer")):
        forms = (form for each in kinds for form in _FORMS.get(each, (each,)))
        raise McrError(unknown("reviewer", run_name(spec), [*forms, *settings.reviewers]))
    build: Builder = registry.load("reviewer", kind)
    return build(name, argument, settings, dataset)


def _kind_and_argument(spec: str) -> tuple[str, str]:
    if _MODEL.match(spec := spec.strip()):
        return "model", spec
    kind, _, argument = spec.partition(":")
    return kind.lower(), argument


def run_of(reviewer: Reviewer | LookupReviewer, settings: ReviewerSettings) -> Run:
    run = Run(
        reviewer=reviewer.identity, history=settings.history, repeats=settings.repeats, scopes=(settings.selection,)
    )
    return run.replace(repeats=1, reads_key=reviewer.reads_key) if isinstance(reviewer, LookupReviewer) else run
