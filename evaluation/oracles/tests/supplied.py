"""Tests that users bring, as JSON Lines. Kept tests are written out in the same form."""

from collections import defaultdict
from pathlib import Path
from typing import Self

from pydantic import model_validator

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError, unknown
from mcr.evaluation.oracles.tests.defects import raised_in
from mcr.evaluation.oracles.tests.records import Kind
from mcr.records.base import FORMAT_VERSION, FormatVersion
from mcr.settings.base import Section
from mcr.settings.oracles import RepositoryPath
from mcr.storage.files import read_numbered, read_text


class SuppliedTest(Section):
    format_version: FormatVersion = FORMAT_VERSION
    task_id: str
    defect_id: str
    kind: Kind = "behavioural"
    path: RepositoryPath | None = None  # This takes the place of the repository's test_file.
    code: str | None = None
    file: str | None = None  # This file holds the code. Its path is relative to the JSON Lines file.
    source: str = "supplied"

    @model_validator(mode="after")
    def _has_code(self) -> Self:
        if bool(self.code) == bool(self.file):
            raise ValueError("give either `code` or `file`")
        return self


Supplied = dict[tuple[str, str], list[SuppliedTest]]  # The tests are listed by task and defect.


def read_supplied(path: Path, dataset: Dataset) -> Supplied:
    raised = {row.task_id: [defect.defect_id for defect in raised_in(row)] for row in dataset.rows()}
    supplied: Supplied = defaultdict(list)
    for line, test in read_numbered(path, SuppliedTest):
        if test.task_id not in raised:
            raise McrError(f"{path}:{line}: {unknown('task', test.task_id, raised)[:300]}")
        if test.defect_id not in raised[test.task_id]:
            problem = unknown("defect", test.defect_id, raised[test.task_id])
            raise McrError(f"{path}:{line}: {problem} (a test belongs to the task in which its defect is New)")
        if test.file:
            if not (file := path.parent / test.file.replace("\\", "/")).is_file():
                raise McrError(f"{path}:{line}: there is no file {file}")
            test = test.replace(code=read_text(file), file=None)
        if test not in supplied[test.task_id, test.defect_id]:
            supplied[test.task_id, test.defect_id].append(test)
    if not supplied:
        raise McrError(f"{path}:1: holds no tests")
    return dict(supplied)
