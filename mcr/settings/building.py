from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from mcr.settings.base import AnyCase, Section, Words


class SavedSourceSettings(Section):
    from_: Path | None = Field(None, description="A folder of saved pull requests, read in place of GitHub.")


class FilterSettings(Section):
    require_merged: bool = Field(True, description="Keep merged pull requests only.")
    require_code: bool = Field(True, description="Keep only those that touch code in one of the five languages.")
    max_lines: int = Field(400, gt=0, description="Most changed lines in the final diff.")
    max_initial_commits: int = Field(10, gt=0, description="Most commits at the first review.")
    require_reviewer: bool = Field(True, description="Keep only those that a person reviewed.")
    require_revision: bool = Field(True, description="Keep only those that were revised after a review.")
    bots: Words = Field((), description="A further account to treat as a bot. Repeatable.")


class AnnotationSettings(Section):
    annotator: str | None = Field(None, description="Who labels defects: openai/NAME or offline.")
    linking_runs: int = Field(3, gt=0, le=15, description="Independent runs that link defects across rounds.")
    vote: Annotated[Literal["unanimous", "majority", "drop-task"], AnyCase] = Field(
        "unanimous", description="Keep a defect if all runs agree, if most do, or drop any task with a dispute."
    )
