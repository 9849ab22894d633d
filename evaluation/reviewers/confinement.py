"""The sandbox of a reviewer under test, which shows it its task and its own program."""

import logging
import os
import re
import shlex
import site
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from mcr.changes.diffs import parse_diff
from mcr.datasets.dataset import Dataset
from mcr.evaluation.checkouts.source import CodeSource
from mcr.evaluation.reviewers.command_contract import TaskFolder
from mcr.evaluation.reviewers.protocol import ReviewerSettings
from mcr.programs.event_loop import run_now
from mcr.programs.installations import MCR_SAMPLES
from mcr.programs.processes import minimal_environment
from mcr.programs.program_files import Answers, ProgramFinder
from mcr.programs.sandbox import Ran, Sandbox, SandboxBroken, SandboxJob, choose_sandbox
from mcr.records.tasks import Task

_STARTED = "mcr: the wrapper has started the command\n"

log = logging.getLogger(__name__)


def answers_for(settings: ReviewerSettings, dataset: Dataset, source: CodeSource) -> Answers:
    repositories = set(source.local.values())
    names = {pr.partition("#")[0].lower() for pr in dataset.manifest.pulls}

    @cache
    def is_repository(folder: Path) -> bool:
        if folder in repositories or not os.path.isfile(config := folder / ".git" / "config"):  # noqa: PTH113
            return folder in repositories
        remotes = re.findall(r"(?m)^\s*url *=.*?([\w.-]+/[\w.-]+?)(?:\.git)?/?$", config.read_text("utf-8", "replace"))
        return any(remote.lower() in names for remote in remotes)

    @cache
    def changed() -> set[str]:
        return {file.path for row in dataset.rows() for file in parse_diff(row.whole_diff)}

    folders = (settings.dir, MCR_SAMPLES, *filter(None, [settings.from_]))
    return Answers(tuple(path.resolve() for path in folders), is_repository, lambda path: path in changed())


@dataclass(frozen=True)
class Confinement:
    sandbox: Sandbox
    wrapper: str = ""
    mounts: tuple[Path, ...] = ()
    is_wrapper_the_sandbox: bool = False

    @classmethod
    def choose(
        cls, settings: ReviewerSettings, finder: ProgramFinder, source: CodeSource, wrapper: str, passed: Iterable[str]
    ) -> "Confinement":
        """A wrapper that is seen to hide the answers, such as a container, serves as the sandbox.

        Any other wrapper runs inside our sandbox.
        """
        answers = [*finder.answers.folders, *source.local.values()]
        alone = cls(Sandbox("none", settings.sandbox_memory), wrapper, is_wrapper_the_sandbox=True)
        if wrapper and alone._hides([*answers, Path.home()], passed):
            return alone
        sandbox = choose_sandbox(settings, answers)
        for mount in sandbox.mounts:
            finder.add_mount(mount)
        hidden = (*sandbox.hidden, *(path.resolve() for path in finder.files.covered))
        return cls(replace(sandbox, hidden=hidden), wrapper, tuple(sorted(finder.files.shown)))

    @property
    def is_open(self) -> bool:
        return self.sandbox.kind == "none" and not self.is_wrapper_the_sandbox

    def place_of(self, folder: Path) -> Path:
        """Where the command finds the task's folder."""
        return folder if self.sandbox.kind == "none" else Path("/checkout")

    async def run(
        self, command: str, folder: Path, variables: Mapping[str, str], passed: Iterable[str], limit: float
    ) -> Ran:
        """Raises SandboxBroken if the command never began."""
        with TemporaryDirectory(prefix="mcr-empty-") as empty:
            ran = await self.sandbox.run(self._job(command, folder, Path(empty), variables, passed, limit))
        before, started, output = ran.output.partition(_STARTED) if self.wrapper else ("", _STARTED, ran.output)
        if not started:
            raise SandboxBroken(f"--command-wrapper did not start the command: {before.strip()[-300:]}")
        return Ran(ran.status, before + output, ran.seconds)

    def _job(
        self, command: str, folder: Path, empty: Path, variables: Mapping[str, str], passed: Iterable[str], limit: float
    ) -> SandboxJob:
        own = {name: os.environ[name] for name in passed if name in os.environ}
        exported = dict(variables) | {"PYTHONUSERBASE": site.getuserbase()}
        if self.sandbox.kind == "none":  # A container's client needs its settings in the home folder.
            exported |= minimal_environment()
        if self.sandbox.kind != "container":
            own = minimal_environment() | own
        exports = " ".join(shlex.quote(f"{name}={value}") for name, value in exported.items())
        line = f"{self.wrapper} sh -c {shlex.quote(f'echo {_STARTED}{command}')}" if self.wrapper else command
        script = f"export {exports}\n{self._links_at_home()}cd repo\nexec sh -c {shlex.quote(line)}"
        return SandboxJob(
            script, folder, empty, limit, network=True, env_placeholder=False, variables=own, mounts=self.mounts
        )

    def _links_at_home(self) -> str:
        """A tool looks for its settings in its own home folder, so what the user shows of theirs is linked there."""
        mounts = self.sandbox.mounts if self.sandbox.kind == "bubblewrap" else ()
        links = {path: path.relative_to(Path.home()) for path in mounts if path.is_relative_to(Path.home())}
        return "".join(
            f"(cd; mkdir -p -- {shlex.quote(str(link.parent))}; ln -s -- {shlex.join([str(path), str(link)])} || :)\n"
            for path, link in links.items()
        )

    def _hides(self, private: Iterable[Path], passed: Iterable[str]) -> bool:
        """A container can have a folder of the same name, so they are told apart by their inodes."""
        inodes = {str(path): path.stat().st_ino for path in private if path.exists()}
        with TemporaryDirectory(prefix="review-") as folder:
            place = Path(folder).resolve()
            variables = TaskFolder(place, Task(task_id="probe"), place).write("probe", "", passed)
            listing = f"ls -di {shlex.join(inodes)} 2>/dev/null; echo listed"
            try:
                ran = run_now(self.run(listing, place, variables, passed, 1800))
            except SandboxBroken as error:
                log.warning("%s", error)
                return False
        seen = re.findall(r"(?m)^ *(\d+) (.+)", ran.output)
        return "listed" in ran.output and not any(inodes.get(path) == int(inode) for inode, path in seen)
