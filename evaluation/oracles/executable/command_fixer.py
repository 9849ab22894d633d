"""Any program as the coding agent. It runs in the sandbox, which keeps the tests from it, but has the network."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic_core import to_json

from mcr.calls.caller import Caller
from mcr.evaluation.oracles.executable.environments import network_access
from mcr.evaluation.oracles.executable.sandbox import NO_SUCH_PROGRAM, Broken, Job, Sandbox, python_folders
from mcr.evaluation.oracles.executable.subjects import change_of
from mcr.evaluation.results import Identity
from mcr.evaluation.reviewers.command_line import CommandLine
from mcr.prompts import render, template_hash
from mcr.records.reviews import Finding
from mcr.records.tasks import Task

_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|[^\s'"=;&|<>()]+""")
_INPUTS = "export FIXER_PROMPT={env}/prompt.md FIXER_FINDINGS={env}/findings.json FIXER_DIFF={env}/change.diff"


@dataclass(frozen=True)
class CommandFixer:
    name: str
    command: CommandLine
    sandbox: Sandbox
    time_limit: float
    pass_env: tuple[str, ...]
    image: str

    @property
    def identity(self) -> Identity:
        files = self.command.file_hashes
        return Identity(name=self.name, prompt_hash=template_hash("revise_command"), settings={"files": files})

    async def revise(self, task: Task, findings: Sequence[Finding], checkout: Path, caller: Caller) -> None:
        variables, certificates = network_access()
        variables |= {name: os.environ[name] for name in self.pass_env if name in os.environ}
        variables["PATH"] = f"{os.environ.get('PATH', os.defpath)}:{sys.base_prefix}/bin"
        script = f'{_INPUTS}\nsh -c {shlex.quote(self.command.text)} <"$FIXER_PROMPT"'
        with TemporaryDirectory(prefix="mcr-fixer-") as inputs:
            prompt = render("revise_command", diff=change_of(task), findings=findings)
            listed = [finding.model_dump(include={"title", "description", "location"}) for finding in findings]
            Path(inputs, "prompt.md").write_bytes(prompt.encode())
            Path(inputs, "findings.json").write_bytes(to_json(listed))
            Path(inputs, "change.diff").write_bytes(change_of(task).encode())
            mounts = [*certificates, *_named_files(self.command.text)]
            job = Job(script, checkout, Path(inputs), self.time_limit, network=True, image=self.image)
            ran = await self.sandbox.run(replace(job, variables=variables, mounts=mounts))
        if ran.status != 0:
            cause = "ran past --fixer-time-limit" if ran.status is None else f"exited with status {ran.status}"
            cause += " (the sandbox hides your files; see --sandbox-mount)" if ran.status in NO_SUCH_PROGRAM else ""
            output = ran.output.strip()
            for name in self.pass_env:
                output = output.replace(variables[name], f"${name}") if variables.get(name) else output
            raise Broken(f"the fixer {cause}: {output[-300:]}")


def _named_files(command: str) -> Iterator[Path]:
    """The program and the files that the command names. One in a virtual environment brings all of that."""
    words = [found[1] or found[2] or found[0] for found in _WORD.finditer(command)]
    programs = (shutil.which(word) for word in words if "/" not in word)
    for file in map(Path, filter(os.path.isfile, (*words, *filter(None, programs)))):
        if not file.is_absolute() or file.parent.name == "shims":  # a shim is useless without its version manager
            continue
        if (venv := file.parent.parent).joinpath("pyvenv.cfg").exists():
            yield from (venv, *python_folders((venv / "bin" / "python").resolve().parent.parent))
        elif not file.parent.resolve().is_relative_to("/usr") and file.parent not in python_folders(
            Path(sys.base_prefix)
        ):
            yield file
