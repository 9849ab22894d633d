"""A dataset of the workspace becomes another benchmark's files."""

import logging
from pathlib import Path

from mcr.datasets.versions import open_dataset
from mcr.errors import McrError, unknown
from mcr.evaluation.formats import mcr_bench
from mcr.settings import Settings
from mcr.summary import Summary, paragraphs, table

WRITERS = {"mcr-bench": mcr_bench.write_rows}

log = logging.getLogger(__name__)


class ExportSummary(Summary):
    dataset: str
    tasks: int
    files: dict[str, int]  # rows

    def markdown(self) -> str:
        return paragraphs(f"Exported {self.dataset}.", table(["file", "tasks"], self.files.items()))


def export_dataset(settings: Settings, format: str, folder: Path) -> ExportSummary:
    if (format := format.lower()) not in WRITERS:
        raise McrError(unknown("format", format, WRITERS))
    dataset = open_dataset(settings.workspace, settings.dataset)
    if folder.resolve().is_relative_to(settings.workspace.datasets.resolve()):
        raise McrError(f"{folder} is where the workspace keeps its datasets; export to another folder")
    counts = WRITERS[format](dataset, settings.selection, settings.workspace, folder)
    for other in sorted(set(folder.glob("*.jsonl")) - set(counts)):
        log.warning("%s was there already, and is no part of this export.", other)
    files = {str(file): count for file, count in counts.items()}
    return ExportSummary(dataset=dataset.label, tasks=sum(counts.values()), files=files)
