"""Environments, built once for each repository, set-up command and set of dependency files."""

import asyncio
import logging
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mcr.evaluation.checkouts.source import CodeSource
from mcr.evaluation.oracles.tests.commands import Commands
from mcr.evaluation.oracles.tests.settings import TestsSettings
from mcr.evaluation.oracles.tests.trees import BadPath, copy_entry, inside, source_files
from mcr.programs.git import git
from mcr.programs.sandbox import Sandbox, SandboxBroken, SandboxJob
from mcr.records.base import FORMAT_VERSION, FormatVersion, Record
from mcr.records.hashing import digest
from mcr.records.tasks import Task
from mcr.storage.files import read_json, write_json, write_text
from mcr.storage.workspace import folder_name

log = logging.getLogger(__name__)


class _Built(Record):
    format_version: FormatVersion = FORMAT_VERSION
    additions: tuple[str, ...]  # The set-up put these in the checkout, as npm puts node_modules.


@dataclass(frozen=True)
class Environment:
    folder: Path

    @property
    def env(self) -> Path:
        return self.folder / "env"

    @property
    def record(self) -> Path:
        """This file is written last, so a set-up that was cut off is done again."""
        return self.folder / "built.json"

    def copy_additions(self, tree: Path) -> None:
        """Give a tree what the set-up added to its own checkout."""
        for place, path in enumerate(read_json(self.record, _Built).additions):
            with suppress(BadPath):
                if not (target := inside(tree, path)).exists() and target.parent.is_dir():
                    copy_entry(self.folder / "additions" / str(place), target)


class Environments:
    def __init__(self, settings: TestsSettings, code: CodeSource, sandbox: Sandbox) -> None:
        self._settings, self._code, self._sandbox = settings, code, sandbox
        # Builds are remembered, so that a broken one is tried only once in a command.
        self._builds: dict[Path, asyncio.Task[None]] = {}

    async def of(self, task: Task, commands: Commands, head: Path) -> Environment:
        """`head` holds the task's files. Raises SandboxBroken if the set-up fails."""
        needs = [
            (path, (head / path).read_bytes().hex()) for path in source_files(head) if commands.is_dependency_file(path)
        ]
        runtime = self._sandbox.container or (self._sandbox.kind, sys.base_prefix)
        fingerprint = digest(commands.setup, commands.given.build, commands.given.image, runtime, needs)
        name = f"{folder_name(task.repo or 'repository')}-{fingerprint[:12]}"
        environment = Environment(self._settings.dir.resolve() / "environments" / name)
        if not environment.record.exists():
            if environment.folder not in self._builds:
                self._builds[environment.folder] = asyncio.create_task(self._build(environment, task, commands))
            await self._builds[environment.folder]
        return environment

    async def _build(self, environment: Environment, task: Task, commands: Commands) -> None:
        shutil.rmtree(environment.folder, ignore_errors=True)
        environment.env.mkdir(parents=True, exist_ok=True)
        (environment.folder / "additions").mkdir(exist_ok=True)
        with TemporaryDirectory(dir=environment.folder, ignore_cleanup_errors=True) as scratch:
            checkout = Path(scratch, "checkout")
            await asyncio.to_thread(self._code.checkout, task, checkout)
            tracked = set(git(checkout, "ls-files", "-z").split("\0"))
            if script := "\n".join(filter(None, (commands.setup, commands.given.build))):
                log.info("Setting up an environment for %s.", task.repo)
                await self._run(script, environment, checkout, commands)
            additions = _additions(checkout, tracked)
            for place, path in enumerate(additions):
                (checkout / path).rename(environment.folder / "additions" / str(place))
        write_json(environment.record, _Built(additions=additions))

    async def _run(self, script: str, environment: Environment, checkout: Path, commands: Commands) -> None:
        limit, image = self._settings.setup_time_limit, commands.given.image
        job = SandboxJob(script, checkout, environment.env, limit, network=True, env_writable=True, image=image)
        ran = await self._sandbox.run(job)
        write_text(log_file := environment.folder / "setup.log", ran.output)
        if ran.status != 0:
            raise SandboxBroken(f"the set-up {ran.ending('--setup-time-limit')}; see {log_file}")


def _additions(checkout: Path, tracked: set[str]) -> tuple[str, ...]:
    """The topmost files and folders that git did not check out."""
    known = tracked | {parent.as_posix() for path in tracked for parent in Path(path).parents}
    found = []
    for folder, subfolders, names in os.walk(checkout):
        paths = {name: Path(folder, name).relative_to(checkout).as_posix() for name in (*subfolders, *names)}
        found += [path for name, path in paths.items() if path not in known and name not in (".git", "__pycache__")]
        subfolders[:] = [name for name in subfolders if paths[name] in known]
    return tuple(sorted(found))
