"""The annotate stage: from the filtered pull requests to a version of the built dataset."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mcr.building.annotation.annotators import Annotations, AnnotatorSettings
from mcr.building.annotation.answer_keys import labelled_rows
from mcr.building.annotation.pipeline import Annotation
from mcr.building.annotation.voting import VoteResult, vote
from mcr.building.filters.stage import FilterFunnel, built_languages
from mcr.datasets.dataset import Dataset
from mcr.datasets.differences import VersionChanges, since_version_before
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import BUILT, latest
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain
from mcr.errors import McrError
from mcr.labels.corrections.corrections import publish_corrected
from mcr.labels.store import prompts_used
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow, PullHistory
from mcr.settings.building import AnnotationSettings
from mcr.settings.selection import Selection
from mcr.storage.files import read_json, read_records, write_records

OFFLINE_NOTICE = "Labelled by the `offline` annotator: heuristics, not a language model."


class LanguageAccount(Record):
    """The accounts of one language, which may have been built at another time than the rest."""

    annotator: str
    counts: dict[str, int] = {}
    licenses: dict[str, str | None] = {}
    prompt_hashes: dict[str, str] = {}
    served_by: tuple[str, ...] = ()


class AnnotationSummary(Summary):
    annotator: str
    dataset: str | None = None  # This is None while nothing is annotated.
    dataset_hash: str | None = None
    new_version: bool = False
    changes: VersionChanges | None = None  # Where this version is new, these are its changes since the one before.
    pull_requests: int = 0
    tasks: int = 0
    annotated_now: int
    counts: dict[str, int]
    missing: dict[str, str]  # This gives the reason for each missing pull request.
    unfinished_crawls: tuple[str, ...] = ()  # The pull requests of these sources were not all there.
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.missing or self.unfinished_crawls else 0

    def markdown(self) -> str:
        version = f"Dataset {self.dataset}{'' if self.new_version else ' (no change)'}"
        outcomes = "; ".join(f"{outcome}: {count}" for outcome, count in self.counts.items() if count)
        example = next((f"{plain(pr)}: {plain(why)}" for pr, why in self.missing.items()), None)
        return paragraphs(
            self.dataset and f"{version}: {self.tasks} tasks from {self.pull_requests} pull requests.",
            self.changes.markdown() if self.changes else None,
            f"Defect {outcomes}." if outcomes else None,
            example and f"{len(self.missing)} pull requests are not annotated ({example}). Run the command again.",
            f"It is a draft, because the crawl of {plain(', '.join(self.unfinished_crawls))} is unfinished. "
            "Finish that crawl, or delete its `.unfinished` file in `crawled/`; then filter and annotate again."
            if self.unfinished_crawls
            else None,
            OFFLINE_NOTICE if self.annotator == "offline" else self.spend.markdown(),
        )


def annotate(
    settings: AnnotatorSettings, calls: Calls, source: Path | None = None, copy_to: Path | None = None
) -> AnnotationSummary:
    """`source` is a file of filtered pull requests to read in place of the workspace's."""
    workspace, annotations = settings.workspace, Annotations(settings)
    if not source and not workspace.rejected_file.exists():
        raise McrError(f"{workspace.root} holds no filtered pull requests; run `mcr filter` first")
    languages = built_languages(settings.selection)

    def histories() -> Iterator[PullHistory]:
        paths = [source] if source else [path for path in map(workspace.filtered_file, languages) if path.exists()]
        return (each for path in paths for each in read_records(path, PullHistory) if each.language in languages)

    with workspace.lock("build"):
        pulls = annotations.complete(histories, calls)
        tallies = _tallies(histories(), annotations, settings)
        funnel = read_json(workspace.funnel_file, FilterFunnel) if workspace.funnel_file.exists() else None
        summary = AnnotationSummary(
            annotator=annotations.annotator.name,
            annotated_now=annotations.annotated_now,
            counts=_total(tallies),
            missing={pr: f"{why.step}: {why.reason}" for pr, why in sorted(annotations.failures.items())},
            unfinished_crawls=funnel.unfinished_crawls if funnel and not source else (),
            spend=calls.spend("extract", "link"),
        )
        if pulls and len(annotations.failures) == len(pulls):
            return summary
        earlier = latest(workspace, BUILT)
        rebuilt = set(tallies if source else languages)
        tallies = {
            language: tally for language, tally in _earlier(earlier).items() if language not in rebuilt
        } | tallies

        def rows() -> Iterator[DatasetRow]:
            held = _held(earlier, annotations)
            if earlier and (others := tuple(sorted(earlier.manifest.files.keys() - rebuilt))):
                relabelled = set(pulls)  # A pull request can have moved to another language.
                yield from (row for row in earlier.rows(Selection(language=others)) if row.pr not in relabelled)
            for history in histories():
                yield from held.get(history.pr) or _rows(history, annotations, settings)

        draft = bool(summary.unfinished_crawls) or any(failure.transient for failure in annotations.failures.values())
        provenance = _provenance(settings, annotations, funnel, dict(sorted(tallies.items())), summary.missing)
        dataset = publish_corrected(workspace, BUILT, rows(), provenance, draft=draft)
    if copy_to:
        write_records(copy_to, (row for row in dataset.rows() if row.language in rebuilt))
    is_new = earlier is None or earlier.manifest != dataset.manifest
    return summary.replace(
        dataset=dataset.label,
        dataset_hash=dataset.manifest.hash,
        new_version=is_new,
        changes=since_version_before(workspace, dataset) if is_new else None,
        pull_requests=len(dataset.manifest.pulls),
        tasks=dataset.count(),
    )


