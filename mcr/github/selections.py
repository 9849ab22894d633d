"""Stored selections: every repository that was considered for a language, and why it was left out."""

from pathlib import Path

from mcr.files import read_records
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record, Time
from mcr.workspace import Workspace


class Figures(Record):
    """What a search result does not tell."""

    measured_at: Time
    pull_requests: int
    open_issues: int
    closed_issues: int
    years_with_commits: tuple[bool, ...]  # the last 365 days first
    contributors: int | None = None  # None if not asked for, or too many for GitHub to list


class Candidate(Record):
    format_version: FormatVersion = FORMAT_VERSION
    repo: str
    stars: int
    license: str | None
    fork: bool
    figures: Figures | None = None  # None if it was left out before they were needed
    reasons: tuple[str, ...] = ()  # empty if selected
    detail: str | None = None


def selection_file(workspace: Workspace, language: str) -> Path:
    return workspace.root / "selected" / f"{language}.jsonl"


def stored_languages(workspace: Workspace) -> list[str]:
    return sorted(path.stem for path in (workspace.root / "selected").glob("*.jsonl"))


def selected_names(workspace: Workspace, language: str) -> list[str]:
    return [each.repo for each in read_records(selection_file(workspace, language), Candidate) if not each.reasons]
