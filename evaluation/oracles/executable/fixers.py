"""Coding agents, which revise a head from findings alone."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

from mcr.calls.caller import Caller
from mcr.calls.models import resolve_model
from mcr.calls.questions import CallError
from mcr.errors import McrError
from mcr.evaluation.checkouts import CodeSource, CodeUnavailable
from mcr.evaluation.oracles.executable.command_fixer import CommandFixer
from mcr.evaluation.oracles.executable.model_fixer import ModelFixer
from mcr.evaluation.oracles.executable.records import Revision
from mcr.evaluation.oracles.executable.sandbox import Broken, Sandbox, any_image
from mcr.evaluation.oracles.executable.trees import TooLarge, changes_since, snapshot
from mcr.evaluation.results import Identity
from mcr.evaluation.reviewers.command_line import CommandLine
from mcr.records.reviews import Finding
from mcr.records.tasks import Task
from mcr.settings import Settings


class Fixer(Protocol):
    """It is handed no test, answer key or later commit."""

    @property
    def identity(self) -> Identity: ...

    async def revise(self, task: Task, findings: Sequence[Finding], checkout: Path, caller: Caller) -> None:
        """Edit the checkout in place."""


def choose_fixer(spec: str, settings: Settings, sandbox: Sandbox) -> Fixer:
    if spec.startswith("openai/"):
        return ModelFixer(resolve_model(settings, "fixer", spec), settings.fixer_calls)
    if not spec.startswith("command:"):
        raise McrError(f"unknown fixer {spec!r}; write openai/NAME or command:CMD")
    command = CommandLine.parse(spec.removeprefix("command:"))
    if sandbox.kind != "container":
        command.check_starts()
    return CommandFixer(spec, command, sandbox, settings.fixer_time_limit, settings.pass_env, any_image(settings))


@dataclass(frozen=True)
class Order:
    key: str
    fixer: Fixer
    code: CodeSource
    task: Task
    findings: tuple[Finding, ...]


async def revise(order: Order, caller: Caller) -> tuple[str, Revision]:
    """A fixer that fails is no reviewer's fault, so it gives an error and not an empty revision."""
    with TemporaryDirectory(prefix="mcr-revision-", ignore_cleanup_errors=True) as folder:
        checkout = Path(folder, "checkout").resolve()
        try:
            await asyncio.to_thread(order.code.checkout, order.task, checkout)
            before = await asyncio.to_thread(snapshot, checkout)
            await order.fixer.revise(order.task, order.findings, checkout, caller)
            return order.key, Revision(files=await asyncio.to_thread(changes_since, before, checkout))
        except (CallError, Broken, CodeUnavailable, TooLarge, PermissionError) as error:
            return order.key, Revision(error=str(error))
