"""A task's code, as a new repository of two commits that knows nothing of what came later."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.programs.git import borrow_objects, git, lacks_objects
from mcr.records.tasks import Task
from mcr.settings.base import Section
from mcr.settings.commands import CommandSettings
from mcr.settings.workspace import WorkspaceSettings
from mcr.storage.workspace import folder_name

_REPO = re.compile(r"\w[\w.-]*/(?!\.+$)[\w.-]+")
_SHA = re.compile(r"[0-9a-fA-F]{7,64}")
_ANY_REPO = ""


class CodeSettings(CommandSettings, WorkspaceSettings):
    pass


class CodeUnavailable(McrError):
    """A commit is missing or a clone failed. It is no reviewer's fault, so the task is unscored."""


@dataclass(frozen=True)
class Checkout:
    """`base` and `head` hold the real commits' files under new shas: a real sha would need the real history."""

    folder: Path
    base: str
    head: str


@dataclass(frozen=True)
class CodeSource:
    local: dict[str, Path] = field(default_factory=dict)  # Each clone is under its OWNER/NAME in lower case.
    mirrors: Path | None = None  # This is None without --clone.
    clone_url: str = ""

    @classmethod
    def of(cls, given: Section, dataset: Dataset | None) -> "CodeSource":
        """`given` must hold the fields of `CodeSettings`."""
        settings = CodeSettings.of(given)
        made = dataset.manifest.provenance if dataset else None
        local = dict(_local_repository(given, made.places if made else ()) for given in settings.local_repo)
        if dataset and made and (first := made.details.get("repository")):
            local = _with_mined(dataset.name, made.places or {dataset.name: first}, local)
        url = str(Path(settings.clone_url).resolve()) if ":" not in settings.clone_url else settings.clone_url
        return cls(local, settings.dir.resolve() / "mirrors" if settings.clone else None, url.rstrip("/"))

    @property
    def has_code(self) -> bool:
        return bool(self.local or self.mirrors)

    @property
    def coverage(self) -> str:
        """Says which repositories have code.

        That shapes a review, while the place that the code comes from does not.
        """
        return "all" if self.mirrors or _ANY_REPO in self.local else " ".join(sorted(self.local)) or "none"

    def repository(self, repo: str | None) -> Path | None:
        """Returns the full repository, which holds later commits and so must never reach a reviewer.

        The first use of a mirror clones it.
        """
        if local := self.local.get((repo or "").lower()) or self.local.get(_ANY_REPO):
            return local
        if not (self.mirrors and repo and _REPO.fullmatch(repo)):
            return None
        mirror = self.mirrors / f"{folder_name(repo.lower())}.git"
        with FileLock(mirror.with_suffix(".lock")):
            if not mirror.exists():
                _clone(f"{self.clone_url}/{repo}", mirror)
        return mirror

    def commits(self, task: Task) -> tuple[Path, str | None, str] | None:
        """Returns the repository with the task's real base and head in it, or None where there is no code for the
        task.
        """
        if not task.head_sha or not (repository := self.repository(task.repo)):
            return None
        head = self._commit(repository, task.head_sha)
        base = self._base(repository, task.base_sha, head)
        if lacks_objects(repository, "--no-walk", head, *filter(None, [base])):
            raise CodeUnavailable(f"{repository} lacks files of {head[:12]}; if it is a partial clone, use a full one")
        return repository, base, head

    def with_diff(self, task: Task) -> Task:
        """An imported task may have only its commits, which then give its diff."""
        if task.whole_diff or not (found := self.commits(task)) or not found[1]:
            return task
        diff = git(found[0], "diff-tree", "-p", "-M", "--no-ext-diff", "--no-textconv", str(found[1]), found[2])
        return task.replace(cumulative_diff=diff)

    def checkout(self, task: Task, folder: Path) -> Checkout | None:
        """Fill `folder` with the task's head. Raises CodeUnavailable where there should be code and is none."""
        if not (found := self.commits(task)):
            return None
        try:
            return _two_commits(*found, folder)
        except McrError as error:
            raise CodeUnavailable(f"cannot check out {found[2][:12]} of {found[0]}: {error}") from None

    def _base(self, repository: Path, named: str | None, head: str) -> str | None:
        if not named:
            # This reads the commit's own text, because git says that there is no parent where a shallow clone ends.
            parent = re.match(r"tree \w+\nparent (\w+)", git(repository, "cat-file", "commit", head))
            return self._commit(repository, parent[1]) if parent else None
        base = self._commit(repository, named)
        try:
            # Some benchmarks name the base branch's tip, which can be later than the head.
            return git(repository, "merge-base", base, head).strip()
        except McrError:
            raise CodeUnavailable(f"{repository} lacks the history that joins {base[:12]} and {head[:12]}") from None

    def _commit(self, repository: Path, sha: str) -> str:
        if not _SHA.fullmatch(sha):
            raise CodeUnavailable(f"{sha!r} is not a commit's sha")
        if repository.parent == self.mirrors and not _resolve(repository, sha):
            # The heads of pull requests are on no branch, so a clone does not bring them.
            with FileLock(repository.with_suffix(".lock")):
                _remote(repository, "fetch", "--quiet", "--no-tags", "origin", f"{sha}:refs/kept/{sha}")
        if commit := _resolve(repository, sha):
            return commit
        raise CodeUnavailable(
            f"{repository} lacks commit {sha[:12]}; run `git fetch origin {sha}` there, or use --clone"
        )


