"""AACR-Bench: valid comments in `positive_samples.json`, and invalid ones in `negative_samples.json`."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated

from pydantic import Field, RootModel, StringConstraints

from mcr.changes.languages import language_code
from mcr.evaluation.formats.files import find_files
from mcr.evaluation.formats.single_round import PullUrl, Remark, entry, pull_of, single_round
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow, Defect, Location
from mcr.storage.files import read_json
from mcr.storage.workspace import Workspace

_NAMES = "Code Defect", "Maintainability and Readability", "Performance", "Security Vulnerability"
_CATEGORIES = {name.lower(): name for name in _NAMES}


class _AacrComment(Record):
    note: Remark
    path: str | None = None
    side: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None
    from_line: int | None = None
    to_line: int | None = None
    category: str | None = None
    context: str | None = None
    is_ai_comment: bool | None = None
    source_model: str | None = None

    def entry(self) -> Defect:
        kept = self.model_dump(include={"side", "context", "is_ai_comment", "source_model"}, exclude_none=True)
        location = Location.at(self.path, self.from_line, self.to_line) if self.path else None
        return entry(
            self.note,
            taxonomy=_CATEGORIES.get((self.category or "").strip().lower(), self.category),
            location=location,
            **kept,
        )


class _AacrPull(Record):
    url: PullUrl = Field(alias="githubPrUrl")
    source_commit: str | None = None
    target_commit: str | None = None
    project_main_language: str | None = None
    comments: list[_AacrComment]


def read_rows(path: Path, _: Workspace | None = None) -> list[DatasetRow]:
    pulls: dict[tuple[str, int], _AacrPull] = {}
    valid: dict[tuple[str, int], list[Defect]] = defaultdict(list)
    invalid: dict[tuple[str, int], list[Defect]] = defaultdict(list)
    for file in reversed(find_files(path, "*_samples.json", "dataset/*_samples.json")):
        entries = invalid if "negative" in file.name.lower() else valid  # Nothing inside the files tells them apart.
        for pull in read_json(file, RootModel[list[_AacrPull]]).root:
            pulls.setdefault(pull_id := pull_of(pull.url), pull)
            entries[pull_id] += [comment.entry() for comment in pull.comments]
    return [
        single_round(
            *pull_id,
            valid[pull_id],
            invalid[pull_id],
            language=language_code(pull.project_main_language or ""),
            base_sha=pull.source_commit,
            head_sha=pull.target_commit,
        )
        for pull_id, pull in sorted(pulls.items())
    ]
