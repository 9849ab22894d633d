"""`command:CMD`: any program as the reviewer, run once for each task in a fresh checkout, in the sandbox."""

import asyncio
import logging
import os
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from mcr.datasets.dataset import Dataset
from mcr.errors import McrError
from mcr.evaluation.checkouts.source import CodeSource, CodeUnavailable
from mcr.evaluation.reviewers.command_contract import TaskFolder
from mcr.evaluation.reviewers.command_line import DEFAULT_TIME_LIMIT, CommandLine
from mcr.evaluation.reviewers.confinement import Confinement, answers_for
from mcr.evaluation.reviewers.protocol import Reviewer, ReviewerSettings
from mcr.evaluation.reviewers.task_prompt import build_prompt, prompt_fields
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.programs.git import git
from mcr.programs.program_files import ProgramFinder
from mcr.programs.sandbox import Ran, SandboxBroken
from mcr.records.hashing import digest
from mcr.records.reviews import Review, Usage
from mcr.records.tasks import Task
from mcr.storage.files import write_text
from mcr.storage.masking import is_secret_name, masked_command, masked_output, replacements, revealed
from mcr.storage.workspace import folder_name

DIFF_ALONE = "saw the diff alone, with no checkout (--local-repo or --clone gives it one)"
_AGENT_SETTINGS = ("RB_CONFIG_", "RB_MODEL_BASE_URL")
_NOT_FOUND = ("No such file", "not found", "No module named", "Cannot find module", "Read-only file system")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CommandReviewer:
    identity: Identity
    command: str = field(repr=False)  # It may hold an API key.
    confinement: Confinement = field(repr=False)
    source: CodeSource
    settings: ReviewerSettings = field(repr=False)
    instructions: str
    logs: Path

    async def review(self, task: Task, repeat: int, caller: Caller) -> Review:
        # The folder is outside the workspace, so that no path that the command sees leads to the answer key.
        scratch = TemporaryDirectory(prefix="review-", ignore_cleanup_errors=True)
        try:
            return await self._review_in(Path(scratch.name).resolve(), task, repeat)
        except (CodeUnavailable, SandboxBroken) as error:
            return Review(status="unscored", reason=masked_output(str(error), self._masks()))
        finally:
            await asyncio.to_thread(scratch.cleanup)

    async def _review_in(self, folder: Path, task: Task, repeat: int) -> Review:
        files, variables = await asyncio.to_thread(self._prepare, folder, task)
        limit = self.settings.time_limit or DEFAULT_TIME_LIMIT
        ran = await self.confinement.run(self.command, folder, variables, passed_variables(self.settings), limit)
        log_file = self.logs / f"{folder_name(task.task_id)}{f'.{repeat + 1}' if repeat else ''}.log"
        write_text(log_file, masked_output(ran.output, self._masks()), durable=False)
        review = await asyncio.to_thread(self._outcome, files, ran, limit)
        if review.status != "ok":
            log.warning(
                "%s gave no review of %s: %s. See %s", self.identity.name, task.task_id, review.reason, log_file
            )
        usage = (review.usage or Usage()).replace(seconds=ran.seconds)
        return review.replace(usage=usage, notes=review.notes + (() if files.has_code else (DIFF_ALONE,)))

    def _outcome(self, files: TaskFolder, ran: Ran, limit: float) -> Review:
        if ran.status is None:
            return Review.possible_outage(f"it ran past the time limit of {limit:g} s")
        review = files.read_review(
            self._masks(keep_words=True), all_lines=self.settings.all_lines, exit_status=ran.status
        )
        if not (ran.status and review.may_be_outage):
            return review
        last_line = masked_output(ran.output, self._masks()).strip().rpartition("\n")[2][:200]
        reason = ": ".join(filter(None, [review.reason, last_line]))
        if any(sign in ran.output for sign in _NOT_FOUND) and not self.confinement.is_open:
            reason += " (the sandbox shows only its task and its program; see --sandbox-mount)"
        return review.replace(reason=reason)

    def _masks(self, *, keep_words: bool = False) -> dict[str, str]:
        passed = passed_variables(self.settings)
        return replacements(passed, self.command, self.confinement.wrapper, keep_words=keep_words)

    def _prepare(self, folder: Path, task: Task) -> tuple[TaskFolder, dict[str, str]]:
        if checkout := self.source.checkout(task, folder / "repo"):
            diff = task.cumulative_diff or git(checkout.folder, "diff", checkout.base, checkout.head)
            task = task.replace(base_sha=checkout.base, head_sha=checkout.head, cumulative_diff=diff)
        elif task.cumulative_diff is None and not task.code_diff.diff:
            raise CodeUnavailable("the task has no diff, and there is no checkout; try --local-repo or --clone")
        files = TaskFolder(folder, task, self.confinement.place_of(folder), has_code=checkout is not None)
        prompt = build_prompt(task, self.settings.without_download(), instructions=self.instructions).prompt
        return files, files.write(folder_name(self.identity.name), prompt, passed_variables(self.settings))


