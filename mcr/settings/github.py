import re
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from mcr.settings.base import Day, Section, Words
from mcr.settings.trust import Harmless, HarmlessInProject

PERMISSIVE_LICENSES = ("MIT", "MIT-0", "Apache-2.0", "BSD-2-Clause", "BSD-3-Clause", "0BSD", "ISC", "Unlicense", "Zlib")
_OWNER_AND_NAME = r"(?P<repo>\w[\w-]*/(?!\.\.?(?:\.git)?(?:[/?#]|$))[\w.-]+?)(?:\.git)?"
_REPOSITORY_FORMS = (
    rf"{_OWNER_AND_NAME}/?",
    rf"(?:(?:https?|ssh|git)://[^/]+/|git@[\w.-]+:|[\w-]+(?:\.[\w-]+)+/){_OWNER_AND_NAME}(?:[/?#].*)?",
)


def repository_name(typed: str) -> str:
    """OWNER/NAME, from itself or from the address of the repository or of any of its pages."""
    for form in _REPOSITORY_FORMS:
        if match := re.fullmatch(form, typed, re.ASCII | re.IGNORECASE):
            return match["repo"]
    shown = re.sub(r"//.*@", "//", typed)  # An address may hold a token.
    raise ValueError(f"{shown[:100]!r} is not a repository; give OWNER/NAME or its URL")


Repositories = Annotated[Words, AfterValidator(lambda names: tuple(dict.fromkeys(map(repository_name, names))))]


class GitHubSettings(Section):
    """A token is never a setting: it is read from GITHUB_TOKEN."""

    github_url: str | None = Field(
        None, description="Use this REST API, such as https://HOST/api/v3, in place of GITHUB_API_URL or github.com."
    )
    github_app_id: int | str | None = Field(None, description="Sign in as this GitHub App, not with GITHUB_TOKEN.")
    github_app_key_file: Path | None = Field(None, description="Read the GitHub App's private key from this PEM file.")
    github_app_installation: int | None = Field(
        None, description="Use this installation id, if the GitHub App has several."
    )


class SelectSettings(GitHubSettings):
    top_n: int = Field(
        50, gt=0, description="Select this many repositories for each language, those with most stars first."
    )
    stars_over: int = Field(100, ge=0, description="Select repositories with more stars than this.")
    prs_over: int = Field(1500, ge=0, description="Select repositories with more pull requests than this.")
    issues_closed_over: float = Field(
        0.4,
        ge=0,
        lt=1,
        description="Select repositories that closed more than this share of their issues. 0 accepts any.",
    )
    contributors_over: int = Field(10, ge=0, description="Select repositories with more contributors than this.")
    active_years: int = Field(
        5, ge=0, le=20, description="Select repositories with commits in each of this many past years."
    )
    licenses: Harmless[Words] = Field(
        PERMISSIVE_LICENSES, description="Accept this licence, given as an SPDX id, or `any`. Repeatable."
    )
    allow_forks: Harmless[bool] = Field(False, description="Select forks too.")
    reselect_days: float = Field(30, ge=0, description="Keep a selection for this many days; 0 selects afresh.")


class CrawlSettings(GitHubSettings):
    repo: Harmless[Repositories] = Field(
        (), description="Read this GitHub repository, given as OWNER/NAME or a URL. Repeatable."
    )
    repo_file: HarmlessInProject[Path | None] = Field(
        None, description="Read the repositories that this file lists, one on each line."
    )
    since: Day = Field(None, description="Take only pull requests opened, or mined commits made, on or after this day.")
    until: Day = Field(None, description="Take only pull requests merged on or before this day.")
    max_prs: int | None = Field(
        None,
        gt=0,
        description="From each repository, take only this many of the newest pull requests that pass the filters.",
    )
    bot_reviews: Harmless[bool] = Field(
        False, description="Also fetch the diffs that bots commented on, to score those bots."
    )

    @model_validator(mode="after")
    def _period_is_not_empty(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"--since {self.since} is after --until {self.until}")
        return self

    def in_period(self, opened: datetime, merged: datetime) -> bool:
        return (self.since or date.min) <= opened.date() and merged.date() <= (self.until or date.max)
