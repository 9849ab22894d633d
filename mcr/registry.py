"""Every part that a user chooses by name. A part is imported only when it is used, which keeps commands quick."""

from functools import cache
from pkgutil import resolve_name
from typing import Any, Literal

from mcr.errors import McrError, unknown

PartKind = Literal["provider", "source", "annotator", "reviewer", "judge", "oracle", "importer"]

# Each name leads to "module" or "module:attribute".
_BUILT_IN: dict[PartKind, dict[str, str]] = {
    "provider": {
        "openai": "mcr.models.providers.openai:OpenAI",
        "anthropic": "mcr.models.providers.anthropic:Anthropic",
        "google": "mcr.models.providers.google:Google",
    },
    "source": {
        "github": "mcr.sources.github.crawling:crawl_github",
        "saved": "mcr.sources.saved.stage:read_saved_folder",
    },
    "annotator": {"offline": "mcr.building.annotation.offline.annotator:OfflineAnnotator"},
    "reviewer": {
        "baseline": "mcr.evaluation.reviewers.baselines:build",
        "command": "mcr.evaluation.reviewers.command:build",
        "file": "mcr.evaluation.reviewers.file:build",
        "model": "mcr.evaluation.reviewers.model:build",
        "python": "mcr.evaluation.reviewers.function:build",
    },
    "judge": {
        "model": "mcr.evaluation.judges.model:build",
        "offline": "mcr.evaluation.judges.offline:build",
    },
    "oracle": {
        "human": "mcr.evaluation.oracles.human.oracle:ORACLE",
        "addressed": "mcr.evaluation.oracles.addressed.oracle:ORACLE",
        "tests": "mcr.evaluation.oracles.tests.oracle:ORACLE",
    },
    "importer": {
        "mcr-bench": "mcr.evaluation.formats.mcr_bench:read_rows",
        "huggingface": "mcr.evaluation.formats.huggingface:read_rows",
        "martian": "mcr.evaluation.formats.martian:read_rows",
        "reviewbench": "mcr.evaluation.formats.reviewbench:read_rows",
        "aacr": "mcr.evaluation.formats.aacr:read_rows",
    },
}
_ENTRY_POINT_GROUPS = {"reviewer": "mcr.reviewers", "oracle": "mcr.oracles"}


def names(kind: PartKind) -> list[str]:
    return list(_plug_ins(kind) | _BUILT_IN[kind])


def load(kind: PartKind, name: str) -> Any:
    """Any letter case will do. A plug-in cannot take the name of a built-in part."""
    target = _BUILT_IN[kind].get(name.lower()) or _plug_ins(kind).get(name.lower())
    if target is None:
        raise McrError(unknown("format" if kind == "importer" else kind, name, names(kind)))
    return resolve_name(target)


@cache
def _plug_ins(kind: PartKind) -> dict[str, str]:
    if kind not in _ENTRY_POINT_GROUPS:
        return {}
    from importlib.metadata import entry_points  # It is slow to import, and most commands need no plug-in.

    return {point.name.lower(): point.value for point in entry_points(group=_ENTRY_POINT_GROUPS[kind])}
