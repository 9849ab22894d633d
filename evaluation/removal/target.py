"""What is to be removed, under every name and id that the workspace knows it by."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mcr.datasets.dataset import Dataset
from mcr.datasets.removals import Removals, commit_mark, head_mark, id_mark, name_mark, plain_name
from mcr.errors import McrError
from mcr.records.pulls import PullRequest
from mcr.records.tasks import DatasetRow
from mcr.sources.github.scanning import crawled_repositories
from mcr.sources.mining.outcomes import FixCandidate
from mcr.sources.renames import PullIdentity, aliases
from mcr.storage.files import read_json, read_records
from mcr.storage.workspace import Workspace

_NAME = re.compile(r"(?:https?://[^/]+/)?([\w.-]+/[\w.-]+?)(?:\.git)?(?:(?:#|/pull/)(\d+)(?:[/#?].*)?)?/?", re.I)


@dataclass
class Target:
    """What is to be removed. All names are in lower case, except those in `pulls`."""

    repos: set[str] = field(default_factory=set)  # These repositories are removed whole.
    names: set[str] = field(default_factory=set)  # These name single pull requests.
    # Each is a repository's id, with a pull request's number or None.
    github_ids: set[tuple[int, int | None]] = field(default_factory=set)
    # This and the fields below hold what the search found.
    pulls: set[str] = field(default_factory=set)
    homes: set[str] = field(default_factory=set)  # These are the repositories of those pull requests.
    task_ids: set[str] = field(default_factory=set)
    shas: set[str] = field(default_factory=set)
    comment_ids: set[int] = field(default_factory=set)
    head_marks: set[str] = field(default_factory=set)

    def has(self, pr: str, repo: str | None = None) -> bool:
        name = plain_name(pr)
        return pr in self.pulls or name in self.names or (repo or name.partition("#")[0]).lower() in self.repos

    @property
    def asked_marks(self) -> list[str]:
        return [name_mark(name) for name in sorted(self.repos | self.names)]

    @property
    def marks(self) -> list[str]:
        found = {*map(name_mark, self.pulls), *(id_mark(*each) for each in self.github_ids), *self.head_marks}
        return sorted({*self.asked_marks, *found, *map(commit_mark, self.shas)})

    @cached_property
    def mention(self) -> re.Pattern[str]:
        """Finds its names and task ids in a text, and never those of #120 for #12."""
        repos = [
            repo for repo in self.repos if "/" in repo
        ]  # A mined repository's name is a single word, which others use too.
        spellings = [rf"{re.escape(repo)}(?:#\d+|(?![\w-]|\.\w))" for repo in repos]
        spellings += [rf"{re.escape(repo.replace('/', '__'))}-\d+(?:_round\d+)?(?![\w-])" for repo in repos]
        known = re.compile("|".join(spellings) or "(?!)", re.IGNORECASE)
        others = (name for name in {*self.names, *self.pulls, *self.task_ids} if not known.fullmatch(name))
        spellings += [rf"{re.escape(name)}(?![^\W_])" for name in sorted(others, key=len, reverse=True)]
        return re.compile(rf"(?<![^\W_])(?<!-)(?:{'|'.join(spellings) or '(?!)'})", re.IGNORECASE)

    def _add_heads(self, pr: str, number: int | None, heads: Iterable[str | None], repo: str | None) -> None:
        self.pulls.add(pr)
        self.homes.update(filter(None, [repo]))
        self.shas.update(shas := list(filter(None, heads)))
        for sha in shas[-1:] if number is not None else ():
            whole = (repo or "").lower() in self.repos
            self.head_marks |= {head_mark(number or 0, sha), head_mark(number or 0, sha, whole_repository=whole)}

    def add_rows(self, rows: Sequence[DatasetRow]) -> None:
        self._add_heads(rows[0].pr, rows[0].pr_number, (row.head_sha for row in rows), rows[0].repo)
        for row in rows:
            self.task_ids.add(row.task_id)
            self.comment_ids.update(each for entry in row.ground_truth.entries() for each in entry.comment_ids)

    def add_crawled(self, pull: PullRequest) -> None:
        commits = (commit.sha for commit in (*pull.commits, *pull.displaced_commits))
        self._add_heads(pull.pr_id, pull.number, (*commits, *pull.diffs, pull.head_sha), pull.repo)
        self.comment_ids.update(each.id for each in (*pull.inline_comments, *pull.reviews, *pull.conversation))


def find_target(workspace: Workspace, typed: Sequence[str], datasets: Sequence[Dataset]) -> Target:
    target, crawled = Target(), [(path, read_json(path, PullIdentity)) for path in workspace.pull_files()]
    known = list(_known_names(workspace, (identity for _, identity in crawled)))
    listed = {plain_name(pr) for dataset in datasets for pr in dataset.manifest.pulls}
    mined = {repo.lower() for dataset in datasets for repo in dataset.manifest.provenance.places}
    for text in (each.strip() for each in typed):
        if found := _NAME.fullmatch(plain_name(text)):
            names, ids = _same_repository(found[1], known)
            number = int(found[2]) if found[2] else None
            target.github_ids.update((each, number) for each in ids)
            target.repos.update(() if found[2] else names)
            target.names.update(f"{name}#{number}" for name in names if found[2])
        elif plain_name(text) in listed:
            target.names.add(plain_name(text))
        elif text.lower() in mined or Removals(workspace).has_repository(text):
            target.repos.add(text.lower())
        else:
            raise McrError(f"{text!r} is no pull request or repository; write OWNER/NAME#NUMBER or OWNER/NAME")
    seen: set[str] = set()
    for dataset in datasets:
        entries = dataset.manifest.pulls
        # A mined or imported row may tell its repository, where its name does not.
        unread = {pr for pr, entry in entries.items() if entry.hash not in seen}
        for rows in dataset.pulls_of({pr for pr in unread if target.has(pr) or (target.repos and "#" not in pr)}):
            seen.add(entries[rows[0].pr].hash)
            if target.has(rows[0].pr, rows[0].repo):
                target.add_rows(rows)
    for path, identity in crawled:
        if target.has(f"{identity.repo}#{identity.number}"):
            target.add_crawled(read_json(path, PullRequest))
    for path in candidate_files(workspace, target):
        target.shas.update(filter(None, (each.head_sha for each in read_records(path, FixCandidate))))
    return target


def candidate_files(workspace: Workspace, target: Target) -> list[Path]:
    """Returns the files of what mining found, kept or not, in the repositories that are removed whole."""
    paths = workspace.root.glob("mined/**/candidates.jsonl")
    return [path for path in paths if path.parent.name.lower() in target.repos]


def _known_names(workspace: Workspace, crawled: Iterable[PullIdentity]) -> Iterator[set[str | int]]:
    """Each set holds names and ids of one repository."""
    for repository in crawled_repositories(workspace).values():
        yield {repository.id, repository.name.lower(), repository.current_name.lower()}
    for alias in aliases(workspace).values():
        yield {alias.name.lower(), alias.first_name.lower(), *filter(None, [alias.repo_id])}
    for repo, repo_id in {(each.repo.lower(), each.repo_id) for each in crawled if each.repo_id}:
        yield {repo, repo_id}


def _same_repository(name: str, known: Sequence[set[str | int]]) -> tuple[set[str], set[int]]:
    same: set[str | int] = {name}
    while further := [each for each in known if each & same and not each <= same]:
        same.update(*further)
    return {each for each in same if isinstance(each, str)}, {each for each in same if isinstance(each, int)}
