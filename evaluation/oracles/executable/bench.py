"""Running one task's tests on its reviewed head, its fixed heads and revisions, each time in a fresh copy."""

import asyncio
import os
import shlex
import shutil
import uuid
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from mcr.evaluation.checkouts import CodeSource, CodeUnavailable
from mcr.evaluation.oracles.executable.commands import Commands
from mcr.evaluation.oracles.executable.environments import Environment, Environments
from mcr.evaluation.oracles.executable.outcomes import from_exit_status, from_report, unfinished
from mcr.evaluation.oracles.executable.records import DefectTest, Outcome, Revision, Validation
from mcr.evaluation.oracles.executable.sandbox import NO_SUCH_PROGRAM, Broken, Job, Ran, Sandbox, fill
from mcr.evaluation.oracles.executable.subjects import Subject
from mcr.evaluation.oracles.executable.trees import BadPath, copy_entry, inside, source_files, write_files
from mcr.files import MAX_RECORD_BYTES
from mcr.hashing import digest
from mcr.progress import progress
from mcr.records.tasks import Task
from mcr.settings import Settings

T = TypeVar("T")

VALIDATION_RUNS = 2
_AS_IT_IS: Mapping[str, bytes | None] = {}


class Workshop:
    """What all benches share."""

    def __init__(self, settings: Settings, code: CodeSource, sandbox: Sandbox) -> None:
        self.time_limit, self.code, self.sandbox = settings.test_time_limit, code, sandbox
        self.environments = Environments(settings, code, sandbox)
        self._workers = settings.sandbox_workers or os.cpu_count() or 1

    def conditions(self, commands: Commands) -> str:
        """A hash of all that decides an outcome, beside the code and the test."""
        return digest(commands, self.time_limit, self.sandbox.memory_mib, self.sandbox.container, self.sandbox.mounts)

    def for_each(self, job: Callable[[T], Awaitable[None]], items: Iterable[T], label: str) -> None:
        shared = iter(progress(items, label))

        async def work() -> None:
            for item in shared:
                await job(item)

        async def work_side_by_side() -> None:
            await asyncio.gather(*(work() for _ in range(self._workers)))

        asyncio.run(work_side_by_side())

    @contextmanager
    def bench(self, task: Task, commands: Commands) -> Iterator["Bench"]:
        with TemporaryDirectory(prefix="mcr-tests-", ignore_cleanup_errors=True) as folder:
            yield Bench(self, task, commands, Path(folder).resolve())


@dataclass
class Bench:
    """Checks out and sets up nothing until it is needed. Its methods raise Broken and CodeUnavailable."""

    workshop: Workshop
    task: Task
    commands: Commands
    folder: Path
    _environment: Environment | None = None

    async def environment(self) -> Environment:
        """Always the reviewed head's: a test that needs a later dependency is one that no fixer could pass."""
        if not self._environment:
            self._environment = await self.workshop.environments.of(self.task, self.commands, await self._tree())
        return self._environment

    async def prepare(self, subject: Subject) -> tuple[Path, Path]:
        """The reviewed and the fixed tree, once both exist and the environment works."""
        trees = await self._tree(), await self._tree(subject.fixed_sha)
        await self.environment()
        return trees

    async def validate(self, test: DefectTest, subject: Subject) -> Validation:
        reviewed, fixed = await self.prepare(subject)
        for repeat in range(VALIDATION_RUNS):
            outcomes = []
            for tree, head, wanted in ((reviewed, "reviewed", "failed"), (fixed, "fixed", "passed")):
                outcomes.append(outcome := await self._run(test, tree, _AS_IT_IS))
                if outcome.status != wanted:
                    did = "could not run" if outcome.status == "error" else outcome.status
                    problem = f"it {did} on the {head} head{' the second time, so it is flaky' if repeat else ''}"
                    return Validation(problem=problem, output=outcome.output)
            before, after = outcomes
            # Some runners report a file that cannot be loaded as one failed case, named after the file.
            if before.cases and set(before.cases).isdisjoint(after.cases):
                return Validation(problem="its cases did not run on the reviewed head", output=before.output)
        return Validation()

    async def run_on(self, revision: Revision, test: DefectTest) -> Outcome:
        reviewed = await self._tree()
        allowed = {path: content for path, content in revision.files.items() if self._may_change(reviewed, path)}
        outcome = await self._run(test, reviewed, allowed)
        # Is it the revision that stops the test from running, or this machine?
        if outcome.status == "error" and (await self._run(test, reviewed, _AS_IT_IS)).status != "failed":
            raise Broken(f"a kept test no longer fails on the reviewed head: {outcome.output[-300:]}")
        return outcome

    def _may_change(self, reviewed: Path, path: str) -> bool:
        try:
            return not self.commands.protects(path, is_new=not inside(reviewed, path).exists())
        except BadPath:
            return False

    async def _tree(self, fixed_sha: str | None = None) -> Path:
        tree = self.folder / digest(fixed_sha)
        if not tree.exists():
            task = self.task.replace(head_sha=fixed_sha, base_sha=None) if fixed_sha else self.task
            if not await asyncio.to_thread(self.workshop.code.checkout, task, tree):
                raise CodeUnavailable(f"there is no code for {task.repo}")
            shutil.rmtree(tree / ".git")
            if fixed_sha:
                self._restore_protected(await self._tree(), tree)
        return tree

    def _restore_protected(self, reviewed: Path, fixed: Path) -> None:
        """The real fix gets no more freedom than a revision does."""
        for path in {*source_files(reviewed), *source_files(fixed)}:
            original = reviewed / path
            if self.commands.protects(path, is_new=not original.exists()):
                try:
                    write_files(fixed, {path: None})
                    if inside(reviewed, path).is_file():
                        (fixed / path).parent.mkdir(parents=True, exist_ok=True)
                        copy_entry(original, fixed / path)
                except BadPath:
                    continue

    async def _run(self, test: DefectTest, source: Path, changes: Mapping[str, bytes | None]) -> Outcome:
        environment = await self.environment()
        with TemporaryDirectory(dir=self.folder, ignore_cleanup_errors=True) as scratch:
            tree = Path(scratch, "checkout")
            await asyncio.to_thread(copy_entry, source, tree)
            try:
                write_files(tree, changes)
                write_files(tree, {test.path: test.code.encode()})
            except (BadPath, NotADirectoryError, FileExistsError) as error:
                return Outcome(status="error", output=f"[the test could not be put in place: {error}]")
            await asyncio.to_thread(environment.furnish, tree)
            return await self._outcome(test, tree, environment, revised=bool(changes))

    async def _outcome(self, test: DefectTest, tree: Path, environment: Environment, *, revised: bool) -> Outcome:
        given, report = self.commands.given, tree / f"mcr-report-{uuid.uuid4().hex}.xml"

        async def run(command: str) -> Ran:
            script = fill(command, test=shlex.quote(f"./{test.path}"), report=report.name)
            job = Job(script, tree, environment.env, self.workshop.time_limit, image=given.image)
            return await self.workshop.sandbox.run(job)

        if given.build and (built := await run(given.build)).status != 0:
            return unfinished(built, "the build failed")
        ran = await run(self.commands.test)
        if ran.status in NO_SUCH_PROGRAM and not revised:
            raise Broken(f"the test command cannot start (see --sandbox-mount): {ran.output.strip()[-300:]}")
        if "{report}" not in self.commands.test:
            return from_exit_status(ran, given)
        readable = not report.is_symlink() and report.is_file() and report.stat().st_size < MAX_RECORD_BYTES
        return from_report(ran, report.read_bytes() if readable else b"", given)
