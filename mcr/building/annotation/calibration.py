"""`mcr calibrate annotator`: run an annotator on labelled pull requests, and measure it. No dataset is written."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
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
from mcr.building.annotation.annotators import Annotations, AnnotatorSettings
from mcr.building.annotation.answer_keys import labelled_rows
from mcr.building.annotation.stage import OFFLINE_NOTICE, voted
from mcr.building.filters.rules import whole_history
from mcr.datasets.coverage import Coverage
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
from mcr.settings.building import FilterSettings
from mcr.settings.workspace import DatasetSettings
from mcr.storage.files import read_json, read_records

_DIFFERENCES_SHOWN = 15

PullReader = Callable[[set[str]], Iterable[PullRequest]]  # A reader gives the pull requests that have these numbers.


class AnnotatorCalibrationSettings(AnnotatorSettings, DatasetSettings, FilterSettings):
    pass


class AnnotatorCalibration(Summary):
    annotator: str
    covers: Coverage
    pull_requests: int
    threads: int
    # This counts the threads that the author opened, that have no decided label, or whose pull request is not here.
    left_out: int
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
            f"({self.left_out} labels left out). {self.covers.sentence}",
            table(["Measure", "Rate", "Count", "Baseline", "The baseline says"], measured),
            table(["Rare class", "Labelled", "Annotated", "Both"], rare),
            'The baseline "every thread is a new defect, fixed for good in the next round" finds none of these.',
            table(["Pull request", "Thread", "Differs in"], differing[:_DIFFERENCES_SHOWN]) if differing else None,
            f"--json lists all {len(differing)} disagreements." if len(differing) > _DIFFERENCES_SHOWN else None,
            f"{len(self.missing)} pull requests are not annotated yet, and not counted." if self.missing else None,
            OFFLINE_NOTICE if self.annotator == "offline" else self.spend.markdown(),
        )


def calibrate_annotator(
    settings: AnnotatorCalibrationSettings, calls: Calls, labels_file: Path | None, saved: PullReader | None = None
) -> AnnotatorCalibration:
    """`saved` reads the pull requests from elsewhere than the workspace."""
    annotations, labels = Annotations(settings), _labels(settings, labels_file)
    histories = {history.pr: history for history in _histories(settings, set(labels), saved)}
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
        covers=Coverage.over(measured, entries, settings.selection),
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


def _labels(settings: AnnotatorCalibrationSettings, path: Path | None) -> dict[str, list[ThreadLabel]]:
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


def _histories(
    settings: AnnotatorCalibrationSettings, wanted: set[str], saved: PullReader | None
) -> Iterator[PullHistory]:
    """A labelled pull request is measured even where the filters would drop it."""
    numbers = {pr.rpartition("#")[2] for pr in wanted}
    crawled = (read_json(path, PullRequest) for path in settings.workspace.pull_files() if path.stem in numbers)
    for pull in saved(numbers) if saved else crawled:
        if pull.pr_id in wanted and (history := whole_history(pull, settings.bots)):
            yield history


def _entry(history: PullHistory) -> PullEntry:
    pushed = history.rounds[0].pushed_at
    return PullEntry(hash="", language=history.language, tasks=len(history.rounds), first_push=pushed and pushed.date())
