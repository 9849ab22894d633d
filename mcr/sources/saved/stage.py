"""The crawl stage for a folder of saved pull requests."""

from collections.abc import Iterator
from pathlib import Path

from mcr.datasets.removals import Removals, head_mark
from mcr.display.progress import progress
from mcr.display.summary import Summary, paragraphs, plain
from mcr.errors import McrError
from mcr.records.hashing import digest
from mcr.records.pulls import PullRequest, Rejection
from mcr.settings.base import Section
from mcr.settings.building import SavedSourceSettings
from mcr.settings.github import CrawlSettings
from mcr.settings.workspace import WorkspaceSettings
from mcr.sources.renames import unite_renamed
from mcr.sources.repo_list import named_repositories
from mcr.sources.saved.parsing import read_saved, repo_of_file
from mcr.storage.files import write_records, write_text


class SavedFolderSummary(Summary):
    pull_requests: int
    unreadable: tuple[str, ...]
    removed: int = 0  # They were removed for good, so they are not read in again.
    renamed: dict[str, str] = {}  # This gives each repository's first name, by its later one.

    def markdown(self) -> str:
        problems = "\n".join(f"- Rejected: {plain(problem)}" for problem in self.unreadable)
        return paragraphs(
            f"Read {self.pull_requests} saved pull requests.",
            f"Left out, because they were removed for good: {self.removed}." if self.removed else None,
            *(f"{first} is now {later}; its tasks keep their ids." for later, first in self.renamed.items()),
            problems,
        )


class SavedFolderSettings(WorkspaceSettings, SavedSourceSettings, CrawlSettings):
    pass


def read_saved_folder(given: Section) -> SavedFolderSummary:
    """Add the folder's pull requests to the workspace. Those that it held before stay there."""
    settings = SavedFolderSettings.of(given)
    if not (folder := settings.from_):
        raise McrError("give the folder of saved pull requests with --from")
    if settings.max_prs:
        raise McrError("--max-prs bounds a crawl of GitHub; with --from, use --since and --until, or --limit later")
    workspace = settings.workspace
    repos = {repo.lower() for repo in named_repositories(settings)}
    source = f"saved-{digest(str(folder.resolve()), sorted(repos))[:8]}"
    read: dict[tuple[str, int], Path] = {}
    rejections, unfinished = [], workspace.unfinished_file(source)
    with workspace.lock("build"):
        removals, removed, removed_repos = Removals(workspace), 0, set()
        for path in progress(saved_files(folder), "read"):
            try:
                pull = read_saved(path)
                if twin := read.get((pull.repo, pull.number)):
                    raise McrError(f"{path}:1: {pull.pr_id} is also in {twin}")
            except (McrError, OSError) as error:
                pr_id = f"{repo_of_file(path)}#{path.stem}"
                if not removals.has_pull(pr_id):
                    rejections.append(Rejection(pr=pr_id, reasons=("unreadable",), detail=str(error)))
                continue
            if removals.has(head_mark(pull.number, pull.head_sha, whole_repository=True)):
                removed_repos.add(pull.repo)
            if removals.has_pull(pull.pr_id, pull.repo_id, pull.head_sha):
                removed += 1
            elif (not repos or pull.repo.lower() in repos) and _in_period(pull, settings):
                if not read:
                    write_text(unfinished, f"{folder}\n")
                read[pull.repo, pull.number] = path
                write_text(workspace.pull_file(pull.repo, pull.number), pull.to_json() + "\n", durable=False)
        if rejections and not read:
            raise McrError(f"{rejections[0].detail}\nNo file in {folder} is a saved pull request.")
        write_records(workspace.skipped_file(source), rejections)
        for repo, number in [each for each in read if each[0] in removed_repos]:  # It came back under another name.
            workspace.pull_file(repo, number).unlink()
            removed += bool(read.pop((repo, number)))
        renamed = unite_renamed(workspace)
        unfinished.unlink(missing_ok=True)
    unreadable = tuple(each.detail or "" for each in rejections)
    return SavedFolderSummary(pull_requests=len(read), unreadable=unreadable, removed=removed, renamed=renamed)


def _in_period(pull: PullRequest, settings: CrawlSettings) -> bool:
    """Commit times stand in for dates that were not saved."""
    commits = [commit.committed_at for commit in pull.commits]
    opened, merged = pull.created_at or min(commits, default=None), pull.merged_at or max(commits, default=None)
    return settings.in_period(opened, merged) if opened and merged else not (settings.since or settings.until)


def numbered_pulls(folder: Path, numbers: set[str]) -> Iterator[PullRequest]:
    return (read_saved(path) for path in saved_files(folder) if path.stem in numbers)


def saved_files(folder: Path) -> list[Path]:
    files = sorted(
        path
        for pattern in ("*", "*/*")
        for path in folder.glob(pattern)
        if path.suffix.lower() == ".json" and path.name != "index.json" and not path.name.startswith(".")
    )
    if not files:
        cause = "holds no saved pull requests" if folder.is_dir() else "is not a folder"
        raise McrError(f"{folder} {cause}; --from takes a folder of OWNER__NAME/NUMBER.json files")
    return files
