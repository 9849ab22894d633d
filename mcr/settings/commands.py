from pydantic import Field

from mcr.settings.base import Section, Texts, Words
from mcr.settings.trust import Harmless, NeedsApproval


class SandboxSettings(Section):
    sandbox_memory: NeedsApproval[int] = Field(
        4096, ge=64, description="Give each process in the sandbox this many MiB of memory."
    )
    sandbox_mount: Texts = Field((), description="Also show this path in the sandbox, read-only. Repeatable.")
    sandbox_command: str | None = Field(
        None, description="Use this container command as the sandbox in place of bubblewrap."
    )
    allow_unsandboxed: bool = Field(False, description="Where no sandbox works, run untrusted code without one.")


class CommandSettings(SandboxSettings):
    """Where a task's code comes from, and what a reviewer is given of it and of this machine."""

    local_repo: Texts = Field(
        (), description="Get the code from this git repository, given as PATH or OWNER/NAME=PATH. Repeatable."
    )
    clone: Harmless[bool] = Field(
        False, description="Get the code from a mirror of each repository, cached in the workspace."
    )
    clone_url: str = Field(
        "https://github.com",
        description="With --clone, fetch each repository from this address followed by /OWNER/NAME.",
    )
    context: Harmless[bool] = Field(False, description="Show model reviewers the changed files and their callers.")
    pass_env: Words = Field((), description="Let commands see this environment variable. Repeatable.")
    all_lines: Harmless[bool] = Field(False, description="Count a SARIF tool's results on unchanged lines too.")
    command_wrapper: str | None = Field(
        None, description="Run each command:CMD reviewer inside this container or sandbox command."
    )
