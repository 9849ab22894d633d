"""What a set of scores was computed from, and what a reader must know before quoting it."""

from collections.abc import Iterator, Sequence
from typing import Any

from mcr import __version__
from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Manifest, Provenance
from mcr.evaluation.judges.offline import OFFLINE, offline_notes
from mcr.evaluation.runs.results import Identity, Run
from mcr.evaluation.scoring.settings import ScoringSettings
from mcr.models.served import ServedModel, ServedModels
from mcr.records.base import Record
from mcr.settings.scoring import ScoreSettings
from mcr.settings.selection import Selection

MADE_UP_OWNER = "made-up"  # The demo's repositories have this owner.
_OWN_STAGES = ("extract", "link", "review", "judge")  # The dataset, runs and judges name their own served models.


class ScoreManifest(Record):
    dataset: str
    dataset_hash: str
    dataset_provenance: Provenance
    reviewers: tuple[Run, ...]
    judges: tuple[Identity, ...]
    served: tuple[ServedModel, ...] = ()  # These exact models have answered in the workspace's other stages.
    settings: dict[str, Any]
    tool_version: str = __version__


def manifest_of(
    dataset: Dataset, runs: Sequence[Run], judges: Sequence[Identity], settings: ScoringSettings
) -> ScoreManifest:
    return ScoreManifest(
        dataset=dataset.label,
        dataset_hash=dataset.manifest.hash,
        dataset_provenance=dataset.manifest.provenance,
        reviewers=runs,
        judges=judges,
        served=[each for each in ServedModels(settings.workspace).all() if each.stage not in _OWN_STAGES],
        settings=settings.model_dump(mode="json", include={*ScoreSettings.model_fields, *Selection.model_fields}),
    )


def caveats(dataset: Manifest, judges: Sequence[Identity], settings: ScoringSettings) -> Iterator[str]:
    """Yields the caveats that hold for any figure, whoever is ranked."""
    if dataset.pulls and all(pr.startswith(f"{MADE_UP_OWNER}/") for pr in dataset.pulls):
        yield "These pull requests are made up, so the figures say nothing about any real reviewer."
    if dataset.provenance.offline:
        share = "The answer key" if dataset.provenance.annotator == OFFLINE else "Part of the answer key"
        yield f"{share} comes from the offline annotator, which uses rules and word counts; no model read it."
    yield from offline_notes(judges)
    if settings.count_taste and settings.rule == "reviewbench":
        yield "Matters of taste count as valid, except in rulings by an earlier release, which did not mark them."
    moved = {"the annotator": dataset.provenance.served_by if ", " not in (dataset.provenance.annotator or "") else ()}
    for role, served in (moved | {f"the judge {judge.name}": judge.served_by for judge in judges}).items():
        if len(served) > 1:
            remedy = (
                "Building with --redo labels every pull request anew"
                if role in moved
                else "`mcr judge --redo` has the newest give every verdict"
            )
            yield f"More than one model has answered as {role}: {', '.join(served)}. {remedy}."
    if dataset.removals:
        yield f"Pull requests were taken out of {dataset.label} for good, by the removal {', '.join(dataset.removals)}."
    if dataset.draft:
        yield "The dataset is a draft: part of its annotation is missing."
    if settings.without_own:
        yield "Each reviewer is scored without the pooled defects that it alone contributed."
