"""Coding agents, which revise a head from findings alone."""

import asyncio
import json
import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mcr.errors import McrError
from mcr.evaluation.checkouts.source import CodeSource, CodeUnavailable
from mcr.evaluation.oracles.tests.model_fixer import ModelFixer
from mcr.evaluation.oracles.tests.records import RevisedCode
from mcr.evaluation.oracles.tests.settings import TestsSettings
from mcr.evaluation.oracles.tests.trees import TooLarge, changes_since, snapshot
from mcr.evaluation.reviewers.command_line import DEFAULT_TIME_LIMIT, CommandLine
from mcr.evaluation.runs.results import Identity
from mcr.models.caller import Caller
from mcr.models.models import is_model, model_forms, resolve_model
from mcr.models.questions import CallError
from mcr.programs.program_files import Answers, ProgramFinder
from mcr.programs.sandbox import NO_SUCH_PROGRAM, Sandbox, SandboxBroken, SandboxJob
from mcr.prompts import render, template_hash
from mcr.records.reviews import Finding
from mcr.records.tasks import Task
from mcr.storage.files import write_text
from mcr.storage.masking import masked_command, masked_output, replacements, revealed

_INPUTS = "export MCR_PROMPT_FILE={env}/prompt.txt MCR_FINDINGS_FILE={env}/findings.json RB_DIFF={env}/diff.patch"


@dataclass(frozen=True)
class CommandFixer:
    """Any program. It runs in the sandbox, which keeps the tests from it, but has the network."""

    spec: str  # This is the command as it was typed.
    command: CommandLine
    sandbox: Sandbox
    time_limit: float
    pass_env: tuple[str, ...]
    mounts: tuple[Path, ...]  # These are the program's own files.

    @property
    def identity(self) -> Identity:
        runs_in = {"container": self.sandbox.container, "image": self.sandbox.image}
        settings = {"files": self.command.file_hashes, "pass_env": sorted(self._passed())} | runs_in
        typed = Identity(name=self.spec, prompt_hash=template_hash("revise_command"), settings=settings)
        return typed.replace(name=masked_command(self.spec), stored_fingerprint=typed.fingerprint)

    def _passed(self) -> dict[str, str]:
        return {name: os.environ[name] for name in self.pass_env if os.environ.get(name)}

    async def revise(self, task: Task, findings: Sequence[Finding], checkout: Path, caller: Caller) -> None:
        if caller.counts_only:
            return
        variables = self._passed() | {"PATH": f"{os.environ.get('PATH', os.defpath)}:{sys.base_prefix}/bin"}
        script = f'{_INPUTS}\nsh -c {shlex.quote(self.command.text)} <"$MCR_PROMPT_FILE"'
        listed = [finding.model_dump(include={"title", "description", "location"}) for finding in findings]
        with TemporaryDirectory(prefix="mcr-fixer-") as folder:
            inputs = Path(folder)
            write_text(inputs / "prompt.txt", render("revise_command", diff=task.whole_diff, findings=findings))
            write_text(inputs / "findings.json", json.dumps(listed, ensure_ascii=False))
            write_text(inputs / "diff.patch", task.whole_diff)
            job = SandboxJob(
                script, checkout, inputs, self.time_limit, network=True, variables=variables, mounts=self.mounts
            )
            ran = await self.sandbox.run(job)
        if ran.status != 0:
            hint = " (the sandbox hides your files; see --sandbox-mount)" if ran.status in NO_SUCH_PROGRAM else ""
            output = masked_output(ran.output.strip(), replacements(self._passed(), self.command.text))
            raise SandboxBroken(f"the fixer {ran.ending('--time-limit')}{hint}: {output[-300:]}")


# `revise` edits the checkout in place, and is handed no test, answer key or later commit.
Fixer = ModelFixer | CommandFixer


def choose_fixer(spec: str, settings: TestsSettings, sandbox: Sandbox) -> Fixer:
    if is_model(spec):
        return ModelFixer(resolve_model(settings, "fixer", spec), settings.fixer_calls)
    if not spec.startswith("command:"):
        raise McrError(f"unknown fixer {spec!r}; write {', '.join(model_forms())} or command:CMD")
    spec = revealed(spec)
    command = CommandLine.parse(spec.removeprefix("command:"))
    if sandbox.kind != "container":
        command.check_starts()
    finder = ProgramFinder(Answers((settings.dir.resolve(),)), command.variables)
    command.add_to(finder)
    limit, mounts = settings.time_limit or DEFAULT_TIME_LIMIT, tuple(sorted(finder.files.shown))
    return CommandFixer(spec, command, sandbox, limit, settings.pass_env, mounts)


@dataclass(frozen=True)
class RevisionJob:
    address: str
    fixer: Fixer
    code: CodeSource
    task: Task
    findings: Sequence[Finding]

    @property
    def pr(self) -> str:
        return self.task.pr


async def revise(job: RevisionJob, caller: Caller) -> tuple[str, RevisedCode]:
    """A fixer that fails is no reviewer's fault, so it gives an error and not an empty revision."""
    with TemporaryDirectory(prefix="mcr-revision-", ignore_cleanup_errors=True) as folder:
        checkout = Path(folder, "checkout").resolve()
        try:
            await asyncio.to_thread(job.code.checkout, job.task, checkout)
            before = await asyncio.to_thread(snapshot, checkout)
            await job.fixer.revise(job.task, job.findings, checkout, caller)
            return job.address, RevisedCode(files=await asyncio.to_thread(changes_since, before, checkout))
        except (CallError, SandboxBroken, CodeUnavailable, TooLarge, PermissionError) as error:
            return job.address, RevisedCode(error=str(error))
