"""`mcr calibrate annotator`: run an annotator on labelled pull requests, and measure it. No dataset is written."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from mcr.building.annotation.agreement import (
    Figure,
    RareClass,
    ThreadPair,
    differences,
    figures,
    rare_classes,
    thread_pairs,
)
from mcr.building.annotation.annotators import Annotations
from mcr.building.annotation.answer_keys import labelled_rows
from mcr.building.annotation.stage import OFFLINE_NOTICE, voted
from mcr.building.filters.rules import screen
from mcr.datasets.dataset import choose
from mcr.datasets.manifest import PullEntry
from mcr.datasets.versions import open_dataset
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, table
from mcr.errors import McrError
from mcr.labels.corrections.thread_labels import audited_threads
from mcr.models.session import Calls
from mcr.models.spend import Spend
from mcr.records.pulls import PullRequest
from mcr.records.tasks import PullHistory
from mcr.records.thread_labels import ThreadLabel
from mcr.settings import Settings
from mcr.settings.building import FilterSettings
from mcr.sources.saved.parsing import read_saved
from mcr.sources.saved.stage import saved_files
from mcr.storage.files import read_json, read_records

_DIFFERENCES_SHOWN = 15


class AnnotatorCalibration(Summary):
    annotator: str
    pull_requests: int
    threads: int
    left_out: int  # threads that the author opened, with no decided label, or of a pull request that is not here
    figures: dict[str, Figure]
    rare_classes: tuple[RareClass, ...]
    disagreements: tuple[ThreadPair, ...]
    missing: dict[str, str]
    spend: Spend

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if self.missing else 0

    def markdown(self) -> str:
        measured = [(f.name, f.rate, f"{f.right}/{f.of}", f.baseline_rate, f.baseline) for f in self.figures.values()]
        rare = [(each.name, each.labelled, each.annotated, each.both) for each in self.rare_classes]
        differing = [(pair.pr, pair.thread, ", ".join(differences(pair))) for pair in self.disagreements]
        return paragraphs(
            f"{self.annotator} on {self.threads} threads of {self.pull_requests} pull requests "
            f"({self.left_out} labels left out).",
            table(["Measure", "Rate", "Count", "Baseline", "The baseline says"], measured),
            table(["Rare class", "Labelled", "Annotated", "Both"], rare),
            table(["Pull request", "Thread", "Differs in"], differing[:_DIFFERENCES_SHOWN]) if differing else None,
            f"--json lists all {len(differing)} disagreements." if len(differing) > _DIFFERENCES_SHOWN else None,
            f"{len(self.missing)} pull requests are not annotated yet, and not counted." if self.missing else None,
            OFFLINE_NOTICE if self.annotator == "offline" else self.spend.markdown(),
        )


def calibrate_annotator(settings: Settings, calls: Calls, labels_file: Path | None) -> AnnotatorCalibration:
    annotations, labels = Annotations(settings), _labels(settings, labels_file)
    histories = {history.pr: history for history in _histories(settings, set(labels))}
    if not histories:
        raise McrError("none of the labelled pull requests is here; give their folder with --from, or crawl them")
    entries = {pr: _entry(history) for pr, history in histories.items()}
    chosen = [histories[pr] for pr in sorted(choose(entries, settings.selection))]
    annotations.complete(lambda: chosen, calls)
    pairs: list[ThreadPair] = []
    measured = []
    for history in chosen:
        if annotation := annotations.of(history.pr):
            rows = list(labelled_rows(history, annotation, voted(annotation, settings)))
            pairs += thread_pairs(history, rows, labels[history.pr])
            measured.append(history.pr)
    return AnnotatorCalibration(
        annotator=annotations.annotator.name,
        pull_requests=len(measured),
        threads=len(pairs),
        left_out=sum(len(labels[pr]) for pr in (*measured, *(labels.keys() - histories.keys()))) - len(pairs),
        figures={figure.name: figure for figure in figures(pairs)},
        rare_classes=tuple(rare_classes(pairs)),
        disagreements=tuple(pair for pair in pairs if differences(pair)),
        missing={pr: failure.reason for pr, failure in annotations.failures.items()},
        spend=calls.spend("extract", "link"),
    )


def _labels(settings: Settings, path: Path | None) -> dict[str, list[ThreadLabel]]:
    workspace = settings.workspace
    by_pull = defaultdict(list)
    source = (
        read_records(path, ThreadLabel)
        if path
        else audited_threads(workspace, open_dataset(workspace, settings.dataset))
    )
    for label in source:
        by_pull[label.pr].append(label)
    if not by_pull:
        raise McrError(f"{path} holds no labels" if path else "nothing is audited yet; give --labels FILE")
    return dict(by_pull)


def _histories(settings: Settings, wanted: set[str]) -> Iterator[PullHistory]:
    """A labelled pull request is measured even where the filters would drop it."""
    lenient = FilterSettings(
        require_merged=False,
        require_code=False,
        require_revision=False,
        max_lines=sys.maxsize,
        max_initial_commits=sys.maxsize,
        bots=settings.bots,
    )
    for pull in _pulls(settings, {pr.rpartition("#")[2] for pr in wanted}):
        if pull.key in wanted and isinstance(history := screen(pull, lenient), PullHistory):
            yield history


def _pulls(settings: Settings, numbers: set[str]) -> Iterator[PullRequest]:
    for path in saved_files(settings.from_) if settings.from_ else settings.workspace.pull_files():
        if path.stem in numbers:
            yield read_saved(path) if settings.from_ else read_json(path, PullRequest)


def _entry(history: PullHistory) -> PullEntry:
    pushed = history.rounds[0].pushed_at
    return PullEntry(hash="", language=history.language, tasks=len(history.rounds), first_push=pushed and pushed.date())
