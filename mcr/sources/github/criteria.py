"""Measuring a repository against the selection criteria, the cheapest first."""

import re
from datetime import UTC, datetime, timedelta

from mcr.records.base import FORMAT_VERSION, FormatVersion, Record, Time
from mcr.settings.github import SelectSettings
from mcr.sources.github.client import Client
from mcr.sources.github.replies import Failed, Refused
from mcr.storage.store import Table

REASONS = {
    "few_stars": "too few stars",
    "fork": "a fork",
    "license": "licence not accepted",
    "few_prs": "too few pull requests",
    "few_issues_closed": "too few issues closed",
    "inactive": "a year without commits",
    "few_contributors": "too few contributors",
    "unreadable": "gone or forbidden",
    "not_measured": "GitHub failed to answer",
}

_YEAR = timedelta(days=365)
_QUERY = """query Figures($owner: String!, $name: String!) { repository(owner: $owner, name: $name) {
  pullRequests { totalCount } open: issues(states: OPEN) { totalCount } closed: issues(states: CLOSED) { totalCount }
  defaultBranchRef { target { ... on Commit { oid %s } } }
} }"""
_YEAR_QUERY = 'year%d: history(first: 1, since: "%s", until: "%s") { nodes { oid } }'


class RepositoryFigures(Record):
    """What a search result does not tell."""

    measured_at: Time
    pull_requests: int
    open_issues: int
    closed_issues: int
    years_with_commits: tuple[bool, ...]  # The last 365 days come first.
    contributors: int | None = None  # This is None if it was not asked for, or if they are too many for GitHub to list.


class CandidateRepository(Record):
    format_version: FormatVersion = FORMAT_VERSION
    repo: str
    stars: int
    license: str | None
    fork: bool
    figures: RepositoryFigures | None = None  # This is None if the repository was left out before they were needed.
    reasons: tuple[str, ...] = ()  # This is empty if the repository is selected.
    detail: str | None = None


def is_fresh(time: datetime, settings: SelectSettings) -> bool:
    return (datetime.now(UTC) - time) / timedelta(days=1) < settings.reselect_days


async def assess(
    client: Client, candidate: CandidateRepository, settings: SelectSettings, stored: Table[RepositoryFigures]
) -> CandidateRepository:
    """The candidate with its figures, and the reasons to leave it out."""
    if reasons := _reasons_from_search(candidate, settings):
        return candidate.replace(reasons=reasons)
    address = f"{candidate.repo}:{settings.active_years}"
    figures = stored.get(address)
    try:
        if not figures or not is_fresh(figures.measured_at, settings):
            stored.put(address, figures := await _measure(client, candidate.repo, settings.active_years))
        if figures.contributors is None and settings.contributors_over and not _reasons(figures, settings):
            stored.put(address, figures := figures.replace(contributors=await _contributors(client, candidate.repo)))
    except (Refused, Failed) as error:
        reason = "unreadable" if isinstance(error, Refused) else "not_measured"
        return candidate.replace(reasons=(reason,), detail=str(error))
    return candidate.replace(figures=figures, reasons=_reasons(figures, settings))


def _reasons_from_search(candidate: CandidateRepository, settings: SelectSettings) -> tuple[str, ...]:
    accepted = {name.lower() for name in settings.licenses}
    failed = {
        "few_stars": candidate.stars <= settings.stars_over,  # The search index lags behind.
        "fork": candidate.fork and not settings.allow_forks,
        "license": not accepted & {"any", (candidate.license or "").lower()},
    }
    return tuple(reason for reason, applies in failed.items() if applies)


def _reasons(figures: RepositoryFigures, settings: SelectSettings) -> tuple[str, ...]:
    closed_share = figures.closed_issues / max(figures.open_issues + figures.closed_issues, 1)
    failed = {
        "few_prs": figures.pull_requests <= settings.prs_over,
        "few_issues_closed": settings.issues_closed_over > 0 and closed_share <= settings.issues_closed_over,
        "inactive": not all(figures.years_with_commits),
        "few_contributors": figures.contributors is not None and figures.contributors <= settings.contributors_over,
    }
    return tuple(reason for reason, applies in failed.items() if applies)


async def _measure(client: Client, repo: str, years: int) -> RepositoryFigures:
    now = datetime.now(UTC).replace(microsecond=0)
    ends = [(now - back * _YEAR).isoformat() for back in range(years + 1)]
    text = _QUERY % " ".join(_YEAR_QUERY % (back, ends[back + 1], ends[back]) for back in range(years))
    owner, name = repo.split("/")
    reply = await client.query("Figures", {"owner": owner, "name": name}, text=text)
    if reply.errors:
        raise Failed(reply.message) if reply.errors[0]["type"] == "SERVICE_UNAVAILABLE" else Refused(403, reply.message)
    found = reply.body["data"]["repository"]
    branch = found["defaultBranchRef"]  # An empty repository has none.
    return RepositoryFigures(
        measured_at=now,
        pull_requests=found["pullRequests"]["totalCount"],
        open_issues=found["open"]["totalCount"],
        closed_issues=found["closed"]["totalCount"],
        years_with_commits=tuple(bool(branch and branch["target"][f"year{back}"]["nodes"]) for back in range(years)),
    )


async def _contributors(client: Client, repo: str) -> int | None:
    """With one on each page, the last page's number is their count."""
    try:
        reply = await client.get(f"repos/{repo}/contributors", per_page=1)
    except Refused as error:
        if error.status == 403 and "too large" in str(error):
            return None
        raise
    last = re.search(r'[?&]page=(\d+)[^>]*>; rel="last"', reply.headers.get("link", ""))
    return int(last[1]) if last else len(reply.body or ())
