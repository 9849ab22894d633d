"""What a set of scores was computed from, and what a reader must know before quoting it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mcr import __version__
from mcr.datasets.manifest import Manifest, Provenance
from mcr.evaluation.judges.offline import OFFLINE, OFFLINE_NOTE
from mcr.evaluation.runs.results import Identity, Run
from mcr.evaluation.scoring.grades import Grades, TaskInfo
from mcr.evaluation.scoring.rules import RULES
from mcr.records.base import Record
from mcr.settings import Settings
from mcr.settings.scoring import ScoreSettings
from mcr.settings.selection import Selection

FEW_PULLS = 20
FEW_IN_A_LANGUAGE = 5
MADE_UP_OWNER = "made-up"  # of the demo's repositories


class ScoreManifest(Record):
    dataset: str
    dataset_hash: str
    dataset_provenance: Provenance
    reviewers: tuple[Run, ...]
    judges: tuple[Identity, ...]
    settings: dict[str, Any]
    tool_version: str = __version__


def manifest_of(grades: Grades, settings: Settings) -> ScoreManifest:
    dataset = grades.results.dataset
    return ScoreManifest(
        dataset=dataset.label,
        dataset_hash=dataset.manifest.hash,
        dataset_provenance=dataset.manifest.provenance,
        reviewers=[graded.run for graded in grades.runs],
        judges=grades.judges,
        settings=settings.model_dump(mode="json", include={*ScoreSettings.model_fields, *Selection.model_fields}),
    )


def caveats(
    dataset: Manifest, judges: Sequence[Identity], tasks: Sequence[TaskInfo], settings: Settings
) -> Iterator[str]:
    """Those that hold for any figure, whoever is ranked."""
    if dataset.pulls and all(pr.startswith(f"{MADE_UP_OWNER}/") for pr in dataset.pulls):
        yield "These pull requests are made up, so the figures say nothing about any real reviewer."
    if dataset.provenance.offline:
        share = "The answer key" if dataset.provenance.annotator == OFFLINE else "Part of the answer key"
        yield f"{share} comes from the offline annotator, which uses rules and word counts; no model read it."
    if any(judge.name == OFFLINE for judge in judges):
        yield OFFLINE_NOTE
    if dataset.draft:
        yield "The dataset is a draft: part of its annotation is missing."
    if settings.without_own:
        yield "Each reviewer is scored without the pooled defects that it alone contributed."
    yield from _on_size(tasks, settings)


def _on_size(tasks: Sequence[TaskInfo], settings: Settings) -> Iterator[str]:
    by_language = Counter({task.pr: task.language for task in tasks}.values())
    pulls = by_language.total()
    thin = [language for language, count in by_language.items() if count < FEW_IN_A_LANGUAGE]
    if pulls == 1:
        yield "One pull request gives no interval."
    elif 1 < pulls < FEW_PULLS:
        yield f"With only {pulls} pull requests, the intervals are rough and tend to be too narrow."
    elif thin and RULES[settings.rule].average == "tasks, then languages":
        yield (
            f"Each language weighs the same under this rule, even those with under {FEW_IN_A_LANGUAGE} pull requests "
            f"({', '.join(thin)}), whose noise the intervals understate. --rule micro pools them."
        )
