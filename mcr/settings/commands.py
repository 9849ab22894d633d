from pydantic import Field

from mcr.settings.base import Section, Texts, Words


class CommandSettings(Section):
    """Where a task's code comes from, and what a reviewer is given of it and of this machine."""

    local_repo: Texts = Field((), description="A git repository with the code: PATH or OWNER/NAME=PATH. Repeatable.")
    clone: bool = Field(False, description="Get the code from a mirror of each repository, cached in the workspace.")
    clone_url: str = Field("https://github.com", description="What --clone puts before /OWNER/NAME.")
    context: bool = Field(False, description="Show openai/NAME reviewers the changed files and their callers.")
    pass_env: Words = Field((), description="An environment variable that commands may see. Repeatable.")
    command_wrapper: str | None = Field(
        None, description="A container or sandbox command to run command:CMD in; see docs/review-tools.md."
    )
