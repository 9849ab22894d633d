"""`command:CMD`: any program as the reviewer, run once for each task in a fresh checkout."""

import asyncio
import logging
import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.evaluation.checkouts.source import CodeSource, CodeUnavailable
from mcr.evaluation.reviewers.command_contract import TaskFolder
from mcr.evaluation.reviewers.command_line import DEFAULT_TIME_LIMIT, CommandLine
from mcr.evaluation.reviewers.protocol import Reviewer, ReviewerSettings
from mcr.evaluation.reviewers.task_prompt import build_prompt
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.programs.git import git
from mcr.programs.processes import minimal_environment, run_process
from mcr.prompts import template_hash
from mcr.records.hashing import digest
from mcr.records.reviews import Review, Usage
from mcr.records.tasks import Task
from mcr.storage.workspace import folder_name

DIFF_ALONE = "saw the diff alone, with no checkout (--local-repo or --clone gives it one)"
_STARTED = "mcr: the wrapper has started the command"
_AGENT_SETTINGS = ("RB_CONFIG_", "RB_MODEL_BASE_URL")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CommandReviewer:
    identity: Identity
    arguments: tuple[str, ...]
    source: CodeSource
    settings: ReviewerSettings
    instructions: str
    logs: Path

    async def review(self, task: Task, repeat: int, caller: Caller) -> Review:
        # Outside the workspace, so that no path that the command sees leads to the answer key.
        scratch = TemporaryDirectory(prefix="review-", ignore_cleanup_errors=True)
        try:
            return await self._review_in(Path(scratch.name).resolve(), task, repeat)
        except CodeUnavailable as error:
            return Review(status="unscored", reason=str(error))
        finally:
            await asyncio.to_thread(scratch.cleanup)

    async def _review_in(self, folder: Path, task: Task, repeat: int) -> Review:
        files, variables, notes = await asyncio.to_thread(self._prepare, folder, task)
        limit = self.settings.time_limit or DEFAULT_TIME_LIMIT
        log_file = self.logs / f"{folder_name(task.task_id)}{f'.{repeat + 1}' if repeat else ''}.log"
        env = minimal_environment(self._passed()) | variables
        finished = await run_process(self.arguments, cwd=files.checkout, env=env, time_limit=limit, log=log_file)
        if self.settings.command_wrapper and _STARTED.encode() not in log_file.read_bytes():
            return Review(status="unscored", reason=f"--command-wrapper did not start the command; see {self.logs}")
        try:
            if finished.timed_out:
                raise ValueError(f"it ran past the time limit of {limit:g} s")
            if finished.exit_status:
                raise ValueError(f"it exited with status {finished.exit_status}")
            review = files.read_review()
        except ValueError as error:
            log.warning("%s failed on %s: %s. See %s", self.identity.name, task.task_id, error, log_file)
            review = Review(status="failed", reason=str(error))
        return review.replace(usage=(review.usage or Usage()).replace(seconds=finished.seconds), notes=notes)

    def _passed(self) -> list[str]:
        return [*self.settings.pass_env, *_agent_settings()]

    def _prepare(self, folder: Path, task: Task) -> tuple[TaskFolder, dict[str, str], tuple[str, ...]]:
        if checkout := self.source.checkout(task, folder / "repo"):
            diff = task.cumulative_diff or git(checkout.folder, "diff", checkout.base, checkout.head)
            task = task.replace(base_sha=checkout.base, head_sha=checkout.head, cumulative_diff=diff)
        elif task.cumulative_diff is None and not task.code_diff.diff:
            raise CodeUnavailable("the task has no diff, and there is no checkout; try --local-repo or --clone")
        files = TaskFolder(folder, task)
        prompt = build_prompt(task, self.settings.without_download(), instructions=self.instructions).prompt
        variables = files.write(folder_name(self.identity.name), prompt, self._passed())
        return files, variables, () if checkout else (DIFF_ALONE,)


def _agent_settings() -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if name.startswith(_AGENT_SETTINGS)}


def build(name: str, argument: str, settings: ReviewerSettings, dataset: Dataset) -> Reviewer:
    named = settings.reviewers.get(name)
    if named and named.prompt:
        raise McrError(
            f"reviewers.{name}: a command takes `instructions`, which are added to our prompt, but no `prompt`"
        )
    instructions = (named and named.instructions) or ""
    command = CommandLine.parse(argument)
    wrapper = CommandLine.parse(settings.command_wrapper) if settings.command_wrapper else None
    (wrapper or command).check_starts()  # a wrapped program need not exist outside its container
    wrapped = shlex.quote(f"echo {_STARTED}\n{command.text}")
    line = f"{wrapper.text} sh -c {wrapped}" if wrapper else command.text
    for variable in sorted(set(settings.pass_env) - set(os.environ)):
        log.warning("--pass-env: %s is not set.", variable.partition("=")[0])
    source = CodeSource.of(settings, dataset)
    shaping = {
        "command": argument,
        "wrapper": settings.command_wrapper,
        "files": command.file_hashes | (wrapper.file_hashes if wrapper else {}),
        "pass_env": sorted(set(settings.pass_env) & set(os.environ)),
        "agent_settings": digest(_agent_settings()),
        "code": source.coverage,
        "max_prompt_tokens": settings.max_prompt_tokens,
    }
    identity = Identity(name=name, prompt_hash=digest(template_hash("review"), instructions)[:16], settings=shaping)
    logs = settings.dir.absolute() / "logs" / folder_name(name)
    return CommandReviewer(identity, ("sh", "-c", line), source, settings, instructions, logs)
