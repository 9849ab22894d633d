from pydantic import Field

from mcr.settings.base import Section, Texts, Words
from mcr.settings.trust import Harmless, NeedsApproval


class SandboxSettings(Section):
    sandbox_memory: NeedsApproval[int] = Field(
        4096, ge=64, description="MiB of memory for each process in the sandbox."
    )
    sandbox_mount: Texts = Field((), description="A further path to show in the sandbox, read-only. Repeatable.")
    sandbox_command: str | None = Field(None, description="A container command to use in place of bubblewrap.")
    allow_unsandboxed: bool = Field(False, description="Where no sandbox works, run untrusted code without one.")


class CommandSettings(SandboxSettings):
    """Where a task's code comes from, and what a reviewer is given of it and of this machine."""

    local_repo: Texts = Field((), description="A git repository with the code: PATH or OWNER/NAME=PATH. Repeatable.")
    clone: Harmless[bool] = Field(
        False, description="Get the code from a mirror of each repository, cached in the workspace."
    )
    clone_url: str = Field("https://github.com", description="What --clone puts before /OWNER/NAME.")
    context: Harmless[bool] = Field(False, description="Show model reviewers the changed files and their callers.")
    pass_env: Words = Field((), description="An environment variable that commands may see. Repeatable.")
    all_lines: Harmless[bool] = Field(False, description="Count a SARIF tool's results on unchanged lines too.")
    command_wrapper: str | None = Field(
        None, description="A container or sandbox command to run command:CMD in; see docs/review-tools.md."
    )
