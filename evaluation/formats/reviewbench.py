"""ReviewBench: a golden file for each pull request, which holds false findings as well as true ones."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, RootModel

from mcr.changes.file_kinds import main_language
from mcr.changes.languages import language_code
from mcr.evaluation.formats.files import find_files
from mcr.evaluation.formats.single_round import Remark, entry, single_round
from mcr.records.base import Record
from mcr.records.tasks import DatasetRow, Defect, Location
from mcr.settings.base import AnyCase
from mcr.storage.files import read_json
from mcr.storage.workspace import Workspace


def _owner_and_name(url: str) -> str:
    if not (found := re.fullmatch(r"(?:https?://[^/]+/)?([\w.-]+/[\w.-]+?)(?:\.git)?/?", url.strip())):
        raise ValueError("expected a URL such as https://github.com/OWNER/NAME")
    return found[1]


class _ReviewBenchPull(Record):
    repo: Annotated[str, AfterValidator(_owner_and_name)]
    pr_number: int
    base: str | None = None
    head: str
    # Only the manifest has these.
    title: str | None = ""
    body: str | None = ""
    language: str | None = None

    @property
    def head_id(self) -> tuple[str, int, str]:
        return self.repo, self.pr_number, self.head


class _ReviewBenchFinding(Record):
    message: Remark
    tp_fp: Annotated[Literal["tp", "fp"], AnyCase]
    file: str | None = None
    start_line: int | None = None
    end_line: int | None = None
    severity: str | None = None
    category: str | None = None
    producer: str | None = None

    def entry(self) -> Defect:
        location = Location.at(self.file, self.start_line, self.end_line) if self.file else None
        category = self.category and self.category.strip().lower()
        return entry(self.message, severity=self.severity, taxonomy=category, location=location, producer=self.producer)


class _GoldenFile(Record):
    pr: _ReviewBenchPull
    findings: list[_ReviewBenchFinding]


def read_rows(path: Path, _: Workspace | None = None) -> list[DatasetRow]:
    files = find_files(path, "golden/*.json", "*.json")
    manifest = files[0].resolve().parent.parent / "corpus" / "manifest.json"
    listed = read_json(manifest, RootModel[list[_ReviewBenchPull]]).root if manifest.exists() else []
    described = {pull.head_id: pull for pull in listed}
    goldens = {golden.pr.head_id: golden for golden in (read_json(file, _GoldenFile) for file in files)}
    heads = Counter(head_id[:2] for head_id in goldens)
    languages = {head_id[:2]: language_code(pull.language) for head_id, pull in described.items() if pull.language}
    rows = []
    for head_id, golden in sorted(goldens.items()):
        row = _row(described.get(head_id, golden.pr), golden.findings)
        # One file holds a whole pull request.
        row = row.replace(language=languages.setdefault(head_id[:2], row.language))
        if heads[head_id[:2]] > 1:
            row = row.replace(task_id=f"{row.task_id.removesuffix('_round1')}-{golden.pr.head[:8]}_round1")
        rows.append(row)
    return rows


def _row(pull: _ReviewBenchPull, findings: list[_ReviewBenchFinding]) -> DatasetRow:
    return single_round(
        pull.repo,
        pull.pr_number,
        [finding.entry() for finding in findings if finding.tp_fp == "tp"],
        [finding.entry() for finding in findings if finding.tp_fp == "fp"],
        language=main_language((finding.file or "", 1) for finding in findings) or "unknown",
        pr_title=pull.title,
        pr_description=pull.body,
        base_sha=pull.base,
        head_sha=pull.head,
    )
