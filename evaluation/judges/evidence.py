"""What a model is shown of a change, so that it can tell whether a remark on it is right."""

import asyncio
import logging
from collections.abc import Collection, Iterable
from typing import NamedTuple

from mcr.changes.diffs import format_diff, parse_diff, with_files_first
from mcr.changes.places import numbered_diff
from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.evaluation.checkouts.context import code_context
from mcr.evaluation.checkouts.source import CodeSettings, CodeSource
from mcr.models.questions import Unavailable
from mcr.models.tokens import BYTES
from mcr.programs.git import git
from mcr.records.reviews import Finding
from mcr.records.tasks import Defect, Task

log = logging.getLogger(__name__)

CHARACTERS_IN_A_TOKEN = 3
MOST_CODE = 24_000  # This is in characters.


class ShownChange(NamedTuple):
    title: str
    description: str
    diff: str
    code: str


def code_source(settings: CodeSettings, dataset: Dataset) -> CodeSource:
    """A mined dataset's repository may be gone. Its diffs are enough to go on with."""
    try:
        return CodeSource.of(settings, dataset)
    except McrError as error:
        if settings.local_repo:
            raise
        log.warning("%s. The model sees the diffs alone.", error)
        return CodeSource()


def has_code(task: Task, source: CodeSource) -> bool:
    return bool(task.head_sha and (source.mirrors or source.repository(task.repo)))


def files_named(claims: Iterable[Finding | Defect]) -> set[str | None]:
    return {claim.location.file for claim in claims if claim.location}


async def show_change(task: Task, source: CodeSource, named: Collection[str | None], room: int) -> ShownChange:
    """`room` is in characters. The diff may take all of it; the description and the code add a third at most."""
    code = ""
    if has_code(task, source):
        try:
            task, code = await asyncio.to_thread(_with_code, task, source, named, min(MOST_CODE, room // 4))
        except McrError as error:
            raise Unavailable(str(error)) from None
    description = (task.pr_description or "")[: room // 12]
    return ShownChange(task.pr_title or "", description, fitted_diff(task.whole_diff, named, room), code)


def fitted_diff(diff: str, named: Collection[str | None], room: int) -> str:
    """A diff that is too long keeps the files that remarks name."""
    if len(whole := numbered_diff(diff)) <= room:
        return whole
    return f"{numbered_diff(with_files_first(diff, named) or diff)[:room]}\n[The rest of the diff was cut.]"


def _with_code(task: Task, source: CodeSource, named: Collection[str | None], room: int) -> tuple[Task, str]:
    """An imported task may have only its commits. They then give its diff, and their subjects its description."""
    if not task.whole_diff and (found := source.commits(task)) and found[1]:
        repository, base, head = found[0], str(found[1]), found[2]
        subjects = git(repository, "log", "--reverse", "--no-merges", "--format=%s", f"{base}..{head}")
        task = source.with_diff(task).replace(pr_description=task.pr_description or subjects)
    files = parse_diff(task.whole_diff)
    narrowed = task.replace(cumulative_diff=format_diff([file for file in files if file.path in named] or files))
    return task, code_context(source, narrowed, room // CHARACTERS_IN_A_TOKEN, BYTES)
