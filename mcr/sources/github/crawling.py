"""The crawl stage: scan cheaply, fetch the details of what can still pass, and fetch diffs last."""

import logging
from collections.abc import Callable

from mcr.display.progress import progress
from mcr.display.summary import WORK_MISSING, Summary, paragraphs, plain, table
from mcr.errors import McrError
from mcr.programs.event_loop import run_now
from mcr.records.base import Record
from mcr.settings.base import Section
from mcr.sources.github.access import Access, GitHubSourceSettings, sign_in
from mcr.sources.github.client import Client, GitHubUsage
from mcr.sources.github.replies import GitHubError, GitHubUnreachable, Refused
from mcr.sources.github.repository import RepositoryCrawler
from mcr.sources.github.scanning import RemovedForGood, Scan, ScanScope, crawled_repositories
from mcr.sources.github.selecting import selected_languages, selected_names
from mcr.sources.renames import unite_renamed
from mcr.sources.repo_list import named_repositories
from mcr.storage.files import write_text

log = logging.getLogger(__name__)


class RepositoryCrawl(Record):
    """Unless an error cut it short, scanned = kept + rejected + missing."""

    repo: str
    renamed_to: str | None = None
    scanned: int = 0
    kept: int = 0
    rejected: int = 0
    missing: int = 0
    fetched: int = 0  # These are new or changed since the last crawl.
    error: str | None = None
    gone: bool = False  # It was deleted or made private since it was selected or crawled, which no later run can mend.


class CrawlSummary(Summary):
    repositories: tuple[RepositoryCrawl, ...]
    github: GitHubUsage

    def markdown(self) -> str:
        crawls = self.repositories
        return paragraphs(
            table(
                ["Repository", "Scanned", "Kept", "Rejected", "Missing", "Fetched now"],
                [(each.repo, each.scanned, each.kept, each.rejected, each.missing, each.fetched) for each in crawls],
            ),
            *(f"{it.repo} is now {it.renamed_to}; its tasks keep their ids." for it in crawls if it.renamed_to),
            *(f"{it.repo}{' is gone' if it.gone else ''}: {plain(it.error)}" for it in crawls if it.error),
            self.github.sentence(),
            "Work is missing; the same command finishes it once the cause is gone." if self.exit_status else None,
        )

    @property
    def exit_status(self) -> int:
        return WORK_MISSING if any(each.missing or (each.error and not each.gone) for each in self.repositories) else 0


def crawl_github(given: Section) -> CrawlSummary:
    """Crawl the named repositories, or else the languages' selections, or else all that the workspace knows."""
    settings = GitHubSourceSettings.of(given)
    named = named_repositories(settings)
    names = list({name.lower(): name for name in named or _stored_repositories(settings)}.values())
    access = sign_in(settings)
    with settings.workspace.lock("build"):
        summary = run_now(_crawl_all(access, names, settings))
        summary = _under_first_names(summary, settings)
    if named and summary.repositories and all(each.gone for each in summary.repositories):
        raise McrError(f"GitHub has no {', '.join(names)}, or the token cannot see it; check the name")
    if named:  # A name that the user gave may be a typing mistake, so it must not pass quietly.
        return summary.replace(repositories=tuple(each.replace(gone=False) for each in summary.repositories))
    return summary


def _under_first_names(summary: CrawlSummary, settings: GitHubSourceSettings) -> CrawlSummary:
    """A repository that is new to the crawl may have been read from saved files before, under an earlier name."""
    moved, known = unite_renamed(settings.workspace), crawled_repositories(settings.workspace)
    for address, repository in known.items():
        if repository.name in moved:
            known.put(address, repository.replace(name=moved[repository.name]))
    crawls = (
        each.replace(repo=moved[each.repo], renamed_to=each.renamed_to or each.repo) if each.repo in moved else each
        for each in summary.repositories
    )
    return summary.replace(repositories=tuple(crawls))


def _stored_repositories(settings: GitHubSourceSettings) -> list[str]:
    workspace = settings.workspace
    languages = settings.language or selected_languages(workspace)
    names = [name for language in languages for name in selected_names(workspace, language)]
    if not settings.language:
        crawled = crawled_repositories(workspace).values()
        # Deleting a repository's folder takes it out of the refresh.
        names += [each.current_name for each in crawled if workspace.skipped_file(each.name).parent.exists()]
    if not (names or languages):
        raise McrError("there is nothing to refresh yet; give --repo OWNER/NAME, --language NAME or --from PATH")
    return names


async def _crawl_all(access: Access, names: list[str], settings: GitHubSourceSettings) -> CrawlSummary:
    crawls: list[RepositoryCrawl] = []
    failure: GitHubError | None = None
    done: set[int] = set()
    workspace = settings.workspace

    def mark_unfinished() -> None:
        """This is called only once GitHub has answered, so that a wrong token leaves no mark."""
        for waiting in (name for name in names if not done and name not in {each.repo for each in crawls if each.gone}):
            write_text(workspace.unfinished_file(waiting), f"{waiting}\n", durable=False)

    async with Client(access, settings.concurrency) as client:
        for name in progress(names, "crawl"):
            if isinstance(failure, GitHubUnreachable):
                crawls.append(RepositoryCrawl(repo=name, error="not tried"))
            elif ended := await _crawl_one(client, name, settings, done, mark_unfinished):
                crawl, failure = ended
                crawls.append(crawl.replace(error=str(failure) if failure else None))
                if crawl.gone or not (failure or crawl.missing):
                    for known_as in (name, crawl.repo, crawl.renamed_to or name):
                        workspace.unfinished_file(known_as).unlink(missing_ok=True)
            else:
                workspace.unfinished_file(name).unlink(missing_ok=True)
        return CrawlSummary(repositories=tuple(crawls), github=client.usage)


async def _crawl_one(
    client: Client, name: str, settings: GitHubSourceSettings, done: set[int], begin: Callable[[], None]
) -> tuple[RepositoryCrawl, GitHubError | None] | None:
    """Returns None if the repository was crawled just now under another name, or was removed for good."""
    scan = Scan(client, settings.workspace)
    try:
        await scan.begin(name)
    except RemovedForGood:
        log.warning("A repository is left out, because it was removed for good.")
        return None
    except GitHubError as error:
        return RepositoryCrawl(repo=name, gone=isinstance(error, Refused) and error.status == 404), error
    repository = scan.repository
    if repository.id in done:
        return None
    begin()
    done.add(repository.id)
    scan.update(scope=(scope := _scope(settings, repository.scope)))
    crawler, failure = RepositoryCrawler(client, scan, settings.replace(**dict(scope))), None
    try:
        await crawler.run()
    except GitHubError as error:
        failure = error
    renamed_to = repository.current_name if repository.current_name != repository.name else None
    crawl = RepositoryCrawl(repo=repository.name, renamed_to=renamed_to, fetched=crawler.details.fetched)
    return crawl.replace(**crawler.counts), failure


def _scope(settings: GitHubSourceSettings, last: ScanScope) -> ScanScope:
    """A refresh that names no source keeps the bounds that each repository was crawled with."""
    given = {name: value for name in ScanScope.model_fields if (value := getattr(settings, name))}
    return ScanScope(**given) if settings.repo or settings.repo_file or settings.language else last.replace(**given)
