"""The annotate stage: from the filtered pull requests to a version of the built dataset."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcr.building.annotation.annotators import Annotations
from mcr.building.annotation.answer_keys import labelled_rows
from mcr.building.annotation.llm import ModelAnnotator, prompt_hashes
from mcr.building.annotation.pipeline import Annotation
from mcr.building.annotation.voting import Outcome, vote
from mcr.building.filters.stage import Funnel, built_languages
from mcr.datasets.card import write_card
from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import BUILT, latest, publish
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain
from mcr.errors import McrError
from mcr.labels.corrections.corrections import apply_corrections
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow, PullHistory
from mcr.settings import Settings
from mcr.storage.files import read_json, read_records, write_records

OFFLINE_NOTICE = "Labelled by the `offline` annotator: heuristics, not a language model."

log = logging.getLogger(__name__)


class LanguageAccount(Record):
    """The accounts of one language, which may have been built at another time than the rest."""

    annotator: str
    counts: dict[str, int] = {}
    licenses: dict[str, str | None] = {}


class AnnotationSummary(Summary):
    annotator: str
    dataset: str | None = None  # None while nothing is annotated
    dataset_hash: str | None = None
    new_version: bool = False
    pull_requests: int = 0
    tasks: int = 0
    annotated_now: int
    counts: dict[str, int]
    missing: dict[str, str]  # pull request: why
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.missing else 0

    def markdown(self) -> str:
        version = f"Dataset {self.dataset}{'' if self.new_version else ' (no change)'}"
        outcomes = "; ".join(f"{outcome}: {count}" for outcome, count in self.counts.items() if count)
        example = next((f"{plain(pr)}: {plain(why)}" for pr, why in self.missing.items()), None)
        return paragraphs(
            self.dataset and f"{version}: {self.tasks} tasks from {self.pull_requests} pull requests.",
            f"Defect {outcomes}." if outcomes else None,
            example and f"{len(self.missing)} pull requests are not annotated ({example}). Run the command again.",
            OFFLINE_NOTICE if self.annotator == "offline" else self.spend.markdown(),
        )


def annotate(
    settings: Settings, calls: Calls, source: Path | None = None, copy_to: Path | None = None
) -> AnnotationSummary:
    """`source` is a file of filtered pull requests to read in place of the workspace's."""
    workspace, annotations = settings.workspace, Annotations(settings)
    if not source and not workspace.rejected_file.exists():
        raise McrError(f"{workspace.root} holds no filtered pull requests; run `mcr filter` first")
    languages = built_languages(settings)

    def histories() -> Iterator[PullHistory]:
        paths = [source] if source else [path for path in map(workspace.filtered_file, languages) if path.exists()]
        return (each for path in paths for each in read_records(path, PullHistory) if each.language in languages)

    with workspace.lock("build"):
        pulls = annotations.complete(histories, calls)
        tallies = _tallies(histories(), annotations, settings)
        summary = AnnotationSummary(
            annotator=annotations.annotator.name,
            annotated_now=annotations.annotated_now,
            counts=_total(tallies),
            missing={pr: f"{why.step}: {why.reason}" for pr, why in sorted(annotations.failures.items())},
            spend=calls.spend("extract", "link"),
        )
        if pulls and len(annotations.failures) == len(pulls):
            return summary
        earlier = latest(workspace, BUILT)
        if earlier and earlier.manifest.provenance.details.get("edited"):
            log.warning("Edits to the files stay in %s only. Corrections made in `mcr audit` last.", earlier.label)
        rebuilt = set(tallies if source else languages)
        tallies = {
            language: tally for language, tally in _earlier(earlier).items() if language not in rebuilt
        } | tallies

        def rows() -> Iterator[DatasetRow]:
            yield from (row for row in (earlier.rows() if earlier else ()) if row.language not in rebuilt)
            yield from (row for history in histories() for row in _rows(history, annotations, settings))

        draft = any(failure.transient for failure in annotations.failures.values())
        provenance = _provenance(settings, annotations, dict(sorted(tallies.items())), summary.missing)
        dataset = publish(workspace, BUILT, apply_corrections(workspace, BUILT, rows()), provenance, draft=draft)
        write_card(workspace, dataset)
    if copy_to:
        write_records(copy_to, (row for row in dataset.rows() if row.language in rebuilt))
    return summary.replace(
        dataset=dataset.label,
        dataset_hash=dataset.manifest.hash,
        new_version=earlier is None or earlier.manifest != dataset.manifest,
        pull_requests=len(dataset.manifest.pulls),
        tasks=dataset.count(),
    )


