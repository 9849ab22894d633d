"""The select stage: each language's most starred repositories that meet the criteria."""

from collections import Counter
from contextlib import aclosing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mcr.changes.languages import LANGUAGES, check_languages
from mcr.datasets.removals import Removals
from mcr.display.commands import suggested
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.programs.event_loop import run_now
from mcr.records.base import Record, Time
from mcr.records.hashing import digest
from mcr.settings.github import GitHubSettings, SelectSettings
from mcr.sources.github.access import Access, GitHubSourceSettings, sign_in
from mcr.sources.github.client import Client, GitHubUsage
from mcr.sources.github.criteria import REASONS, CandidateRepository, RepositoryFigures, assess, is_fresh
from mcr.sources.github.replies import GitHubError
from mcr.sources.github.searching import by_stars
from mcr.storage.files import read_records, write_records
from mcr.storage.workspace import Workspace

_CRITERIA = sorted(SelectSettings.model_fields.keys() - GitHubSettings.model_fields.keys() - {"reselect_days"})


class _LastSelection(Record):
    criteria: dict[str, Any]
    host: str | None
    finished_at: Time | None = None


class LanguageSelection(Record):
    language: str
    considered: int
    selected: dict[str, int]  # This gives each repository's stars.
    left_out: dict[str, int]  # Each is counted under its first reason.
    file: str
    error: str | None = None

    def markdown(self) -> str:
        name = LANGUAGES[self.language].github_name
        left_out = "; ".join(f"{REASONS.get(reason, reason)}: {count}" for reason, count in self.left_out.items())
        return paragraphs(
            f"{name}: selected {len(self.selected)} of {self.considered} repositories considered ({self.file})."
            if self.considered or not self.error
            else None,
            table(["Repository", "Stars"], self.selected.items()) if self.selected else None,
            left_out and f"Left out: {left_out}.",
            self.error and f"{name} is unfinished: {plain(self.error)}. The same command finishes it.",
        )


class SelectSummary(Summary):
    languages: tuple[LanguageSelection, ...]
    github: GitHubUsage

    def markdown(self) -> str:
        return paragraphs(*(each.markdown() for each in self.languages), self.github.sentence())

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(each.error for each in self.languages) else 0


def selection_file(workspace: Workspace, language: str) -> Path:
    """Every repository that was considered, and why it was left out."""
    return workspace.root / "selected" / f"{language}.jsonl"


def selected_languages(workspace: Workspace) -> list[str]:
    return [language for language in sorted(LANGUAGES) if selection_file(workspace, language).exists()]


def selected_names(workspace: Workspace, language: str) -> list[str]:
    if language not in selected_languages(workspace):
        raise McrError(f"no repositories are selected for {language}; run {suggested('select', language=language)}")
    return [
        each.repo for each in read_records(selection_file(workspace, language), CandidateRepository) if not each.reasons
    ]


def select_repositories(settings: GitHubSourceSettings, *, keep_criteria: bool = True) -> SelectSummary:
    """With `keep_criteria`, settings that give no criterion stand for those of each language's last selection."""
    if not settings.language:
        raise McrError("name a language to select for, as in `mcr select --language python`")
    check_languages(settings.language)
    access = sign_in(settings)
    keep_criteria &= settings.model_fields_set.isdisjoint(_CRITERIA)
    with settings.workspace.lock("select"):
        return run_now(_select_all(access, settings, keep_criteria))


async def _select_all(access: Access, given: GitHubSourceSettings, keep_criteria: bool) -> SelectSummary:
    selections, reports = given.workspace.table("github_selections", _LastSelection), []
    async with Client(access) as client:
        for language in given.language:
            last, error = selections.get(language), None
            settings = given.replace(**last.criteria) if last and keep_criteria else given
            this = _LastSelection(
                criteria={name: getattr(settings, name) for name in _CRITERIA}, host=access.rest_url.host
            )
            same = last and digest(last.criteria, last.host) == digest(this.criteria, this.host)
            fresh = last and last.finished_at and is_fresh(last.finished_at, settings)
            if not (same and fresh and selection_file(settings.workspace, language).exists()):
                selections.put(language, this)
                if not (error := await _select(client, language, settings)):
                    selections.put(language, this.replace(finished_at=datetime.now(UTC)))
            reports.append(_report(language, settings).replace(error=error))
        return SelectSummary(languages=tuple(reports), github=client.usage)


async def _select(client: Client, language: str, settings: GitHubSourceSettings) -> str | None:
    """Returns what is missing. If the search breaks off, the earlier selection stays."""
    figures = settings.workspace.table("github_figures", RepositoryFigures)
    qualifiers = f'language:"{LANGUAGES[language].github_name}"' + " fork:true" * settings.allow_forks
    considered: list[CandidateRepository] = []
    wanted, removals = settings.top_n, Removals(settings.workspace)
    try:
        async with aclosing(by_stars(client, qualifiers, settings.stars_over)) as candidates:
            async for candidate in candidates:
                if removals.has_repository(candidate.repo):
                    continue
                considered.append(assessed := await assess(client, candidate, settings, figures))
                wanted -= not assessed.reasons
                if not wanted:
                    break
    except GitHubError as error:
        return str(error)
    write_records(selection_file(settings.workspace, language), considered)
    unmeasured = [each.repo for each in considered if "not_measured" in each.reasons]
    return f"GitHub failed to measure {', '.join(unmeasured)}" if unmeasured else None


def _report(language: str, settings: GitHubSourceSettings) -> LanguageSelection:
    path = selection_file(settings.workspace, language)
    considered = list(read_records(path, CandidateRepository)) if path.exists() else []
    return LanguageSelection(
        language=language,
        considered=len(considered),
        selected={each.repo: each.stars for each in considered if not each.reasons},
        left_out=Counter(each.reasons[0] for each in considered if each.reasons),
        file=str(path),
    )