def passed_variables(settings: ReviewerSettings) -> dict[str, str]:
    return {name: os.environ[name] for name in settings.pass_env if name in os.environ} | _agent_settings()


def _agent_settings() -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if name.startswith(_AGENT_SETTINGS)}


def build(name: str, argument: str, settings: ReviewerSettings, dataset: Dataset) -> Reviewer:
    return command_reviewer(name, CommandLine.parse(argument), settings, dataset)


def command_reviewer(name: str, command: CommandLine, settings: ReviewerSettings, dataset: Dataset) -> CommandReviewer:
    named = settings.reviewers.get(name)
    if named and named.prompt:
        raise McrError(
            f"reviewers.{name}: a command takes `instructions`, which are added to our prompt, but no `prompt`"
        )
    instructions = (named and named.instructions) or ""
    wrapper = CommandLine.parse(revealed(settings.command_wrapper)) if settings.command_wrapper else None
    if wrapper or not settings.sandbox_command:  # A program need not exist outside its container.
        (wrapper or command).check_starts()
    for variable in sorted(set(settings.pass_env) - set(os.environ)):
        log.warning("--pass-env: %s is not set.", variable.partition("=")[0])
    source, passed = CodeSource.of(settings, dataset), passed_variables(settings)
    finder = ProgramFinder(answers_for(settings, dataset, source), passed | command.variables)
    for line in filter(None, [wrapper, command]):
        line.add_to(finder)
    confinement = Confinement.choose(settings, finder, source, wrapper.text if wrapper else "", passed)
    if withheld := sorted(finder.files.withheld) if confinement.mounts and not confinement.is_open else ():
        shown = ", ".join(map(str, withheld[:3])) + (", ..." if len(withheld) > 3 else "")
        log.warning("%s is not shown %s, which may hold answers or keys; see --sandbox-mount.", name, shown)
    shaping_values = {
        name: masked_command(value)
        for name, value in sorted(passed.items())
        if not (is_secret_name(name) or name.upper().endswith(("_PROXY", "PATH")))
    }
    shaping = {
        "command": command.shown,
        "wrapper": wrapper and wrapper.shown,
        "files": command.file_hashes | (wrapper.file_hashes if wrapper else {}),
        "pass_env": sorted(set(settings.pass_env) & set(os.environ)),
        "agent_settings": digest(_agent_settings()),
        "code": source.coverage,
        "max_prompt_tokens": settings.max_prompt_tokens,
        "all_lines": settings.all_lines,
    }
    identity = Identity(
        name=name,
        settings=shaping,
        watched={"program": finder.files.fingerprint, "values": digest(shaping_values)[:16]}
        | ({"sandbox": "none"} if confinement.is_open else {}),
        unsandboxed=confinement.is_open,
        **prompt_fields(instructions),
    )
    logs = settings.dir.absolute() / "logs" / folder_name(name)
    return CommandReviewer(identity, command.text, confinement, source, settings, instructions, logs)
