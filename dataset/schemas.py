"""JSON Schemas of the files that other tools read or write. `python -m mcr.dataset.schemas` writes them."""

import json
from pathlib import Path

from mcr.datasets.manifest import Manifest
from mcr.evaluation.reviewers.task_prompt import TaskPrompt
from mcr.evaluation.runs.responses import ResponseRow
from mcr.records.base import Record
from mcr.records.pulls import PullRequest, Rejection
from mcr.records.tasks import DatasetRow, PullHistory
from mcr.records.thread_labels import ThreadLabel
from mcr.storage.files import write_text

FOLDER = Path(__file__).parent / "json_schemas"
RECORDS: dict[str, type[Record]] = {
    "crawled_pull_request": PullRequest,
    "filtered_pull_request": PullHistory,
    "rejection": Rejection,
    "dataset_row": DatasetRow,
    "manifest": Manifest,
    "prompt": TaskPrompt,
    "response": ResponseRow,
    "thread_label": ThreadLabel,
}


def schema_text(name: str) -> str:
    return json.dumps(RECORDS[name].model_json_schema(), indent=1) + "\n"


if __name__ == "__main__":
    for name in RECORDS:
        write_text(FOLDER / f"{name}.json", schema_text(name))
