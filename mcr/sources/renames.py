"""A renamed or moved repository is the same repository. It keeps its first name, which task ids and splits hold."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path

from mcr.datasets.removals import Removals
from mcr.datasets.versions import BUILT, read_manifest, versions
from mcr.errors import McrError
from mcr.records.base import Record, Time
from mcr.records.pulls import PullRequest, Rejection
from mcr.storage.files import read_json, read_records, write_records, write_text
from mcr.storage.store import Table
from mcr.storage.workspace import Workspace


class Alias(Record):
    name: str
    first_name: str
    repo_id: int | None = None


def aliases(workspace: Workspace) -> Table[Alias]:
    """Each alias is under the later name, in lower case."""
    return workspace.table("repository_aliases", Alias)


class _CommentId(Record):
    id: int


class PullIdentity(Record):
    """The little of a crawled pull request that tells which one it is."""

    repo: str
    repo_id: int | None = None
    number: int
    head_sha: str
    updated_at: Time | None = None
    inline_comments: tuple[_CommentId, ...] = ()


@dataclass
class _Folder:
    name: str
    path: Path
    age: int  # This is the age of its oldest file.
    repo_id: int | None = None
    signs: set[object] = field(default_factory=set)  # Two folders that share one of these hold the same repository.


def unite_renamed(workspace: Workspace) -> dict[str, str]:
    """Move each repository's pull requests under its first name. Gives that name for each later one."""
    if len(list(workspace.crawled.glob("*/"))) < 2:
        return {}
    folders, table = _folders(workspace), aliases(workspace)
    firsts: list[_Folder] = []
    published = _first_versions(workspace)
    folders.sort(key=lambda folder: (published.get(folder.name, inf), folder.age, folder.name))
    moved = {}
    for folder in folders:
        if (alias := table.get(folder.name.lower())) and _may_be_same(alias.repo_id, folder.repo_id):
            folder.signs.add(alias.first_name.lower())
        same = (each for each in firsts if each.signs & folder.signs and _may_be_same(each.repo_id, folder.repo_id))
        if not (first := next(same, None)):
            firsts.append(folder)
            continue
        first.signs |= folder.signs
        first.repo_id = first.repo_id or folder.repo_id
        table.put(folder.name.lower(), Alias(name=folder.name, first_name=first.name, repo_id=first.repo_id))
        _move(workspace, folder, first.name)
        moved[folder.name] = first.name
    return moved


def _may_be_same(one: int | None, other: int | None) -> bool:
    """A name that was given up can be taken by another repository, and GitHub's ids tell the two apart."""
    return one is None or other is None or one == other


def _folders(workspace: Workspace) -> list[_Folder]:
    """Saved files may lack the repository's id. A pull request's number, head and comment ids then tell as much."""
    folders: dict[Path, _Folder] = {}
    for path in workspace.pull_files():
        pull, age = read_json(path, PullIdentity), path.stat().st_mtime_ns
        folder = folders.setdefault(path.parent, _Folder(pull.repo, path.parent, age, signs={pull.repo.lower()}))
        folder.age, folder.repo_id = min(folder.age, age), folder.repo_id or pull.repo_id
        folder.signs.update(filter(None, [pull.repo_id]))
        if pull.inline_comments:
            folder.signs.add((pull.number, pull.head_sha, min(comment.id for comment in pull.inline_comments)))
    return list(folders.values())


def _first_versions(workspace: Workspace) -> dict[str, int]:
    first: dict[str, int] = {}
    for number in reversed(versions(workspace, BUILT)):
        with suppress(McrError):  # A lost manifest must not stop the build that replaces it.
            first |= {pr.partition("#")[0]: number for pr in read_manifest(workspace, BUILT, number).pulls}
    return first


def _move(workspace: Workspace, folder: _Folder, name: str) -> None:
    """Of two records of one pull request, the one that GitHub updated later stays."""
    removals = Removals(workspace)
    for path in folder.path.glob("[0-9]*.json"):
        pull = read_json(path, PullRequest).replace(repo=name)
        target = workspace.pull_file(name, pull.number)
        held = read_json(target, PullIdentity).updated_at if target.exists() else None
        if not (removals.has_pull(pull.pr_id) or (held and pull.updated_at and held > pull.updated_at)):
            write_text(target, pull.to_json() + "\n")
    if (skipped := workspace.skipped_file(folder.name)).exists():
        rejections = read_records(skipped, Rejection)
        renamed = (each.replace(pr=f"{name}#{each.pr.partition('#')[2]}") for each in rejections)
        write_records(workspace.skipped_file(name), renamed)
    shutil.rmtree(folder.path)
