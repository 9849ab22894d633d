"""Another benchmark's files become a dataset of the workspace."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Protocol

from mcr import registry
from mcr.datasets.dataset import Dataset
from mcr.datasets.manifest import Provenance
from mcr.datasets.versions import latest
from mcr.display.summary import Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.evaluation.formats import huggingface, martian
from mcr.evaluation.judges.protocol import is_recorded
from mcr.evaluation.runs.results import Identity, Results
from mcr.labels.corrections.corrections import publish_corrected
from mcr.records.tasks import DatasetRow
from mcr.settings.workspace import DatasetSettings
from mcr.storage.workspace import Workspace


class Importer(Protocol):
    def __call__(self, path: Path, workspace: Workspace, /) -> Iterable[DatasetRow]:
        """Checks all its files before it gives a row. It may keep their originals in the workspace, for an export."""


class ImportSummary(Summary):
    dataset: str
    version: int
    hash: str
    pull_requests: int
    tasks: int
    defects: int
    known_false: int
    without_diff: int
    languages: dict[str, int]  # This counts the tasks in each language.
    judge: str | None = None
    reviewers: tuple[str, ...] = ()

    def markdown(self) -> str:
        return paragraphs(
            f"Imported {self.dataset}@{self.version}. Pull requests: {self.pull_requests}, tasks: {self.tasks}, "
            f"defects: {self.defects}, findings known to be false: {self.known_false}.",
            table(["language", "tasks"], self.languages.items()),
            f"Tasks with no diff: {self.without_diff}. A reviewer that reads only the prompt has no code to review "
            "in these; bring findings with --reviewer file:PATH."
            if self.without_diff
            else None,
            f"With the verdicts of {plain(self.judge)} on: {plain(', '.join(self.reviewers))}. "
            "`mcr score --rule martian` gives the published table."
            if self.judge
            else None,
        )


def import_dataset(settings: DatasetSettings, format: str, path: Path, verdicts: str | None = None) -> ImportSummary:
    """Publish under the format's name, or `settings.dataset`. `verdicts` names a judge of Martian's `results/`."""
    read_rows: Importer = registry.load("importer", format)
    format = format.lower()
    if verdicts and format != "martian":
        raise McrError(f"only martian has recorded verdicts; leave out --verdicts for {format}")
    workspace, name = settings.workspace, settings.dataset or format
    recorded = martian.read_verdicts(path, verdicts) if verdicts else None
    if recorded:
        _refuse_second_judge(workspace, name, recorded.judge)
    rows = iter(read_rows(path, workspace))
    if not (first := next(rows, None)):
        raise McrError(f"{path}:1: holds no tasks")
    made = huggingface.read_provenance(path) if format == "huggingface" else None
    dataset = publish_corrected(workspace, name, chain([first], rows), made or Provenance(origin=format))
    summary = _summary(dataset)
    if not recorded:
        return summary
    recorded.store(Results(workspace, dataset))
    return summary.replace(judge=recorded.judge.name, reviewers=tuple(recorded.by_tool))


def _refuse_second_judge(workspace: Workspace, name: str, judge: Identity) -> None:
    dataset = latest(workspace, name)
    for other in Results(workspace, dataset).judges() if dataset else ():
        if is_recorded(other) and other.name != judge.name:
            raise McrError(
                f"{name} holds the findings and verdicts of {other.name}, and each judge worded the findings anew; "
                f"import {judge.name} with another --dataset NAME or --dir"
            )


def _summary(dataset: Dataset) -> ImportSummary:
    languages = Counter[str]()
    defects = known_false = without_diff = 0
    for row in dataset.rows():
        languages[row.language] += 1
        defects += len(row.ground_truth.defects)
        known_false += len(row.ground_truth.known_false)
        without_diff += not row.whole_diff
    return ImportSummary(
        dataset=dataset.name,
        version=dataset.manifest.version,
        hash=dataset.manifest.hash,
        pull_requests=len(dataset.manifest.pulls),
        tasks=languages.total(),
        defects=defects,
        known_false=known_false,
        without_diff=without_diff,
        languages=languages,
    )
