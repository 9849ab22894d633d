"""A shell command as the user typed it, made ready to run in another folder."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from mcr.errors import McrError
from mcr.programs.program_files import ProgramFinder, file_hash
from mcr.storage.masking import masked_command

DEFAULT_TIME_LIMIT = 30 * 60  # This is the limit in ReviewBench's contract.
_WORD = re.compile(r"""(?P<redirect>>+\s*)?(?P<word>(?:[^\s'"\\;&|<>()]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)""")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_PREFIX = re.compile(r"[\w-]+=")  # This finds the start of --option=FILE or VARIABLE=FILE.
# Other files are left out of the identity: a log that the command adds to would make it a new reviewer on every run.
_SCRIPT_OR_SETTINGS = re.compile(
    r"\.(py|sh|bash|[cm]?[jt]s|rb|pl|php|lua|jar|toml|ya?ml|ini|cfg|md|j2)$", re.IGNORECASE
)


@dataclass(frozen=True)
class CommandLine:
    text: str  # This goes to `sh -c`. A word that names a file of the current folder has become its absolute path.
    shown: str  # This is the command as it was typed, with any API key masked.
    file_hashes: dict[str, str]  # These are hashes of the scripts and settings files that it names.
    named: tuple[Path, ...] = ()  # These are all the files that it names.

    @classmethod
    def parse(cls, typed: str) -> "CommandLine":
        if not typed.strip():
            raise McrError("the command is empty; write command:CMD, such as 'command:python my_agent.py'")
        if problem := subprocess.run(["sh", "-n", "-c", typed], capture_output=True, text=True).stderr.strip():
            raise McrError(f"{masked_command(typed)!r} is not a shell command: {problem}")
        hashes, named = {}, []

        def anchor(found: re.Match[str]) -> str:
            word = "".join(shlex.split(found["word"]))
            prefix = match[0] if (match := _PREFIX.match(word)) else ""
            name = word.removeprefix(prefix)
            path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib raises for an unknown ~user)
            is_program_on_path = not typed[: found.start()].strip() and "/" not in name and shutil.which(name)
            if found["redirect"] or is_program_on_path or not os.path.isfile(path):  # noqa: PTH113 (or a long name)
                return found[0]
            if _SCRIPT_OR_SETTINGS.search(name) or os.access(path, os.X_OK):
                hashes[name] = file_hash(path)
            named.append(path.absolute())
            # The path is not resolved, because a virtual environment's python is a link.
            return prefix + shlex.quote(str(path.absolute()))

        text = _WORD.sub(anchor, typed.strip())
        return cls(text, masked_command(typed), hashes, tuple(named))

    @property
    def _words(self) -> list[str]:
        return ["".join(shlex.split(found["word"])) for found in _WORD.finditer(self.text)]

    @property
    def variables(self) -> dict[str, str]:
        """Returns the variables that the command sets, such as PATH or PYTHONPATH, which say where its files are."""
        assignments = (word.partition("=") for word in self._words if _ASSIGNMENT.match(word))
        return {name: os.path.expandvars(value) for name, _, value in assignments}

    def add_to(self, finder: ProgramFinder) -> None:
        finder.add_command(self.text, self.named)

    def check_starts(self) -> None:
        """Refuse a mistyped command before it is counted as failing on every task."""
        words = self._words
        program = next((word for word in words if not _ASSIGNMENT.match(word)), "")
        if not program:
            raise McrError(f"{self.shown!r} names no program")
        if "$" in program or any(word.startswith("PATH=") for word in words):
            return  # Only the shell can tell.
        if path := shutil.which(program):
            _check_interpreter(Path(path))
        elif Path(program).is_file():
            raise McrError(
                f"cannot start {program}: it is not executable; run `chmod +x` on it, or name its interpreter"
            )
        elif "/" in program or not _is_shell_word(program):
            raise McrError(f"cannot start {program}: no such program in {Path.cwd()} or on PATH")


def _is_shell_word(word: str) -> bool:
    return not subprocess.run(["sh", "-c", 'command -v -- "$1"', "sh", word], capture_output=True).returncode


def _check_interpreter(program: Path) -> None:
    with program.open("rb") as file:
        shebang = re.match(rb"#! *(?:\S*/env +(?![-\w]+=|-))?([^ \t\n]+)", file.read(512))
    if shebang and not shutil.which(interpreter := os.fsdecode(shebang[1])):
        raise McrError(f"cannot start {program}: its first line names {interpreter!r}, which is not installed")