def _with_mined(dataset_name: str, places: dict[str, str], given: dict[str, Path]) -> dict[str, Path]:
    """A mined dataset remembers its repositories, so the user names only those that have moved."""
    if _ANY_REPO in given:
        if len(places) > 1:
            raise McrError(f"{dataset_name} holds {', '.join(places)}; say which one with --local-repo NAME=PATH")
        return given
    local = {repo.lower(): Path(place) for repo, place in places.items()} | given
    for repo, place in places.items():
        if not local[repo.lower()].is_dir():
            raise McrError(
                f"{dataset_name} was mined from {place}, which is gone; give its place with --local-repo {repo}=PATH"
            )
    return {_ANY_REPO: next(iter(local.values()))} | local


def _local_repository(given: str, mined: Iterable[str]) -> tuple[str, Path]:
    repo, named, place = given.partition("=")
    if not (named and (_REPO.fullmatch(repo) or repo.lower() in map(str.lower, mined))):
        repo, place = _ANY_REPO, given
    path = Path(place).expanduser().resolve()
    try:
        git(path, "rev-parse", "--git-dir")
    except McrError as error:
        raise McrError(f"--local-repo {given}: not a usable git repository ({error})") from None
    return repo.lower(), path


def _resolve(repository: Path, sha: str) -> str | None:
    name, kind, *_ = git(repository, "cat-file", "--batch-check", input=f"{sha}^{{commit}}\n").split()
    return name if kind == "commit" else None


def _remote(folder: Path, *arguments: str | Path) -> None:
    try:
        git(folder, *arguments, remote=True)
    except McrError as error:
        raise CodeUnavailable(str(error)) from None


def _clone(url: str, mirror: Path) -> None:
    partial = mirror.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    _remote(mirror.parent, "clone", "--quiet", "--bare", "--origin=origin", "--", url, partial)
    partial.rename(mirror)


def _two_commits(source: Path, real_base: str | None, real_head: str, folder: Path) -> Checkout:
    """Borrow the source's objects just long enough to pack those of the two trees."""
    folder.mkdir(parents=True, exist_ok=True)
    link = borrow_objects(source, folder, bare=False)
    try:
        base_tree = f"{real_base}^{{tree}}" if real_base else git(folder, "mktree").strip()
        base = git(folder, "commit-tree", "-m", "Base", base_tree).strip()
        head = git(folder, "commit-tree", "-m", "The change under review", "-p", base, f"{real_head}^{{tree}}").strip()
        git(folder, "pack-objects", "--quiet", "--revs", "--window=0", ".git/objects/pack/pack", input=head + "\n")
    finally:
        link.unlink()
    git(folder, "update-ref", "--stdin", input=f"create refs/heads/main {base}\ncreate refs/heads/review {head}\n")
    git(folder, "symbolic-ref", "HEAD", "refs/heads/review")
    git(folder, "read-tree", "--reset", "-u", head)
    return Checkout(folder, base, head)
