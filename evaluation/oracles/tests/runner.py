"""Running one task's tests on its reviewed head, its fixed heads and revisions, each time in a fresh copy."""

import asyncio
import os
import shlex
import shutil
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TypeVar

from mcr.display.progress import progress
from mcr.evaluation.checkouts.source import CodeUnavailable
from mcr.evaluation.oracles.tests.commands import commands_for
from mcr.evaluation.oracles.tests.defects import RaisedDefect
from mcr.evaluation.oracles.tests.environments import Environment
from mcr.evaluation.oracles.tests.outcomes import from_exit_status, from_report, unfinished
from mcr.evaluation.oracles.tests.plan import Plan
from mcr.evaluation.oracles.tests.records import DefectTest, Execution, RevisedCode, Validation
from mcr.evaluation.oracles.tests.trees import BadPath, copy_entry, inside, source_files, write_files
from mcr.models.session import Calls
from mcr.programs.event_loop import run_now
from mcr.programs.sandbox import NO_SUCH_PROGRAM, Ran, SandboxBroken, SandboxJob, fill
from mcr.records.hashing import digest
from mcr.records.tasks import DatasetRow
from mcr.storage.files import MAX_RECORD_BYTES

T = TypeVar("T")

VALIDATION_RUNS = 2


class Runner:
    """Runs one task's tests.

    It checks out and sets up nothing until it must, and raises SandboxBroken and CodeUnavailable.
    """

    def __init__(self, plan: Plan, row: DatasetRow, folder: Path) -> None:
        self.row, self.commands = row, commands_for(row, plan.settings)
        self._plan, self._folder, self._time_limit = plan, folder, plan.settings.test_time_limit
        self._trees: dict[str | None, Path] = {}
        self._environment: Environment | None = None
        sandbox = plan.sandbox
        # This hashes all that decides an outcome, beside the code and the test.
        self.conditions = digest(self.commands, self._time_limit, sandbox.memory_mib, sandbox.container, sandbox.mounts)

    async def environment(self) -> Environment:
        """This is always the reviewed head's environment, because no fixer could pass a test that needs a later
        dependency.
        """
        if not self._environment:
            self._environment = await self._plan.environments.of(self.row, self.commands, await self._tree())
        return self._environment

    async def prepare(self, raised: RaisedDefect) -> tuple[Path, Path]:
        """The reviewed and the fixed tree, once both exist and the environment works."""
        trees = await self._tree(), await self._tree(raised.fixed_sha)
        await self.environment()
        return trees

    async def validation(self, test: DefectTest, raised: RaisedDefect) -> Validation:
        address = digest(test.path, test.code, self.row.head_sha, raised.fixed_sha, self.conditions)
        self._plan.store.subjects.note(self.row.pr, address)
        if not (validation := self._plan.store.validations.get(address)):
            self._plan.store.validations.put(address, validation := await self._validate(test, raised))
        return validation

    async def _validate(self, test: DefectTest, raised: RaisedDefect) -> Validation:
        reviewed, fixed = await self.prepare(raised)
        for repeat in range(VALIDATION_RUNS):
            outcomes = []
            for tree, head, wanted in ((reviewed, "reviewed", "failed"), (fixed, "fixed", "passed")):
                outcomes.append(outcome := await self._run(test, tree, {}))
                if outcome.status != wanted:
                    did = "could not run" if outcome.status == "error" else outcome.status
                    problem = f"it {did} on the {head} head{' the second time, so it is flaky' if repeat else ''}"
                    return Validation(problem=problem, output=outcome.output)
            before, after = outcomes
            # Some runners report a file that cannot be loaded as one failed case, named after the file.
            if before.cases and set(before.cases).isdisjoint(after.cases):
                return Validation(problem="its cases did not run on the reviewed head", output=before.output)
        return Validation()

    async def run_on(self, revision: RevisedCode, test: DefectTest) -> Execution:
        reviewed = await self._tree()
        allowed = {path: content for path, content in revision.files.items() if self._may_change(reviewed, path)}
        outcome = await self._run(test, reviewed, allowed)
        # This tells whether the revision stops the test from running, or this machine does.
        if outcome.status == "error" and (await self._run(test, reviewed, {})).status != "failed":
            raise SandboxBroken(f"a kept test no longer fails on the reviewed head: {outcome.output[-300:]}")
        return outcome

    def _may_change(self, reviewed: Path, path: str) -> bool:
        try:
            return not self.commands.protects(path, is_new=not inside(reviewed, path).exists())
        except BadPath:
            return False

    async def _tree(self, fixed_sha: str | None = None) -> Path:
        if fixed_sha not in self._trees:
            tree = Path(mkdtemp(dir=self._folder))
            task = self.row.replace(head_sha=fixed_sha, base_sha=None) if fixed_sha else self.row
            if not await asyncio.to_thread(self._plan.code.checkout, task, tree):
                raise CodeUnavailable(f"there is no code for {task.repo}")
            shutil.rmtree(tree / ".git")
            if fixed_sha:
                self._restore_protected(await self._tree(), tree)
            self._trees[fixed_sha] = tree
        return self._trees[fixed_sha]

    def _restore_protected(self, reviewed: Path, fixed: Path) -> None:
        """The real fix may change no more files than a revision may."""
        for path in {*source_files(reviewed), *source_files(fixed)}:
            original = reviewed / path
            if self.commands.protects(path, is_new=not original.exists()):
                with suppress(BadPath):
                    write_files(fixed, {path: None})
                    if inside(reviewed, path).is_file():
                        (fixed / path).parent.mkdir(parents=True, exist_ok=True)
                        copy_entry(original, fixed / path)

    async def _run(self, test: DefectTest, source: Path, changes: Mapping[str, bytes | None]) -> Execution:
        environment = await self.environment()
        with TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as scratch:
            tree = Path(scratch, "checkout")
            await asyncio.to_thread(copy_entry, source, tree)
            try:
                write_files(tree, changes)
                write_files(tree, {test.path: test.code.encode()})
            except (BadPath, NotADirectoryError, FileExistsError) as error:
                return Execution(status="error", output=f"[the test could not be put in place: {error}]")
            await asyncio.to_thread(environment.copy_additions, tree)
            return await self._outcome(test, tree, environment, revised=bool(changes))

    async def _outcome(self, test: DefectTest, tree: Path, environment: Environment, *, revised: bool) -> Execution:
        given, report = self.commands.given, tree / f"mcr-report-{uuid.uuid4().hex}.xml"

        async def run(command: str) -> Ran:
            script = fill(command, test=shlex.quote(f"./{test.path}"), report=report.name)
            job = SandboxJob(script, tree, environment.env, self._time_limit, image=given.image)
            return await self._plan.sandbox.run(job)

        if given.build and (built := await run(given.build)).status != 0:
            return unfinished(built, "the build failed")
        ran = await run(self.commands.test)
        if ran.status in NO_SUCH_PROGRAM and not revised:
            raise SandboxBroken(f"the test command cannot start (see --sandbox-mount): {ran.output.strip()[-300:]}")
        if "{report}" not in self.commands.test:
            return from_exit_status(ran, given)
        readable = not report.is_symlink() and report.is_file() and report.stat().st_size < MAX_RECORD_BYTES
        return from_report(ran, report.read_bytes() if readable else b"", given)


class _DryRunRunner(Runner):
    """A runner for dry runs. It runs no code, and assumes that every untried test will be kept."""

    async def prepare(self, raised: RaisedDefect) -> tuple[Path, Path]:
        return self._folder, self._folder

    async def _validate(self, test: DefectTest, raised: RaisedDefect) -> Validation:
        return Validation()

    async def run_on(self, revision: RevisedCode, test: DefectTest) -> Execution:
        return Execution(status="passed")


def for_each_task(
    plan: Plan,
    calls: Calls,
    job: Callable[[Runner, T], Awaitable[None]],
    items: Iterable[tuple[DatasetRow, T]],
    label: str,
) -> None:
    """Runs the job for each task, with `--sandbox-workers` of them at a time."""
    shared, runner = iter(progress(items, label)), _DryRunRunner if calls.counts_only else Runner

    async def work() -> None:
        for row, item in shared:
            with TemporaryDirectory(prefix="mcr-tests-", ignore_cleanup_errors=True) as folder:
                await job(runner(plan, row, Path(folder).resolve()), item)

    async def work_side_by_side() -> None:
        await asyncio.gather(*(work() for _ in range(plan.settings.sandbox_workers or os.cpu_count() or 1)))

    run_now(work_side_by_side())