def voted(annotation: Annotation, settings: Settings) -> Outcome:
    return vote(annotation.runs, majority=settings.vote == "majority")


def _rows(history: PullHistory, annotations: Annotations, settings: Settings) -> Iterator[DatasetRow]:
    if annotation := annotations.of(history.pr):
        for row in labelled_rows(history, annotation, voted(annotation, settings)):
            if not (settings.vote == "drop-task" and row.ground_truth.disputed):
                yield row.replace(annotator=annotations.annotator.name)


def _tallies(
    histories: Iterator[PullHistory], annotations: Annotations, settings: Settings
) -> dict[str, LanguageAccount]:
    counts: dict[str, Counter[str]] = {}
    licenses: dict[str, dict[str, str | None]] = {}
    for history in histories:
        if annotation := annotations.of(history.pr):
            outcome = voted(annotation, settings)
            disputed_rounds = {round for lifecycle in outcome.disputed for round, _ in lifecycle.states}
            licenses.setdefault(history.language, {})[history.repo] = history.license
            counts.setdefault(history.language, Counter()).update(
                {
                    "candidates": len(annotation.candidates) + len(annotation.refused),
                    "refused for lack of evidence": len(annotation.refused),
                    "merged into another": sum(len(lifecycle.members) - 1 for lifecycle in outcome.agreed),
                    "disputed": len(outcome.disputed),
                    "kept as defects": len(outcome.agreed),
                    "tasks dropped for a dispute": len(disputed_rounds) if settings.vote == "drop-task" else 0,
                }
            )
    name = annotations.annotator.name
    return {each: LanguageAccount(annotator=name, counts=counts[each], licenses=licenses[each]) for each in counts}


def _earlier(dataset: Dataset | None) -> dict[str, LanguageAccount]:
    stored = dataset.manifest.provenance.details.get("languages", {}) if dataset else {}
    return {language: LanguageAccount.model_validate(tally) for language, tally in stored.items()}


def _total(tallies: dict[str, LanguageAccount]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for tally in tallies.values():
        total.update(tally.counts)
    return dict(total)


def _provenance(
    settings: Settings, annotations: Annotations, tallies: dict[str, LanguageAccount], missing: dict[str, str]
) -> Provenance:
    annotator, total, funnel_file = annotations.annotator, _total(tallies), settings.workspace.funnel_file
    funnel = read_json(funnel_file, Funnel) if funnel_file.exists() else None
    used: dict[str, Any] = {"linking_runs": settings.linking_runs, "vote": settings.vote}
    if isinstance(annotator, ModelAnnotator):
        used |= annotator.budget.model_dump() | {"params": annotator.model.params}
    return Provenance(
        origin=BUILT,
        annotator=", ".join(sorted({tally.annotator for tally in tallies.values()})) or annotator.name,
        prompt_hashes=prompt_hashes() if isinstance(annotator, ModelAnnotator) else {},
        settings=(funnel.settings if funnel else {}) | used,
        details={
            "funnel": funnel.steps() | {"kept": funnel.kept} if funnel else {},
            "not_annotated": missing,
            "candidates": total,
            "agreement": {"agreed": total.get("kept as defects", 0), "disputed": total.get("disputed", 0)},
            "licenses": {repo: name for tally in tallies.values() for repo, name in tally.licenses.items()},
            "languages": {language: tally.model_dump() for language, tally in tallies.items()},
        },
    )
