import re
from pathlib import Path, PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field

from mcr import registry
from mcr.errors import unknown
from mcr.settings.base import Section, Texts
from mcr.settings.commands import SandboxSettings
from mcr.settings.parts import PartName
from mcr.settings.trust import Harmless, HarmlessIf


def _relative(path: str) -> str:
    parsed = PurePosixPath(path.replace("\\", "/"))
    if parsed.is_absolute() or not parsed.parts or ".." in parsed.parts or not path.isprintable():
        raise ValueError(f"{path!r} is not a path inside the repository")
    return str(parsed)


RepositoryPath = Annotated[str, AfterValidator(_relative)]


class EnvironmentCommands(Section):
    """An `[environments."OWNER/NAME"]` table of mcr.toml: how to run one test in that repository."""

    setup: str | None = None  # This runs once for each set of dependency files, with the network.
    build: str | None = None  # This runs before each test.
    test: str | None = None
    test_file: RepositoryPath | None = None  # A test is put here.
    failure_statuses: tuple[int, ...] = (1,)
    error_pattern: re.Pattern[str] | None = None  # This finds further output that marks a test as unable to run.
    protected: Texts = ()  # No revision may change these further files.
    dependency_files: Texts = ()  # A change to these further files needs a new environment.
    image: str = ""  # This fills {image} in the container command.
    notes: Harmless[str] = ""  # These are for the model that writes tests.


def _known_oracle(given: str) -> str:
    if (name := given.strip().lower()) not in registry.names("oracle"):
        raise ValueError(unknown("oracle", name, registry.names("oracle")))
    return name


class OracleChoice(Section):
    oracle: Annotated[str, AfterValidator(_known_oracle), HarmlessIf(lambda name: name == "addressed")] = Field(
        "human",
        description="Choose what decides that a finding is right: human (the dataset's answer key), addressed (what "
        "the developer changed next), tests (tests that run), or a plug-in's name.",
    )


class OracleSettings(OracleChoice, SandboxSettings):
    fixer: PartName[str | None] = Field(
        None, description="Revise code from the findings with this model (PROVIDER/NAME) or program (command:CMD)."
    )
    fixer_calls: int = Field(3, gt=0, le=50, description="Let a model take at most this many calls for one revision.")
    tests: Path | None = Field(None, description="Read your own tests from this JSON Lines file.")
    test_tries: int = Field(
        3, gt=0, le=20, description="Give the annotator at most this many tries at writing each test."
    )
    test_time_limit: float = Field(120, gt=0, description="Give one run of a test this many seconds.")
    setup_time_limit: float = Field(1800, gt=0, description="Give the set-up of a test environment this many seconds.")
    sandbox_workers: int | None = Field(
        None, gt=0, description="Run this many tests at once. The default is one for each core."
    )
    environments: dict[str, EnvironmentCommands] = {}