def voted(annotation: Annotation, settings: AnnotationSettings) -> VoteResult:
    return vote(annotation.runs, majority=settings.vote == "majority")


def _rows(history: PullHistory, annotations: Annotations, settings: AnnotatorSettings) -> Iterator[DatasetRow]:
    if annotation := annotations.of(history.pr):
        for row in labelled_rows(history, annotation, voted(annotation, settings)):
            if not (settings.vote == "drop-task" and row.ground_truth.disputed):
                yield row.replace(annotator=annotations.annotator.name)


def _held(earlier: Dataset | None, annotations: Annotations) -> dict[str, list[DatasetRow]]:
    """A pull request that has changed keeps its published rows until its new labels are there."""
    waiting = {pr for pr in annotations.failures if annotations.of(pr) is None}
    if not earlier or earlier.damage or waiting.isdisjoint(earlier.manifest.pulls):
        return {}
    own = (rows for rows in earlier.pulls() if rows[0].annotator == annotations.annotator.name)
    return {rows[0].pr: rows for rows in own if rows[0].pr in waiting}


def _tallies(
    histories: Iterator[PullHistory], annotations: Annotations, settings: AnnotatorSettings
) -> dict[str, LanguageAccount]:
    counts: dict[str, Counter[str]] = {}
    licenses: dict[str, dict[str, str | None]] = {}
    prompts: dict[str, dict[str, str]] = {}
    served: dict[str, set[str]] = {}
    for history in histories:
        if annotation := annotations.of(history.pr):
            outcome = voted(annotation, settings)
            disputed_rounds = {round for lifecycle in outcome.disputed for round, _ in lifecycle.states}
            licenses.setdefault(history.language, {})[history.repo] = history.license
            prompts[history.language] = prompts_used([prompts.get(history.language, {}), annotation.prompt_hashes])
            served.setdefault(history.language, set()).update(annotation.served_by)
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
    return {
        each: LanguageAccount(
            annotator=name,
            counts=counts[each],
            licenses=licenses[each],
            prompt_hashes=prompts[each],
            served_by=sorted(served[each]),
        )
        for each in counts
    }


def _earlier(dataset: Dataset | None) -> dict[str, LanguageAccount]:
    if not dataset:
        return {}
    made = dataset.manifest.provenance
    shared = {"prompt_hashes": made.prompt_hashes}  # An earlier release did not record them by language.
    return {name: LanguageAccount(**shared | tally) for name, tally in made.details.get("languages", {}).items()}


def _total(tallies: dict[str, LanguageAccount]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for tally in tallies.values():
        total.update(tally.counts)
    return dict(total)


def _provenance(
    settings: AnnotatorSettings,
    annotations: Annotations,
    funnel: FilterFunnel | None,
    tallies: dict[str, LanguageAccount],
    missing: dict[str, str],
) -> Provenance:
    annotator, total = annotations.annotator, _total(tallies)
    used: dict[str, Any] = {"linking_runs": settings.linking_runs, "vote": settings.vote}
    if chosen := annotator.settings:
        used |= chosen["budget"] | {"params": chosen["model"]["params"]}
    return Provenance(
        origin=BUILT,
        annotator=", ".join(sorted({tally.annotator for tally in tallies.values()})) or annotator.name,
        served_by=sorted({name for tally in tallies.values() for name in tally.served_by}),
        prompt_hashes=prompts_used(tally.prompt_hashes for tally in tallies.values()),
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
